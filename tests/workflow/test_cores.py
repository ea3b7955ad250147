"""Runs use the cores that are spare, without being told to."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from sqoop.config.loading import load_study
from sqoop.cost import estimates
from sqoop.host import usable_cores
from sqoop.pipeline.plan import Plan
from sqoop.pipeline.resources import JobResources
from sqoop.pipeline.wildcards import of_cell
from sqoop.store.folders import Store
from support import outcome, snakemake, sqoop, stretches, wait_for, write_study

STUDY = ["--config", "study=tiny.yaml"]


def threads(folder):
    (segment,) = stretches(folder)
    return segment["threads"]


def test_runs_share_the_cores_and_a_rerun_of_one_takes_them_all(here, monkeypatch):
    run = next(iter(load_study(write_study(seeds=2, data={"image_size": 64})).runs.values()))
    snakemake("all-runs", "--cores", 5, *STUDY)
    folders = sorted(here.glob("results/runs/*/seed*"))
    assert list(map(threads, folders)) == [2, 2] and stretches(folders[0])[0]["path"] == "lean"
    first = outcome(folders[0])
    assert sqoop("rerun", "main", "--seeds", 0, "--study", "tiny.yaml", "--", "--cores", 3) == 0
    assert threads(folders[0]) == 3 and outcome(folders[0]) == first

    engine = SimpleNamespace(is_main_process=False, uses_conda=False, uses_apptainer=False)
    in_a_cluster_job = JobResources(Plan(None, engine))
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    assert in_a_cluster_job.threads(of_cell(run.cell.name)) == 6


@pytest.mark.parametrize("asked", [0, 5])
def test_training_by_hand_takes_every_core_or_as_many_as_asked(asked, tiny_dataset, here):
    tiny_dataset.save(here / "data")
    words = ["--study", "smoke", "--model", "tree-find", "--data", "data", "--out", "run"]
    assert sqoop("train", *words, "--set", f"execution.threads={asked}") == 0
    assert sqoop("evaluate", "run", "--data", "data") == 0
    assert threads("run") == (asked or len(os.sched_getaffinity(0)))


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("variable", "imports"),
    [("OMP_PROC_BIND=true", "sqoop, torch"), ("OMP_PLACES=threads", "torch, sqoop")],
)
def test_a_sites_binding_of_openmp_threads_takes_no_core_away(variable, imports):
    code = f"import {imports}; print(sqoop.host.usable_cores())"
    cores = subprocess.check_output(["env", variable, sys.executable, "-c", code])
    assert int(cores) == usable_cores()


def test_long_training_on_a_cpu_first_says_how_long(background):
    run = next(r for r in load_study().runs.values() if r.cell.model.name == "tree-residual")
    process = background(
        Store().run(run).record, "--cores", 2, "--config", "execution={allow_cpu: true}"
    )
    out = Path("snakemake.out")
    wait_for(lambda: "Execute " in out.read_text() or process.poll() is not None)
    seconds = estimates.wall_seconds([estimates.cpu_seconds(run.cell)], 1, 2)
    said = f"Training 1 run(s) on 2 core(s) will take about {estimates.duration(seconds)}"
    assert said in out.read_text().partition("Execute ")[0]


def test_the_estimate_counts_waves_and_the_part_that_threads_do_not_shorten():
    assert estimates.wall_seconds([10] * 5, at_once=2, threads=1) == 30
    assert estimates.wall_seconds([10, 1, 1], at_once=2, threads=1) == 10
    assert 5 < estimates.wall_seconds([10], at_once=1, threads=2) < 7
