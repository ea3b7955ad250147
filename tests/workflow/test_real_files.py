"""The rules declare real files, so Snakemake's own options do what they do in any workflow."""

import contextlib
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from sqoop import load_run
from sqoop.config.loading import load_study
from sqoop.store.earlier import set_aside
from sqoop.store.folders import Store
from support import (
    ROOT,
    outcome,
    planned,
    read_csv,
    snakemake,
    sqoop,
    stretches,
    wait_for,
    work,
    write_study,
)

STUDY = ("--config", "study=tiny.yaml")
RUN = ("--cores", 1, *STUDY)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("real-files")):
        work(write_study())
        snakemake(*RUN)
        return Path.cwd()


@pytest.fixture
def run(finished, here):
    """The folder of the one run of a finished study."""
    shutil.copytree(finished, here, dirs_exist_ok=True)
    return Store().run(*load_study("tiny.yaml").runs.values())


def trains_nothing(*words):
    return not {"generate", "train", "evaluate"} & planned(*words, *STUDY).keys()


def test_a_record_is_a_target_and_listings_name_real_files(run):
    other = Path(str(run.record).replace("seed0", "seed7"))
    jobs = planned(other, *STUDY)
    assert (jobs["train"], jobs["evaluate"], "aggregate" in jobs) == (1, 1, False)
    lines = [line.split("\t") for line in snakemake("--summary", *STUDY).splitlines()]
    files = {line[0]: line[2] for line in lines if line[-1] == "no update"}
    assert (files[str(run.weights)], files[str(run.record)]) == ("train", "evaluate")
    assert all(Path(file).stat().st_size for file in files)


def test_forcing_train_keeps_the_earlier_run_and_needs_no_hook_dataset_or_job_file(run):
    before, record = outcome(run.path), run.record.read_bytes()
    for file in [*Path("results/data").glob("*.safetensors"), *Path().glob("results/**/*job.json")]:
        file.unlink()
    assert trains_nothing()
    snakemake(*RUN, "--no-hooks", "--forcerun", "train")
    (earlier,) = run.earlier_runs()
    assert earlier.record.read_bytes() == record != run.record.read_bytes()
    assert outcome(earlier.path) == outcome(run.path) == before
    assert not run.checkpoint.exists() and planned(*STUDY) == {}


def test_forcing_a_record_scores_the_same_weights_and_says_how_to_train(run):
    weights, record = run.weights.read_bytes(), run.record.read_bytes()
    output = snakemake(run.record, "--force", *RUN)
    assert f"To train again, force {run.weights}" in output
    assert run.weights.read_bytes() == weights and run.record.read_bytes() != record
    jobs = planned(run.weights, "--force", *STUDY)
    assert jobs["train"] == 1 and not run.earlier_runs()


def test_deleted_weights_are_made_only_when_they_are_asked_for(run):
    run.weights.unlink()
    assert planned(*STUDY) == {}
    assert planned("--forcerun", "train", *STUDY)["train"] == 1
    snakemake(run.weights, *RUN)
    assert run.has_weights and run.earlier_runs()[0].is_scored


def test_deleting_all_output_gives_a_clean_start(here, capsys):
    def states():
        assert sqoop("status", "--study", "tiny.yaml") == 0
        printed = capsys.readouterr().out
        assert "log:" not in printed
        header, counts = (re.search(rf"^{row} .*", printed, re.M)[0] for row in ("output", "all"))
        return [word for word, n in zip(header.split(), counts.split(), strict=True) if n == "1"]

    (run,) = load_study(write_study()).runs.values()
    snakemake(*RUN)  # Unlike `sqoop work`, its jobs leave logs.
    Store().run(run).record.unlink()
    assert states() == ["runs", "left"]
    snakemake("--delete-all-output", *RUN)
    assert states() == ["runs", "left"]
    left = [path for path in Path("results").rglob("*") if path.is_file() and path.stat().st_size]
    assert {path.suffix for path in left} <= {".log"}
    jobs = planned(*STUDY)
    assert (jobs["generate"], jobs["train"], jobs["evaluate"], jobs["page"]) == (1, 1, 1, 1)


def test_weights_that_a_copy_made_newer_than_their_record_are_not_scored_again(run):
    os.utime(run.record, (1, 1))
    shutil.rmtree(".snakemake")
    assert trains_nothing()


def test_records_copied_in_with_old_dates_reach_the_tables(run):
    shutil.move("results/runs", "elsewhere")
    snakemake("summary", *RUN)
    assert read_csv("results/tiny/runs.csv") == []
    shutil.move("elsewhere", "results/runs")
    jobs = planned(*STUDY)
    assert (jobs["aggregate"], jobs["page"], "train" in jobs) == (1, 1, False)


def test_a_folder_of_release_0_3_0_trains_nothing_even_with_snakemakes_own_triggers(here):
    """Its runs have that release's empty markers, and Snakemake has no metadata for their files."""
    shutil.copytree(ROOT / "tests/formats/v1/own-model", here, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/formats/v1/dataset.safetensors", here)
    (record,) = here.glob("results/runs/*/seed0/record.json")
    for marker in ("trained", "evaluated"):
        record.with_name(marker).touch()
    stored = record.read_bytes()
    output = snakemake(*RUN, "--workflow-profile", "none")
    assert "rule train" not in output and "rule evaluate" not in output
    assert record.read_bytes() == stored and len(read_csv("results/tiny/runs.csv")) == 1


def test_a_forced_run_that_is_killed_is_resumed_and_set_aside_only_once(gated):
    """Snakemake puts the old weights back after each failed attempt, beside the new checkpoint."""
    study = gated(execution={"checkpoint_seconds": 0.3})
    folder = study.folder
    shutil.copytree("undisturbed/results", "results")
    first = study.start("--cores", 1, "--retries", 1, "--forcerun", "train")
    killed = []
    for _ in range(2):
        killed.append(study.held(other_than=killed))
        wait_for(folder.progress.exists)
        os.kill(killed[-1], signal.SIGKILL)
    assert first.wait(120) != 0
    assert read_csv("results/tiny/cells.csv")[0]["n"] == "1"
    second = study.start("--cores", 1)
    study.release()
    study.finish(second)
    (earlier,) = folder.earlier_runs()
    assert outcome(earlier.path) == study.expected and len(stretches(folder.path)) > 1


@pytest.mark.parametrize("is_kept", [True, False])
def test_an_old_record_beside_new_weights_is_made_again_and_not_lost(run, is_kept):
    """Snakemake puts the record back from a backup that Ctrl-C left, when a later job fails."""
    old = run.record.read_bytes()
    set_aside(run)
    Path("records.tar").unlink()
    work()
    training = stretches(run.path)
    if not is_kept:
        shutil.rmtree(run.earlier)
    run.record.write_bytes(old)
    assert run.has_weights and not run.is_scored
    assert load_run(run.path).record.training[0].seconds == training[0]["seconds"]
    if is_kept:
        assert "rule train" not in snakemake(*RUN)
    else:
        assert sqoop("evaluate", run.path) == 0
    assert stretches(run.path) == training
    assert [earlier.record.read_bytes() for earlier in run.earlier_runs()] == [old]


def test_old_weights_beside_a_new_record_do_not_count(run):
    set_aside(run)
    Path("records.tar").unlink()
    work()
    shutil.copy(run.earlier_runs()[0].weights, run.weights)
    assert run.shown_record() == run.record and not run.has_weights
