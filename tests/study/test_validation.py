import pytest

from sqoop.config.loading import load_study
from sqoop.config.study_files import parse_assignments
from sqoop.errors import SqoopError
from sqoop.pipeline import preflight
from sqoop.pipeline.site import Site
from sqoop.training.study_checks import checked_study
from support import ROOT, snakemake, write_study


def group(cells):
    return f"outputs.extra.cells=[{cells}]"


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("trainig.lr=1", "trainig: unknown key. Did you mean 'training'"),
        ("training.step=5", "training.step: unknown key. Did you mean 'steps'"),
        ("models.mac.cell=5", "models.mac.cell: unknown key. Did you mean 'cells'"),
        ("models.flim.blocks=2", "models.flim: unknown model. Did you mean 'film'"),
        ("models.film.training.lr=fast", "models.film.training.lr: expected a number, got 'fast'"),
        ("training.lr=nan", "training.lr: expected a number"),
        ("training.lr=0", "training.lr: must lie strictly between 0"),
        ("training.steps=1.5", "training.steps: expected a whole number"),
        ("training.steps=[1]", "training.steps: expected a whole number"),
        ("training=7", "training: expected `key: value` pairs"),
        ("training.validate_every=1", "training.validate_every: gives over 100,000"),
        ("execution.allow_cpu=maybe", "execution.allow_cpu: expected true or false"),
        ("data.distractors=relased", "data.distractors: .*Did you mean 'released'"),
        ("data.train_examples=1e9", "data.train_examples: must be at most 20,000,000"),
        ("data.train_examples=100", "data.train_examples: rhs 1 needs at least 288"),
        ("data.val_examples=7", "data.val_examples: must be even"),
        ("data.symbols=8", r"outputs.figure3.cells\[0\].rhs: 8 symbols give each X only 7"),
        ("data.objects=12", "data.objects: .*too crowded"),
        ("data.image_size=24", "data.objects: .*too crowded"),
        ("data.source=nowhere", "data.source: .*nowhere does not exist"),
        ("every_model.stem_layers=2", "stem_pools: names layer 4"),
        ("models.mac.dim=7", "models.mac.dim: must be even"),
        ("variants.hard-coded.cels=2", "variants.hard-coded.cels: .*Did you mean 'cells'"),
        ("variants.unused.cels=2", "variants.unused.cels: .*Did you mean 'cells'"),
        ("seeds=0", "seeds: must be at least 1"),
        ("seeds=5000", "the limit is 20,000"),
        ("outputs.train.kind=table", "outputs.train: a name"),
        ("outputs.table1.metrics=[los]", "outputs.table1.metrics: unknown value"),
        (
            group("{model: stochastic-find, p0: 1}"),
            r"cells\[0\].p0: must lie strictly between 0 and 1",
        ),
        (group("{model: stochastic-find, p0: [0.5, 0]}"), r"cells\[0\].p0: must lie strictly"),
        (group("{model: film, p0: 0.5}"), r"cells\[0\].p0: film has no such option"),
        (group("{model: film, rhs: 36}"), r"outputs.extra.cells\[0\].rhs: 36 symbols"),
        (group("{model: film, rhs: []}"), r"cells\[0\].rhs: is empty"),
        (group("{rhs: 1}"), r"cells\[0\].model: is missing"),
        ("study=dmeo", "study: .*Did you mean 'demo'"),
        ("models.own.class=json:loads", "models.own: a name has"),
        ("models.mine.class=nowhere:Net", "models.mine.class: cannot import nowhere:Net"),
        ("models.mine.class=json:loads", "models.mine.class: .*not a torch.nn.Module"),
        ("models.mine.class=torch.nn:Linear", "models.mine: cannot build.*`words`"),
        ("models.mine.class=torch.nn:Identity", r"models.mine: forward\(images, questions\) fails"),
    ],
)
def test_a_bad_setting_is_named_by_its_path(assignment, message):
    with pytest.raises(SqoopError, match=message):
        checked_study(None, parse_assignments([assignment]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(here, encoding):
    text = (ROOT / "config.yaml").read_text().replace("\n", "\r\n")
    (here / "mine.yaml").write_bytes(text.encode(encoding))
    study = load_study("mine.yaml")
    assert study.name == "mine" and study.outputs == load_study().outputs
    assert {cell.training.lr for cell in study.cells.values()} == {0.0001, 0.0003}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seeds: 1\nseeds: 2\n", "mine.yaml, line 2: the key 'seeds' is given twice"),
        (b"data:\n\trhs: 1\n", "mine.yaml, line 2"),
        (b"title: caf\xe9\n", "mine.yaml: .*UTF-8"),
        (b"- a list\n", "mine.yaml: expected `key: value`"),
        (b"", "outputs: no output names any cell"),
        (b"extends: mine.yaml\n", "extends itself"),
        (b"#" * 1_000_001, "limit of 1,000,000 bytes"),
        (b"title: !!python/name:os.getcwd\n", "mine.yaml, line 1"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named(here, content, message):
    (here / "mine.yaml").write_bytes(content)
    with pytest.raises(SqoopError, match=message):
        load_study("mine.yaml")


def test_a_study_cannot_take_the_folder_of_the_runs(here):
    with pytest.raises(SqoopError, match="results/runs is taken"):
        load_study(write_study("runs.yaml"))


def test_a_checkout_in_a_folder_with_braces_is_refused(here, monkeypatch):
    preflight.check_installation()
    monkeypatch.setattr(preflight, "HOME", here / "{copy}")
    with pytest.raises(SqoopError, match=r"\{copy\}: .*Rename the folder"):
        preflight.check_installation()


def test_snakemake_prints_one_plain_message_and_starts_nothing(here):
    output = snakemake("--cores", 1, "--config", "training={step: 5}", ok=False)
    assert "Error: training.step: unknown key. Did you mean 'steps'?" in output
    assert "Traceback" not in output and "Snakefile" not in output.partition("Error")[2]
    assert not (here / "results").exists()


def test_the_site_file_gives_gpus_only_where_asked(here):
    (here / "slurm").mkdir()
    site = here / "slurm/site.yaml"
    assert Site.load().resources(gpu=True) == {"gpu": 1}
    site.write_text((ROOT / "slurm/site.example.yaml").read_text())
    assert Site.load().resources(gpu=False) == {
        "slurm_account": "my-project",
        "slurm_partition": "cpu",
    }
    site.write_text("gpu_syntax: gres\ngpu_model: a100\npartition: all\nqos:\n")
    assert Site.load().resources(gpu=True) == {"gres": "gpu:a100:1", "slurm_partition": "all"}
    site.write_text("acount: me\n")
    with pytest.raises(SqoopError, match=r"site.yaml: acount: .*Did you mean 'account'"):
        Site.load()
