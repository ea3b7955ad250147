"""Looking changes nothing, every derived file is remade or removed, and stopping stops all."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from sqoop import storage
from sqoop.analysis.records import Records
from sqoop.config.loading import load_study
from sqoop.errors import SqoopError
from sqoop.exhibits.study_folder import StudyFolder
from sqoop.exhibits.summary import refresh_summary, run_rule
from sqoop.pipeline.plan import Plan
from sqoop.store.folders import Store
from support import planned, read_csv, snakemake, sqoop, work, write_study

STUDY = ("--config", "study=tiny.yaml")
ENGINE = SimpleNamespace(uses_conda=False, uses_apptainer=False)
PLOTTED = {"extra": {"kind": "error-by-split", "cells": [{"model": "tree-residual"}]}}


def summarise(file="tiny.yaml"):
    return refresh_summary(load_study(file), Store())


@pytest.fixture(scope="module")
def summarised(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("summarised")):
        work(write_study(seeds=3, outputs=PLOTTED))
        summarise()
        return Path.cwd()


@pytest.fixture
def results(summarised, here):
    shutil.copytree(summarised, here, dirs_exist_ok=True)
    return Path("results")


def state(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_looking_changes_nothing_and_still_tells_the_truth(results):
    _, unscored, emptied = sorted(results.glob("runs/*/seed*"))
    (unscored / "record.json").unlink()
    shutil.rmtree(emptied)
    emptied.mkdir()
    before = state(results)
    jobs = planned(*STUDY, "outputs={extra: null}")
    assert jobs == {
        "resolve-settings": 1,
        "train": 1,
        "evaluate": 2,
        "aggregate": 1,
        "page": 1,
        "all": 1,
        "total": 7,
    }
    assert snakemake("--summary", *STUDY, "seeds=1").count("/record.json") == 1
    assert state(results) == before


def test_a_dry_run_makes_no_folder(here):
    assert planned("quick", "--config", "study=smoke")["train"] == 1
    assert [path.name for path in here.iterdir()] == [".snakemake"]


def test_other_invocations_do_not_disturb_a_running_workflow(gated):
    study = gated()
    summarise()
    process = study.start("--cores", 1)
    study.held()
    snapshot = Path("results/tiny/study.json").read_text()
    other = (*STUDY, "outputs={main: null, new: {cells: [{model: own}]}}")
    assert planned(*other)["aggregate"] == 1
    assert "cannot be locked" in snakemake("--cores", 1, *other, ok=False)
    assert Path("results/tiny/study.json").read_text() == snapshot
    study.release()
    study.finish(process)
    assert [row["source"] for row in read_csv("results/tiny/cells.csv")] == ["main"]


def test_the_usual_command_mends_every_derived_file(results):
    (record,) = results.glob("data/*.json")
    files = [record, results / "tiny/index.html", results / "tiny/tables/main.csv"]
    before = [path.read_bytes() for path in files]
    record.unlink()
    for path in files[1:]:
        path.write_text("")
    for folder in (results / "data", results / "tiny/figures", *results.glob("runs/*/seed0")):
        (folder / ".some.file.0123abcd.partial").touch()
    assert "rule train" not in snakemake("--cores", 2, *STUDY)
    assert [path.read_bytes() for path in files] == before
    assert not list(results.rglob("*.partial"))
    assert planned(*STUDY) == {}


def test_any_altered_file_makes_the_pages_stale(results):
    def is_stale():
        study = load_study("tiny.yaml")
        return not StudyFolder(study, Store()).is_current(Records(study, Store()))

    for path in (path for path in (results / "tiny").rglob("*") if path.is_file()):
        content = path.read_bytes()
        assert not is_stale()
        path.write_bytes(b"\xff")
        assert is_stale(), path
        path.write_bytes(content)


def test_the_page_job_mends_a_table_that_a_record_has_overtaken(results):
    record, table = next(results.glob("runs/*/seed2/record.json")), results / "tiny/tables/main.csv"
    study, whole = load_study("tiny.yaml"), table.read_text()
    record.rename("merged-later")
    run_rule("aggregate", "main", study, Store())
    assert table.read_text() != whole
    os.utime(table, (1, 1))  # The clock may not tick before the record arrives.
    Path("merged-later").rename(record)
    run_rule("page", None, study, Store())
    assert table.read_text() == whole


def test_a_copy_of_a_studys_folder_takes_no_file_from_the_original(results):
    shutil.copytree(results / "tiny", results / "copy")
    before = state(results / "tiny")
    summarise(write_study("copy.yaml"))
    assert state(results / "tiny") == before and not list(results.glob("copy/figures/*"))


def test_a_dataset_is_made_again_when_its_record_went_with_it(results):
    shutil.rmtree(results / "data")
    jobs = planned("main", *STUDY)
    assert jobs["generate"] == 1 and not {"train", "evaluate"} & jobs.keys()


@pytest.mark.parametrize("outputs", [{}, {"extra": PLOTTED["extra"] | {"kind": "table"}}])
def test_the_files_of_a_dropped_figure_go_and_the_users_own_stay(outputs, results):
    (results / "tiny/tables/extra.tex").unlink()
    own = [results / "tiny/figures/mine.png", results / "tiny/tables/mine.tex"]
    log = results / "tiny/logs/plot-extra.log"
    log.parent.mkdir()
    for path in [*own, log]:
        path.touch()
    folder = summarise(write_study(outputs=outputs))
    assert {*results.glob("tiny/[ft]*/*")} == {
        *(file for output in folder.study.outputs.values() for file in folder.files_of(output)),
        *own,
    } and not log.exists()


def test_two_study_files_cannot_share_a_folder(results, capsys):
    Path("other").mkdir()
    before = state(results)
    for twin in (write_study("other/tiny.yaml"), write_study("tiny!.yaml")):
        with pytest.raises(SqoopError, match=r"results/tiny holds the pages of tiny\.yaml.*Rename"):
            Plan(load_study(twin), ENGINE)
        assert sqoop("rerun", "main", "--study", twin) == 1
        assert "would replace them" in capsys.readouterr().err
    assert state(results) == before
    Plan(load_study(str(Path("tiny.yaml").resolve())), ENGINE)  # the same file
    Path("tiny.yaml").unlink()  # as if it was moved
    assert len(read_csv(summarise("other/tiny.yaml").runs)) == 1


def test_a_write_clears_leftovers_and_survives_being_taken_for_one(here, monkeypatch):
    path, swept = here / f"[{'x' * 250}", []

    def sweep_once(_):
        if not swept:
            swept.extend(storage.leftovers(here))
            storage.remove(swept)

    monkeypatch.setattr(os, "fsync", sweep_once)
    storage.write_atomically(path, "first")
    assert path.read_text() == "first"
    swept[0].touch()
    storage.write_atomically(path, "second")
    assert list(here.iterdir()) == [path]


def test_sigterm_to_sqoop_run_stops_everything(gated, cold_start):
    study = gated()
    Path("hold").touch()
    # As a script starts it in the background: with SIGINT ignored.
    command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", sys.executable, "-m", "sqoop", "run"]
    with Path("snakemake.out").open("w") as out:
        options = {"stdout": out, "stderr": out, "start_new_session": True}
        study.processes.append(subprocess.Popen([*command, "--study", study.file], **options))
    job = study.held()
    (process,) = study.processes
    family = psutil.Process(process.pid).children(recursive=True)
    assert job in [member.pid for member in family]
    process.send_signal(signal.SIGTERM)
    assert process.wait(120) == 143
    assert not [member for member in family if member.is_running()]
    assert study.folder.checkpoint.exists() and not list(Path().glob(".snakemake/locks/*"))
