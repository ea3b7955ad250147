"""Two colleagues' folders, and an archive between them."""

import contextlib
import shutil
from pathlib import Path

import pytest

import sqoop as package
from invented import invent_study
from sqoop.config.loading import load_study
from sqoop.data.dataset_record import dataset_record
from sqoop.exchange.archive import read_archive, write_archive
from sqoop.storage import write_json
from sqoop.store.folders import Store
from support import planned, results_of, sqoop, write_study

STUDY = "--study", "tiny.yaml"


@pytest.fixture
def colleague(here, tiny_dataset):
    """Fill a folder with made-up records, and pack them as NAME.tar."""

    def make(name, seeds, error):
        Path(name).mkdir()
        with contextlib.chdir(name):
            study = load_study(write_study(seeds=seeds))
            record = Store().dataset_record(tiny_dataset.settings)
            write_json(record, "dataset-record", dataset_record(tiny_dataset))
            invent_study(study, Store(), lambda *_: {"test_error_pct": error}, light=True)
            assert sqoop("pack", *STUDY, "--out", here / f"{name}.tar", "--name", name) == 0
        return here / f"{name}.tar"

    return make


def origins():
    runs = package.load_results("tiny.yaml")
    return dict(zip(runs.seed, runs.origin, strict=True))


def files():
    return {path: path.read_bytes() for path in Path("results").rglob("*.json")}


def test_their_seeds_join_the_cell_and_keep_their_origin_when_passed_on(colleague, here):
    colleague("north", [0], 10)
    theirs = colleague("south", [1, 7], 40)
    with contextlib.chdir("north"):
        study = load_study(write_study(seeds=2))
        assert sqoop("merge", theirs, *STUDY) == sqoop("merge", theirs, *STUDY) == 0
        assert origins() == {0: "local", 1: "south", 7: "south"}
        assert results_of(study).shown(study.rows[0]).test_error_pct.mean() == 30
        assert "train" not in planned("--config", "study=tiny.yaml")
        assert sqoop("pack", *STUDY, "--out", here / "all.tar", "--name", "north") == 0
    write_study()
    assert sqoop("merge", "all.tar", *STUDY) == 0
    assert origins() == {0: "north", 1: "south", 7: "south"}


def test_a_clash_is_named_and_overwrites_nothing(colleague, capsys):
    colleague("north", [0], 10)
    theirs = colleague("south", [0, 1], 40)
    with contextlib.chdir("north"):
        before = files()
        assert sqoop("merge", theirs, *STUDY) == 1
        assert "/seed0 clashes" in capsys.readouterr().err
        assert files().items() > before.items() and origins() == {0: "local", 1: "south"}


def test_a_wrong_archive_is_named_and_changes_nothing(colleague, capsys):
    theirs = colleague("south", [0], 40)
    write_study()
    Path("cut.tar").write_bytes(theirs.read_bytes()[:3000])
    members = read_archive(theirs)
    write_archive(Path("empty.tar"), {})
    write_archive(Path("hurt.tar"), {n: b"{}" if "seed" in n else c for n, c in members.items()})
    for words, message in [
        (["cut.tar", *STUDY], "cut short"),
        (["absent.tar", *STUDY], "absent.tar is no file"),
        (["empty.tar", *STUDY], "holds no run"),
        (["hurt.tar", *STUDY], "is not a sqoop run-record"),
        ([theirs, "--study", "demo"], "no part of demo"),
        ([theirs, *STUDY, "--name", "Published"], "--name"),
    ]:
        assert sqoop("merge", *words) == 1 and message in capsys.readouterr().err
    assert sqoop("pack", *STUDY, "--out", "mine.tar") == 1 and not files()


def test_a_run_that_is_trained_over_a_merged_one_is_local(colleague):
    write_study()
    assert sqoop("merge", colleague("south", [0], 40), *STUDY) == 0
    colleague("north", [0], 10)
    shutil.copytree("north/results", "results", dirs_exist_ok=True)
    assert origins() == {0: "local"}


def test_merged_seeds_do_not_stand_in_for_the_studys_own(colleague, capsys):
    theirs = colleague("south", [5, 6], 40)
    write_study(seeds=2)
    assert sqoop("merge", theirs, *STUDY) == 0 and sqoop("check", *STUDY) == 2
    assert "main has 0 of 2 runs" in capsys.readouterr().out


def test_a_run_whose_rerun_was_interrupted_is_packed(colleague, here):
    packed = read_archive(colleague("north", [0, 1], 10))
    with contextlib.chdir("north"):
        folder = Store().run(load_study("tiny.yaml").rows[0].runs[0])
        folder.earlier.mkdir(parents=True)
        folder.path.rename(folder.earlier / "20260101T000000.000000Z")
        assert sqoop("pack", *STUDY, "--out", here / "again.tar", "--name", "north") == 0
    assert read_archive(here / "again.tar") == packed
