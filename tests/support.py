"""Helpers that several test files share."""

import csv
import itertools
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import yaml

from sqoop.analysis.records import Records
from sqoop.analysis.results import Results
from sqoop.commands.cli import main
from sqoop.config.loading import load_study
from sqoop.storage import read_arrays
from sqoop.store.folders import RunFolder, Store
from sqoop.study.settings import Execution
from sqoop.training import stages

ROOT = Path(__file__).resolve().parents[1]
RELEASED = Path(os.environ.get("SQOOP_RELEASED", ROOT.parent / "shared" / "released"))
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
# Laid over the smoke study: pictures and a stem that windows suit.
SPARSE = {"data": {"image_size": 64}, "every_model": {"stem_layers": 4, "stem_pools": [2, 3, 4]}}
OBJECTS = {
    "training": {"input": "objects"},
    "every_model": {"stem_layers": 1, "stem_pools": [], "stem_kernel": "1x1"},
}
PLAIN_PATH = Execution(path="plain")


def tiny_study(**overrides):
    return load_study("smoke", overrides)


def tiny_run(model="tree-residual", **overrides):
    return next(r for r in tiny_study(**overrides).runs.values() if r.cell.model.name == model)


def write_study(path="tiny.yaml", cells=({"model": "tree-residual"},), **sections):
    """The smoke study's tiny settings, with one output called `main`."""
    outputs = {"quick": None, "every_model": None, "main": {"cells": list(cells)}}
    content = {"extends": "smoke", **sections, "outputs": outputs | sections.get("outputs", {})}
    Path(path).write_text(yaml.safe_dump(content, sort_keys=False))
    return str(path)


def results_of(study, store=None):
    return Results(Records(study, store or Store()))


def published_file(run):
    return ROOT / f"results/published/runs/{run.name}.json"


def published_record(run):
    return json.loads(published_file(run).read_text())


def published_records(row):
    return [published_record(run) for run in row.runs if published_file(run).exists()]


def published_at_rhs_1(study, model):
    """The model's published records at rhs 1, without seeds that only another study has."""
    row = next(r for r in load_study(study).cell_rows.values() if r.keys["model"] == model)
    return published_records(row)


def fit_counts(runs):
    """From runs' measures, the text "fitted / succeeded", and a dagger if most did not fit."""
    fitted = sum(run["seen_error_pct"] < 5 for run in runs)
    succeeded = sum(run["test_error_pct"] < 1 for run in runs)
    return f"{fitted} / {succeeded}", " †" * (2 * fitted < len(runs))


def sqoop(*words):
    """Run a command in this process, and return its exit code."""
    return main([str(word) for word in words])


def snakemake(*words, ok=True, env=None, **options):
    """Everything that Snakemake printed."""
    command = [*SNAKEMAKE, *map(str, words)]
    env = env or os.environ | {"SQOOP_TEST_WARM_THIS": "yes"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, env=env, **options)
    output = done.stdout + done.stderr
    assert (done.returncode == 0) == ok, output
    return output


def planned(*words, **options):
    """How many jobs of each rule a dry run lists."""
    output = snakemake(*words, "--dry-run", "--quiet", "rules", **options)
    assert "Job stats" in output or "Nothing to be done" in output
    return {rule: int(n) for rule, n in re.findall(r"^([\w-]+) +(\d+)$", output, re.MULTILINE)}


def work(study="tiny.yaml", *words):
    """Train a study in this process, which is much quicker than through Snakemake."""
    assert sqoop("work", "--study", study, "--minutes", 30, "--out", "records.tar", *words) == 0


def train(run, dataset, path, steps=None):
    """Train and evaluate, or stop at about `steps` more steps."""
    folder, ticks = RunFolder(path, run.cell.model), itertools.count()

    def out_of_time():
        return steps is not None and next(ticks) >= steps

    if stages.train([(run, folder)], lambda: dataset, Execution(), out_of_time=out_of_time):
        stages.evaluate(lambda: dataset, folder, Execution())
        return json.loads(folder.record.read_text())
    return None


def outcome(folder):
    """All of a finished run that must not depend on how it got there, its weights included."""
    record = json.loads((Path(folder) / "record.json").read_text())
    header, _ = read_arrays(Path(folder) / "weights.safetensors", "checkpoint")
    kept = ("run", "status", "measures", "curves", "predictions", "dataset")
    return {key: record[key] for key in kept} | {"weights": header["checksum"]}


def stretches(folder):
    return json.loads((Path(folder) / "record.json").read_text())["training"]


def read_csv(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.15)
    return found
