"""Whatever happens to a local run, it ends with the results of an undisturbed one."""

import errno
import fcntl
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from sqoop.config.loading import load_study
from sqoop.errors import SqoopError
from sqoop.pipeline.attempts import attempt
from sqoop.store.folders import RunFolder, Store
from sqoop.store.locks import holding
from sqoop.training.stages import generate
from support import outcome, read_csv, snakemake, sqoop, stretches, wait_for, write_study

EAGER = {"execution": {"checkpoint_seconds": 0.3}}


def test_kill_9_of_a_job(gated, capsys):
    study = gated(**EAGER)
    first = study.start("--cores", 1)
    pid = study.held()
    wait_for(study.folder.progress.exists)
    sqoop("status", "--study", study.file)
    assert f"Running:\n  {study.run.name}" in capsys.readouterr().out
    assert sqoop("rerun", "main", "--study", study.file) == 1
    assert "is running now" in capsys.readouterr().err
    os.kill(pid, signal.SIGKILL)
    assert first.wait(120) != 0
    sqoop("status", "--study", study.file)
    printed = capsys.readouterr().out
    assert study.run.name in printed.partition("Dead:")[2] and "Failed" not in printed
    second = study.start("--cores", 1)
    study.release()
    study.finish(second)
    assert len(stretches(study.folder.path)) == 2


def test_kill_9_of_snakemake_and_a_restart_beside_the_orphan(gated):
    study = gated()
    first = study.start("--cores", 1)
    orphan = study.held()
    first.kill()
    first.wait()
    snakemake("--unlock", "--config", f"study={study.file}")
    second = study.start("--cores", 1)
    wait_for(lambda: "Waiting for it" in Path("snakemake.out").read_text())
    assert study.held() == orphan
    study.release()
    study.finish(second)
    assert [segment["steps"] for segment in stretches(study.folder.path)] == [400]
    assert "already trained" in study.folder.train_log.read_text()


def test_a_config_edited_mid_run(gated):
    study = gated()
    process = study.start("--cores", 1)
    study.held()
    Path(study.file).write_text(Path(study.file).read_text().replace("steps: 400", "steps: 7"))
    study.release()
    study.finish(process)
    assert read_csv("results/tiny/cells.csv")[0]["n"] == "1"


@pytest.fixture
def small_disk(here):
    (here / "results").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", here / "results"]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield here / "results"
    subprocess.run(["umount", "--lazy", here / "results"], check=True)


def test_a_full_disk(gated, small_disk):
    study = gated(**EAGER)
    first = study.start("--cores", 1)
    study.held()
    wait_for(study.folder.progress.exists)
    filler = small_disk / "filler"

    def filled():  # again and again, since a checkpoint under way frees the last one's space
        with pytest.raises(OSError, match="No space"), filler.open("ab", buffering=0) as file:
            for _ in range(1000):
                file.write(bytes(4096))
        return "goes on without this checkpoint" in Path("snakemake.out").read_text()

    wait_for(filled)
    study.release()
    assert first.wait(120) != 0
    assert "weights.safetensors: No space left on device" in Path("snakemake.out").read_text()
    filler.unlink()
    second = study.start("--cores", 1)
    study.release()
    study.finish(second)
    assert len(stretches(study.folder.path)) == 2


def test_a_run_that_keeps_failing_stops_no_other(gated, capsys):
    bad = {"bad": {"cells": [{"model": "own", "variant": "fragile"}]}}
    study = gated(variants={"fragile": {"fragile": True}}, outputs=bad)
    Path("poison").touch()
    snakemake("--cores", 1, "--retries", 1, "--config", f"study={study.file}", ok=False)
    assert outcome(study.folder.path) == study.expected
    assert [(row["source"], row["n"]) for row in read_csv("results/tiny/cells.csv")] == [
        ("main", "1"),
        ("bad", "0"),
    ]
    capsys.readouterr()
    assert sqoop("status", "--study", study.file) == 0
    name, log, last = capsys.readouterr().out.partition("last checkpoint:\n")[2].split("\n")[:3]
    assert name.strip() != study.run.name and last.strip() == "RuntimeError: poisoned"
    assert log.split() == ["log:", f"results/runs/{name.strip()}/train.log"]
    kept = Path(log.split()[1]).with_name("train.all.log").read_text()
    assert kept.count("Started on") == kept.count("RuntimeError: poisoned") == 2


def test_sigterm_outside_training_ends_a_job_with_a_message():
    with pytest.raises(SqoopError, match="stopped by SIGTERM"), attempt(), suppress(Exception):
        signal.raise_signal(signal.SIGTERM)


@pytest.mark.parametrize("cause", ["ENOSYS", "ENOLCK"])  # as Lustre and NFS say it
def test_a_file_system_without_flock_is_refused_up_front(here, cause):
    if not shutil.which("cc"):
        pytest.skip("taking flock away needs a C compiler")
    source = f"#include <errno.h>\nint flock(int f, int o) {{ errno = {cause}; return -1; }}"
    build = ["cc", "-shared", "-fPIC", "-o", "noflock.so", "-xc", "-"]
    subprocess.run(build, input=source, text=True, check=True)
    without = os.environ | {"LD_PRELOAD": str(here / "noflock.so")}
    output = snakemake("--cores", 1, "--config", f"study={write_study()}", ok=False, env=without)
    assert "has no flock" in output and "symbolic link" in output
    assert "Traceback" not in output and "localrule" not in output


def test_a_job_refuses_a_node_without_flock(here, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(SqoopError, match="has no flock on"), holding(RunFolder(here / "run")):
        pass


def test_cores_with_jobs_keeps_one_job_a_gpu(background, intercept, monkeypatch):
    intercept("nvidia-smi", "echo 'GPU 0: A'; echo 'GPU 1: B'; exit")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    Path("slurm").mkdir()
    Path("slurm/site.yaml").write_text("jobs: 1")  # which is for Slurm alone
    study = write_study(seeds=3)
    generate(*load_study(study).datasets.values(), Store())
    background("--cores", 3, "--jobs", 3, "--config", f"study={study}")
    waves = re.compile(r"Execute (\d) jobs")  # the first writes the cell's settings
    assert wait_for(lambda: waves.findall(Path("snakemake.out").read_text())[1:])[0] == "2"
