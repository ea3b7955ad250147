import json
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

from sqoop.commands import work as work_module
from sqoop.config.loading import load_study
from sqoop.config.protocol import PROTOCOLS
from sqoop.exchange.archive import read_archive, write_archive
from sqoop.storage import read_json
from sqoop.store.folders import Store
from support import ROOT, outcome, planned, read_csv, snakemake, sqoop, stretches, work, write_study


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("trained")):
        work(write_study())
    return folder


@pytest.fixture
def trained(trained_once, here):
    """The working folder has `tiny.yaml`, its one finished run, and `records.tar`."""
    shutil.copytree(trained_once, here, dirs_exist_ok=True)


def test_work_stops_at_its_deadline_and_goes_on_next_time(gated, capsys):
    study = gated()
    Path("hold").touch()
    assert sqoop("work", "--study", study.file, "--minutes", 0.1, "--out", "records.tar") == 0
    assert "holds 0 finished run(s); 1 are left" in capsys.readouterr().out
    assert study.folder.checkpoint.exists()
    study.release()
    work(study.file)
    assert outcome(study.folder.path) == study.expected and len(stretches(study.folder.path)) == 2
    assert f"runs/{study.run.name}.json" in read_archive(Path("records.tar"))


def test_work_needs_neither_snakemake_nor_pydantic(here):
    code = (
        "import runpy, sys; sys.modules.update(snakemake=None, pydantic=None);"
        f"sys.path.insert(0, {str(ROOT / 'workflow_src')!r}); runpy.run_module('sqoop')"
    )
    words = ["work", "--study", write_study(), "--minutes", "9", "--out", "records.tar"]
    subprocess.run([sys.executable, "-c", code, *words], check=True)
    assert len(read_archive(here / "records.tar")) == 2


def test_published_runs_show_are_skipped_by_work_and_never_replace_training(here, trained, capsys):
    Path("results").rename("elsewhere")
    assert sqoop("publish", "records.tar") == 1 and "no part of paper" in capsys.readouterr().err
    for count in (2, 0):
        assert sqoop("publish", "records.tar", "--study", "tiny.yaml") == 0
        assert f"Published {count} new" in capsys.readouterr().out
    assert not any(str(here.parent) in path.read_text() for path in Path("results").rglob("*.json"))
    snakemake("summary", "--cores", 1, "--config", "study=tiny.yaml")
    assert [(r["n"], r["origin"]) for r in read_csv("results/tiny/cells.csv")] == [
        ("1", "published")
    ]
    assert planned("--config", "study=tiny.yaml")["train"] == 1
    work("tiny.yaml", "--set", "seeds=2")
    assert [path.name for path in Path("results/runs").glob("*/seed*")] == ["seed1"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda run: run | {"seed": 3}, "not a whole record"),
        (lambda run: run | {"curves": {"step": [10]}}, "not a whole record"),
        (lambda run: run | {"predictions": "AA=="}, "`predictions` is missing or damaged"),
        (lambda run: run | {"measures": {}}, "not a whole record"),
        (lambda run: run | {"dataset": {"checksum": "0"}}, "no record of its dataset"),
        (lambda run: run | {"version": 2}, "Upgrade sqoop"),
    ],
)
def test_a_wrong_record_publishes_nothing(here, trained, capsys, change, message):
    contents = read_archive(here / "records.tar")
    name = next(name for name in contents if name.startswith("runs/"))
    write_archive(
        here / "bad.tar", contents | {name: json.dumps(change(json.loads(contents[name]))).encode()}
    )
    assert sqoop("publish", "bad.tar", "--study", "tiny.yaml") == 1
    assert message in capsys.readouterr().err and not Path("results/published").exists()


def test_a_second_try_does_not_replace_a_published_run(here, trained, capsys):
    assert sqoop("publish", "records.tar", "--study", "tiny.yaml") == 0
    contents = read_archive(here / "records.tar")
    write_archive(
        here / "again.tar", {n: c.replace(b"finished", b"diverged") for n, c in contents.items()}
    )
    assert sqoop("publish", "again.tar", "--study", "tiny.yaml") == 1
    assert "already published" in capsys.readouterr().err


def test_work_on_a_second_machine_trains_only_what_the_archive_lacks(here, trained):
    first = read_archive(here / "records.tar")
    Path("results").rename("first-machine")
    work("tiny.yaml", "--set", "seeds=2")
    assert [path.name for path in Path("results/runs").glob("*/seed*")] == ["seed1"]
    assert first.items() < read_archive(here / "records.tar").items()


@pytest.mark.parametrize("damage", [b"", b"{}", b"null"])
def test_an_archive_never_trades_a_good_record_for_a_bad_one(here, trained, damage):
    good = read_archive(here / "records.tar")
    (record,), (data,) = (list(here.glob(f"results/{p}.json")) for p in ("*/*/*/rec*", "data/*"))
    dataset = data.read_bytes()
    for path in (record, data):
        path.write_bytes(damage)
    work("tiny.yaml")
    assert read_archive(here / "records.tar") == good
    # The other way round, both bad copies are mended from the weights.
    data.write_bytes(dataset)
    write_archive(here / "records.tar", dict.fromkeys(good, damage))
    work("tiny.yaml")
    assert record.with_suffix(".damaged").read_bytes() == damage
    assert sqoop("publish", "records.tar", "--study", "tiny.yaml") == 0
    assert len(list(here.glob("results/published/**/*.json"))) == 2


def test_publish_takes_the_good_records_and_names_the_rest(here, capsys):
    work(write_study(seeds=2))
    good, cut = (f"runs/{name}.json" for name in load_study("tiny.yaml").runs)
    work("tiny.yaml", "--set", "training.steps=2", "--set", "data.seed=1")  # a trial
    contents = read_archive(here / "records.tar")
    write_archive(here / "records.tar", contents | {cut: contents[cut][:99], "../notes": b"x"})
    assert sqoop("publish", "records.tar", "--study", "tiny.yaml") == 0
    published = {str(p.relative_to("results/published")) for p in published_files()}
    assert good in published and len(published) == 2
    said = capsys.readouterr().err
    assert all(name in said for name in {*contents, "../notes"} - published)


def published_files():
    return [path for path in Path("results/published").rglob("*") if path.is_file()]


def test_a_write_error_publishes_nothing(here, capsys):
    work(write_study(cells=[{"model": ["tree-find", "mac"]}]))
    blocked = Path("results/published", list(read_archive(here / "records.tar"))[-1]).parent
    blocked.parent.mkdir(parents=True)
    blocked.write_text("a file where a folder must go")
    assert sqoop("publish", "records.tar", "--study", "tiny.yaml") == 1
    assert "Nothing was published" in capsys.readouterr().err and published_files() == [blocked]


def test_published_speeds_gain_models_and_keep_their_times(here, capsys):
    sample = read_json(ROOT / "tests/formats/v1/speed.json", "speed") | {"hardware": "A Card"}
    model, name = next(iter(sample["models"].values())), "speed/a-card.speed.json"
    slower = model | {"paths": {"fast": model["paths"]["fast"] | {"ms": 9e9}}}
    for models in ({"mac": model}, {"mac": slower, "film": slower}):
        write_archive(here / "a.tar", {name: json.dumps(sample | {"models": models}).encode()})
        assert sqoop("publish", "a.tar") == 0
    assert read_json(here / "results/published" / name, "speed")["models"] == {
        "mac": model,
        "film": slower,
    }
    write_archive(here / "a.tar", {"speed/../../x.json": json.dumps(sample).encode()})
    assert sqoop("publish", "a.tar") == 1 and not list(here.rglob("x.json"))


@pytest.mark.parametrize(
    ("out", "message"),
    [(".", "is a folder"), ("tiny.yaml", "not an archive"), ("tiny.yaml/a.tar", "Cannot write")],
)
def test_work_refuses_a_wrong_archive_before_it_trains(here, capsys, out, message):
    text = Path(write_study()).read_text()
    assert sqoop("work", "--study", "tiny.yaml", "--minutes", 1, "--out", out) == 1
    assert message in capsys.readouterr().err and not Path("results/runs").exists()
    assert Path("tiny.yaml").read_text() == text


def test_near_its_deadline_work_starts_only_as_many_runs_as_can_finish(here, monkeypatch):
    """The first two runs turn out far quicker than expected, so the other three go together."""
    monkeypatch.setattr(work_module.estimates, "RUN_START_SECONDS", 400)
    work_module.work(load_study(write_study(seeds=5)), Store(), 1000, here / "a.tar", 3)
    folders = sorted(Path("results/runs").glob("*/seed*"))
    assert [stretches(folder)[0]["together"] for folder in folders] == [2, 2, 3, 3, 3]


@pytest.mark.parametrize("size", [0, 700, 1024])
def test_a_cut_archive_is_refused(here, capsys, size):
    write_archive(here / "cut.tar", {"a": bytes(400), "b": bytes(400)})
    (here / "cut.tar").write_bytes((here / "cut.tar").read_bytes()[:size])
    assert sqoop("publish", "cut.tar") == 1 and "cut.tar is cut short" in capsys.readouterr().err


def test_the_committed_records_belong_to_the_shipped_studies():
    names = [*PROTOCOLS, "mini", "beyond", "priors", "layout-rate", "text-rates"]
    store, studies = Store(ROOT / "results"), list(map(load_study, names))
    known = {
        store.published_dataset(d): "dataset-record" for s in studies for d in s.datasets.values()
    }
    known |= {store.published_run(run): "run-record" for s in studies for run in s.runs.values()}
    known |= dict.fromkeys(ROOT.glob("results/published/speed/*.json"), "speed")
    files = list((ROOT / "results/published").rglob("*.json"))
    assert len(files) >= 6 and all(read_json(path, known[path]) for path in files)
    assert sum(path.stat().st_size for path in files) < 15e6
