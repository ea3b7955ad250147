"""Pack a study whole, and take it over in an empty folder."""

import shutil
from contextlib import chdir
from pathlib import Path

import pytest

import sqoop as package
from sqoop.config.loading import load_study
from sqoop.errors import SqoopError
from sqoop.exchange.archive import MANIFEST, checksums, read_archive, write_archive
from sqoop.exchange.unpacking import unpack
from sqoop.exhibits.summary import refresh_summary
from sqoop.storage import from_json, to_json
from sqoop.store.folders import Store
from sqoop.store.trust import MARKER
from support import OBJECTS, outcome, read_csv, snakemake, sqoop, work, write_study

# Importing it leaves a file in the working folder.
NET = """
from pathlib import Path

from parts.sizes import WIDTH
from torch import nn

Path("imported").touch()


class Net(nn.Module):
    def __init__(self, words, image_size, note):
        super().__init__()
        first = nn.Linear(3 * image_size**2, WIDTH)
        self.layers = nn.Sequential(nn.Flatten(), first, nn.Linear(WIDTH, 2))

    def forward(self, images, questions):
        return self.layers(images)
"""
BASE = """
settings_from: smoke
models:
  "no": {class: "net:Net", note: 'yes'}
splits:
  mine: {pairs: my pairs.csv}
"""
STUDY = """
extends: common/base.yaml  # a comment
title: "Mine: 1.10 é"
data: {split: mine}
test_sets:
  other: {source: other.safetensors}
outputs:
  main:
    metrics: [test_loss, test_error_pct.other]
    cells: [{model: ["no", tree-find], lr: [1e-3, 0.01]}]
"""
TYPED = "--set", "seeds=2"


@pytest.fixture(scope="module")
def sender(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sender")
    files = {"common/net.py": NET, "common/parts/sizes.py": "WIDTH = 3", "common/base.yaml": BASE}
    for name, text in (
        files | {"common/my pairs.csv": "x;y\nA;B\nC;D", "mine.yaml": STUDY}
    ).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    with chdir(folder):
        assert sqoop("generate", "--study", "smoke", "--out", "other.safetensors") == 0
        work("mine.yaml", "--set", "seeds=3")  # the third seed is in none of the packed tables
        refresh_summary(load_study("mine.yaml", {"seeds": 2}), Store())
        for name in ("whole", "weights"):
            words = "--study", "mine.yaml", *TYPED, f"--{name}", "--name", "ada"
            assert sqoop("pack", *words, "--out", f"{name}.tar") == 0
    return folder


def numbers(folder):
    lines = read_csv(folder / "results/mine/tables/main.csv")
    return [{key: value for key, value in line.items() if key != "origin"} for line in lines]


def test_one_command_gives_the_tables_and_one_more_retrains_a_cell(sender, here, capsys):
    hidden = (sender / "common").rename(sender / "hidden")
    try:
        assert sqoop("unpack", sender / "whole.tar") == 0
        assert numbers(here) == numbers(sender) and {line["n"] for line in numbers(here)} == {"2"}
        assert load_study("mine").title == "Mine: 1.10 é"
        command = capsys.readouterr().out.splitlines()[-1].partition("again: sqoop ")[2].split()

        snakemake("--cores", 1, "summary", "--config", "study=mine")
        assert sqoop("status", "--study", "mine", "--set", "seeds=3") == 0
        assert sqoop(*command[:-1]) == 1 and "has not been run" in capsys.readouterr().err
        assert not Path("imported").exists() and not list(Path("results").rglob("weights.*"))

        assert command[-1] == "--trust" and sqoop(*command, "--seeds", 0) == 0
        (retrained,) = package.load_results("mine").query("origin == 'local'").folder
        assert Path("imported").exists() and outcome(retrained) == outcome(sender / retrained)
    finally:
        hidden.rename(sender / "common")


def test_weights_come_if_asked_for_and_unpacking_twice_changes_nothing(sender, here):
    for _ in range(2):
        assert sqoop("unpack", sender / "weights.tar") == 0
    runs = package.load_results("mine").set_index("model").sort_index()
    assert set(runs.origin) == {"ada"} and len(runs) == 8
    assert all(outcome(folder) == outcome(sender / folder) for folder in runs.folder)
    assert package.load_run(runs.folder["tree-find"].iloc[0]).record.seed == 0
    with pytest.raises(SqoopError, match="has not been run"):
        package.load_run(runs.folder["no"].iloc[0], study="mine")
    assert not Path("imported").exists()


def test_it_holds_the_files_as_written_the_settings_and_the_versions(sender):
    contents = read_archive(sender / "whole.tar")
    assert STUDY.encode() in contents.values()
    assert from_json("handover", contents[MANIFEST], "")["versions"]["sqoop"] == package.__version__
    cells = from_json("settings", contents["settings.json"], "")["cells"]
    assert {cell["training"]["lr"] for cell in cells.values()} == {0.001, 0.01}
    assert not any(str(sender).encode() in content for content in contents.values())


def test_published_runs_travel_with_the_study(sender, here):
    shutil.copytree(sender, "first", ignore=shutil.ignore_patterns("results"))
    with chdir("first"):
        assert sqoop("publish", "records.tar", "--study", "mine.yaml") == 0
        assert sqoop("pack", "--study", "mine.yaml", "--whole", "--out", "../published.tar") == 0
        theirs = package.load_results("mine.yaml")
    assert sqoop("unpack", "published.tar") == 0
    assert package.load_results("mine").equals(theirs) and set(theirs.origin) == {"published"}


def replaced(old, new):
    return lambda contents: {"study/mine.yaml": contents["study/mine.yaml"].replace(old, new)}


@pytest.mark.parametrize(
    ("change", "is_signed", "message"),
    [
        (lambda _: {"study/mine/code1/net.py": b"pass"}, False, "is missing or altered"),
        (lambda _: {"study/mine/../../out.py": b""}, True, "outside its study's folder"),
        (lambda _: {"study/other.yaml": b""}, True, "outside its study's folder"),
        (replaced(b"mine/code", b"../code"), True, "outside its study's folder"),
        (replaced(b"steps: 20", b"steps: 21"), True, "gives other settings here"),
    ],
)
def test_a_bad_archive_writes_nothing(sender, here, capsys, change, is_signed, message):
    contents = read_archive(sender / "whole.tar")
    manifest = from_json("handover", contents.pop(MANIFEST), "")
    contents |= change(contents)
    manifest |= {"members": checksums(contents)} if is_signed else {}
    write_archive(Path("bad.tar"), contents | {MANIFEST: to_json("handover", manifest).encode()})
    assert sqoop("unpack", "bad.tar") == 1 and message in capsys.readouterr().err
    assert [path.name for path in here.iterdir()] == ["bad.tar"]


def test_code_is_marked_even_if_the_study_names_no_class(here):
    assert sqoop("pack", "--study", write_study(), "--whole", "--out", "plain.tar") == 0
    contents = read_archive(Path("plain.tar")) | {"study/tiny/data1/net.py": b""}
    manifest = from_json("handover", contents.pop(MANIFEST), "") | {"members": checksums(contents)}
    write_archive(Path("code.tar"), contents | {MANIFEST: to_json("handover", manifest).encode()})
    unpack(Path("code.tar"), Store())
    assert Path("studies/tiny", MARKER).exists()


def test_nothing_of_the_receivers_is_replaced(sender, here, capsys):
    Path("studies").mkdir()
    Path("studies/mine.yaml").write_text("title: kept")
    assert (
        sqoop("unpack", sender / "whole.tar") == 1 and "already exists" in capsys.readouterr().err
    )
    assert sqoop("unpack", sender / "records.tar") == 1 and "sqoop merge" in capsys.readouterr().err
    assert [path.name for path in here.rglob("*")] == ["studies", "mine.yaml"]


def test_no_command_tries_out_code_that_is_not_trusted(here, capsys):
    Path("net.py").write_text('open("imported", "w")')
    Path(MARKER).touch()
    sections = OBJECTS | {"models": {"net": {"class": "net:Net"}}, "execution": {"device": "cpu"}}
    file = write_study(cells=[{"model": "own"}], **sections)
    assert sqoop("status", "--study", file) == 0
    assert sqoop("work", "--study", file, "--minutes", 1, "--out", "records.tar") == 1
    assert "has not been run" in capsys.readouterr().err
    assert "has not been run" in snakemake("--cores", 1, "--config", f"study={file}", ok=False)
    assert not Path("imported").exists()


@pytest.mark.parametrize("source", ["rhs{rhs}.safetensors", "folder"])
def test_a_dataset_from_disk_travels_with_the_study(here, source):
    Path("theirs").mkdir()
    with chdir("theirs"):
        assert sqoop("generate", "--study", "smoke", "--out", "rhs1.safetensors") == 0
        assert sqoop("export", "rhs1.safetensors", "--out", "folder") == 0
        small = {"training": {"steps": 3, "batch_size": 4}, "every_model": {"width": 4}}
        work(write_study(extends=[], seeds=1, data={"source": source}, **small))
        assert sqoop("pack", "--study", "tiny.yaml", "--whole", "--out", "../tiny.tar") == 0
        theirs = package.load_results("tiny.yaml").drop(columns="origin")
    shutil.rmtree("theirs")
    assert sqoop("unpack", "tiny.tar") == 0
    assert len(theirs) == 1 and package.load_results("tiny").drop(columns="origin").equals(theirs)
