"""A value means what its writer meant, wherever it is typed, or is refused by name."""

import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sqoop.commands.launch import Launch, read_overrides
from sqoop.config.loading import load_study
from sqoop.config.study_files import parse_assignments
from sqoop.errors import SqoopError
from sqoop.pipeline.site import Site
from sqoop.study.selectors import rerun_command, select
from support import snakemake, sqoop

OWN = "models: {mine: {class: 'a:B'}}\noutputs: {own: {cells: [{model: mine}]}}\n"


def from_text(text, base="smoke"):
    Path("mine.yaml").write_text(f"extends: {base}\n{text}")
    return load_study("mine.yaml")


@pytest.fixture(params=["study", "--set", "--config", "--configfile"])
def typed(request, here):
    """The smoke study with a model of one's own, and one value typed in this place."""
    Path("base.yaml").write_text(f"extends: smoke\n{OWN}")

    def load(key, text):
        *sections, last = names = key.split(".")
        if request.param == "--set":
            return load_study("base.yaml", parse_assignments([f"{key}={text}"]))
        if request.param == "--config":
            value = "".join(f"{{{name}: " for name in names[1:]) + text + "}" * len(sections)
            return load_study("base.yaml", read_overrides([], [f"{names[0]}={value}"], []))
        block = "".join(f"{'  ' * depth}{name}:\n" for depth, name in enumerate(sections))
        block += f"{'  ' * len(sections)}{last}: {text}\n"
        if request.param == "study":
            return from_text(block, "base.yaml")
        Path("changes.yaml").write_text(block)
        return load_study("base.yaml", read_overrides([Path("changes.yaml")], [], []))

    return load


def test_numbers_and_truths(typed):
    for text, steps in {"0100": 100, "089": 89, "1_000": 1000, "1e3": 1000, "0x10": 16}.items():
        assert typed("training.steps", text).rows[0].cell.training.steps == steps
    assert typed("training.lr", "1e-4").rows[0].cell.training.lr == 0.0001
    assert typed("seeds", "[010, 011]").rows[0].seeds == (10, 11)
    assert typed("execution.allow_cpu", "yes").execution.allow_cpu is True


def test_what_could_mean_two_things_is_refused(typed):
    for text in ("4:00:00", "1:30", "50.000", "2026-01-01", "yes", "", "9" * 5000):
        with pytest.raises(SqoopError, match=r"^training\.steps: "):
            typed("training.steps", text)
    with pytest.raises(SqoopError, match="the key 'lr' is given twice"):
        typed("training", "{lr: 1, lr: 2}")
    with pytest.raises(SqoopError, match=r"title: holds '\\x08'.*single quotes"):
        typed("outputs.quick.title", r'"\beta"')


def test_text_stays_as_typed(typed):
    for text in ("1.10", "007", "No", "2026-01-01", "12:30", "1_000", "True", "=", "the 'best'"):
        assert typed("title", text).title == text


def test_options_of_ones_own_model(typed):
    values = {"no": False, "0100": 100, "1.0": 1.0, "1e-3": 0.001, "": None, "[1, on]": (1, True)}
    for text, value in (values | {"'no'": "no", "null": None}).items():
        study = typed("models.mine.x", text)
        assert repr(study.outputs["own"].rows[0].cell.model.options["x"]) == repr(value)
        again = read_overrides([], study.arguments[4:], [])  # as a suggested rerun has them
        assert load_study(study.reference, again).runs == study.runs


def test_an_empty_section_keeps_what_it_inherits(typed):
    runs = load_study("base.yaml").runs
    for key in ("training", "data", "every_model", "models.mine", "outputs", "outputs.quick.cells"):
        assert typed(key, "").runs == runs
    assert typed("training", "null").rows[0].cell.training.steps == 50_000
    assert all("quick" not in typed("outputs.quick", text).outputs for text in ("", "null"))


def test_null_gives_a_key_of_an_output_its_default_again(here):
    output = from_text("outputs: {figure3: {kind: null, width: null}}", "paper").outputs["figure3"]
    assert (output.kind, output.width) == ("table", 3.3)


@given(st.text("a1 #:&*![]{},-?|>%@`\\", min_size=1).filter(lambda text: text == text.strip()))
def test_a_title_on_the_command_line_is_taken_whole(text):
    assert parse_assignments([f"title={text}"]) == {"title": text}


def test_the_site_file(here):
    Path("slurm").mkdir()
    Path("slurm/site.yaml").write_text("account: 0123\npartition: 1.10\nqos: no\ngpu_model:\n")
    site = Site.load()
    assert (site.account, site.partition, site.qos, site.gpu_model) == ("0123", "1.10", "no", "")
    Path("slurm/site.yaml").write_text("max_minutes: 4:00:00\n")
    with pytest.raises(SqoopError, match=r"site.yaml: max_minutes: .*'4:00:00'"):
        Site.load()


def test_chained_merges(here):
    study = from_text(
        "training: &a {lr: 0.1, steps: 7}\n"
        "models: {film: {training: &b {<<: *a, lr: 0.2}}}\n"
        "variants: {v: {training: {<<: *b, steps: 9}}}\n"
        "outputs: {quick: {cells: [{model: mac, variant: v}]}}\n"
    )
    assert (study.rows[0].cell.training.lr, study.rows[0].cell.training.steps) == (0.2, 9)


@pytest.mark.parametrize("form", ["{{{}}}", "{{<<: [{}]}}"])
def test_aliases_cannot_blow_a_study_up(form, here):
    entry = "*a{1}" if "<<" in form else "k{0}: *a{1}"
    levels = [form.format(", ".join(entry.format(k, n) for k in range(30))) for n in range(9)]
    text = "".join(f"  a{n}: &a{n} {level}\n" for n, level in enumerate(["{x: 1}", *levels]))
    Path("base.yaml").write_text(f"variants:\n{text}")
    for bomb in (f"variants:\n{text}", "variants: &a {x: *a}"):
        with pytest.raises(SqoopError, match=r"mine.yaml, line \d+: aliases expand"):
            from_text(bomb, "base.yaml")


def test_names_that_look_like_numbers_or_like_each_other(here):
    names = ["0.1", "0.10", "lr 1e-4", "lr 1e4"]
    variants = ", ".join(f"{name}: {{blocks: {n + 1}}}" for n, name in enumerate(names))
    cells = f"[{{model: film, variant: [{', '.join(names)}]}}]"
    study = from_text(f"variants: {{{variants}}}\noutputs: {{quick: {{cells: {cells}}}}}")
    for index, name in enumerate(names):
        assert select(study, "quick", [f"variant={name}"])[1] == study.rows[index]
    with pytest.raises(SqoopError, match="could be 'lr 1e-4' or 'lr 1e4'"):
        select(study, "quick", ["variant=lr1e-4"])


@pytest.mark.parametrize(
    "name", ["demo #2.yaml", "#2.yaml", "a: b.yaml", "[1].yaml", "010", "~x.yaml", "'q'", "-x.yaml"]
)
def test_a_study_file_of_any_name_is_the_one_that_runs(name, here):
    Path(name).write_text("extends: smoke\ntitle: Mine\n")
    study = load_study(None, Launch.of(name, []).overrides)
    assert study.title == "Mine"
    words = shlex.split(rerun_command(study, study.outputs["quick"], study.rows[0]))
    assert sqoop(*words[1:], "--", "--dry-run") == 0


def test_snakemake_reads_by_the_same_rules(here):
    Path("demo #2.yaml").write_text("extends: smoke\n")
    Path("changes.yaml").write_text("seeds: [010]\ntraining:\n")
    Path("more.json").write_text('{\n\t"data": {"rhs": 2}\n}')
    config = ["--configfile", "changes.yaml", "more.json", "--config", "study=demo #2.yaml"]
    (run,) = load_study("smoke", {"seeds": [10], "data": {"rhs": 2}}).outputs["quick"].runs
    output = snakemake("quick", "--dry-run", *config)
    assert run.name in output and "results/demo-2/tables" in output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run -- --config study=demo --config seeds=2", "Only the last --config would count"),
        ("run --study demo -- --config study=smoke", "more than once: study=demo, study=smoke"),
        ("run -- --configfile nowhere.yaml", "nowhere.yaml is not a file"),
        ("status --study demo --set study=smoke", "both 'demo' and 'smoke'"),
        ("status --study ''", "'' is neither a file nor a known study"),
        ("status --set study=", "study: expected text, got nothing"),
        ("status --set 'seeds=[1, 2'", "seeds: .*Write a list as"),
        ("rerun quick --study smoke --seeds ''", "--seeds: expected a whole number"),
        ("work --minutes 9:00 --out x.tar", "--minutes: expected a number, got '9:00'"),
        ("work --minutes 1 --out x.tar --study ~nobody/x", "neither a file nor a known study"),
        (f"work --minutes 1 --out x.tar --study {'x' * 300}", "neither a file nor a known study"),
    ],
    ids=range(11),
)
def test_a_command_that_would_drop_a_word_is_refused(words, message, here, capsys):
    assert sqoop(*shlex.split(words)) == 1
    assert re.search(message, capsys.readouterr().err) and not list(here.iterdir())


def test_an_empty_path_is_not_this_folder(here, capsys):
    with pytest.raises(SystemExit):
        sqoop("work", "--minutes", 1, "--out", "")
    assert "--out: is empty" in capsys.readouterr().err
