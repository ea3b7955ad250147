"""`snakemake --profile slurm` on a real Slurm, judged by what Slurm itself recorded."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from sqoop.study.catalogue import MODELS
from support import ROOT, SNAKEMAKE, read_csv, segments, snakemake, wait_for

PROFILE = [
    "--profile",
    "slurm",
    "--slurm-init-seconds-before-status-checks",
    2,
    "--seconds-between-status-checks",
    2,
]


@pytest.fixture
def cluster(here, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    missing = [t for t in ("slurmctld", "slurmd", "sbatch", "munged", "ip") if not shutil.which(t)]
    if missing:
        pytest.skip(f"a private Slurm needs {', '.join(missing)}")
    if os.geteuid() or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("a private Slurm needs root and a network namespace")
    (here / "slurm").mkdir()
    shutil.copy(ROOT / "slurm/config.yaml", "slurm")
    # Not under tmp_path: the sockets' paths must stay short.
    with (
        tempfile.TemporaryDirectory(prefix="slurm") as folder,
        subprocess.Popen([ROOT / "tests/slurm-cluster", folder], stdin=subprocess.PIPE) as daemon,
    ):
        wait_for(lambda: Path(folder, "ready").exists() or daemon.poll() is not None)
        assert daemon.poll() is None
        monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
        yield


def slurm(*words):
    return subprocess.check_output(list(map(str, words)), text=True)


def jobs(rule=""):
    lines = slurm("scontrol", "--oneliner", "show", "jobs").splitlines()
    found = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines]
    return [job for job in found if job.get("Comment", "").startswith(f"rule_{rule}")]


def test_every_model_runs_through_slurm(cluster):
    Path("slurm/site.yaml").write_text("partition: cpu\ngpu_partition: gpu\n")
    snakemake(*PROFILE, "--config", "study=smoke")
    assert {row["model"] for row in read_csv("results/smoke/runs.csv")} == set(MODELS)
    asked = Counter(
        (
            job["Comment"].split("_")[1],
            job["Partition"],
            job.get("TresPerJob", job.get("TresPerNode")),
            job["TimeLimit"],
            job["JobState"],
        )
        for job in jobs()
    )
    assert asked == {
        ("generate", "cpu", None, "00:15:00", "COMPLETED"): 1,
        ("train", "gpu", "gres:gpu:1", "00:11:00", "COMPLETED"): 13,
        ("evaluate", "gpu", "gres:gpu:1", "00:15:00", "COMPLETED"): 13,
    }
    assert Counter(job["MinMemoryNode"] for job in jobs("train")) == {"6000M": 12, "8000M": 1}


def preempt(job):
    slurm("sbatch", "--partition=urgent", "--cpus-per-task=3", "--output=/dev/null", "--wrap=true")


def run_out_of_time(job):
    slurm("scontrol", "update", f"JobId={job}", "EndTime=now+1")


def cancel(job):
    slurm("scancel", job)


@pytest.mark.parametrize(
    ("fault", "ending"), [(preempt, None), (run_out_of_time, "TIMEOUT"), (cancel, "CANCELLED")]
)
def test_a_job_that_slurm_ends_resumes_where_it_was(cluster, gated, fault, ending):
    Path("slurm/site.yaml").write_text("gpu_syntax: gres\n")
    study = gated()  # no checkpoint is due by the clock, so resuming proves SIGTERM made one
    process = study.start(*PROFILE)
    first = study.held()
    Path(study.file).write_text("edited: [mid-run")  # the jobs still to come must not read it
    fault(jobs("train")[0]["JobId"])
    study.held(other_than=[first])
    study.release()
    study.finish(process)
    steps = [segment["steps"] for segment in segments(study.folder.path)]
    assert len(steps) == 2 and sum(steps) == 400
    trains = jobs("train")
    assert {job["TresPerNode"] for job in trains} == {"gres:gpu:1"}
    if ending is None:
        assert [(job["Restarts"], job["JobState"]) for job in trains] == [("1", "COMPLETED")]
    else:
        assert [job["JobState"] for job in trains] == [ending, "COMPLETED"]
        assert (trains[1]["TimeLimit"], trains[1]["MinMemoryNode"]) == ("00:22:00", "9000M")


def test_paper_size_jobs_are_submitted_from_a_machine_with_no_gpu(cluster):
    slurm("scontrol", "update", "PartitionName=cpu", "State=DOWN")  # queued, but never started
    command = [*SNAKEMAKE, "appendix_b", *map(str, PROFILE)]
    with subprocess.Popen(command) as process:
        try:
            assert wait_for(lambda: jobs("generate") or process.poll() is not None) is not True
        finally:
            process.kill()
