"""Objects in place of pixels, and training settings that depend on the cell."""

import itertools
import shutil
from pathlib import Path

import pytest

from sqoop.config.loading import load_study
from sqoop.errors import SqoopError
from sqoop.store.folders import Store
from sqoop.study.settings import Execution
from sqoop.training import stages, step_timing
from sqoop.training.study_checks import checked_study
from support import OBJECTS, ROOT, SPARSE, outcome, sqoop, stretches, tiny_run, work, write_study

RECIPE = {"schedule": "cosine", "warmup_steps": "10%"}


@pytest.mark.parametrize("name", ["tree-residual", "mac"])
@pytest.mark.parametrize("kind", [SPARSE, OBJECTS | {"training": OBJECTS["training"] | RECIPE}])
def test_a_resumed_lean_run_equals_an_unbroken_one(name, kind, here):
    run, outcomes = tiny_run(name, **kind), []
    dataset = stages.generate(run.cell.data, Store())
    for store, stop_at in ((Store(Path("whole")), 999), (Store(Path("broken")), 7)):
        runs, calls = [(run, store.run(run))], itertools.count()

        def stop(calls=calls, stop_at=stop_at):
            return next(calls) >= stop_at

        stages.train(runs, lambda: dataset, Execution(), 0, stop)
        assert stages.train(runs, lambda: dataset, Execution())
        stages.evaluate(lambda: dataset, store.run(run), Execution())
        outcomes.append(outcome(store.run(run).path))
    assert [(s["path"], s["steps"]) for s in stretches(store.run(run).path)] == [
        ("lean", 7),
        ("lean", 13),
    ]
    assert outcomes[0] == outcomes[1]


def test_a_users_model_is_given_objects_or_told_how(here):
    shutil.copy(ROOT / "examples/gated_cnn.py", ".")
    sections = {"cells": [{"model": "own"}], "training": OBJECTS["training"]}
    work(write_study(models={"mine": {"class": "gated_cnn:GatedCnn", "width": 4}}, **sections))
    assert outcome(next(here.glob("results/runs/mine*/seed0")))["status"] == "finished"
    model = {"class": "gated:Gated", "folder": str(ROOT / "tests/workflow")}
    with pytest.raises(SqoopError, match="to be given objects, `channels`"):
        checked_study(write_study(models={"mine": model}, **sections))


def test_a_stem_that_pools_the_objects_away_is_refused():
    with pytest.raises(SqoopError, match="stem_pools: pools a side of 4 away"):
        tiny_run(training=OBJECTS["training"])


def test_training_values_by_split_and_as_shares_of_the_steps(here):
    training = {"steps": {1: 100, 3: 300}, "select_from": "80%", "validate_every": "0.1 %"}
    study = load_study(
        write_study(cells=[{"model": "mac", "rhs": [1, 2, 3, 4]}], training=training)
    )
    found = [(c.training.steps, c.training.select_from) for c in study.cells.values()]
    assert found == [(100, 80), (100, 80), (300, 240), (300, 240)]
    spelt = {"training": {"steps": 100, "select_from": 80, "validate_every": 1}}
    assert len(study.cells.keys() & load_study("tiny.yaml", spelt).cells.keys()) == 2


@pytest.mark.parametrize(
    ("training", "message"),
    [
        ({"steps": {2: 100}}, "training.steps: .* none for 1"),
        ({"steps": {"all": 100}}, "a key is an rhs"),
        ({"steps": {1: "many"}}, r"training.steps.1: expected a whole number"),
        ({"steps": "50%"}, "training.steps: expected a whole number"),
        ({"select_from": "120%"}, "training.select_from: must be at most 100"),
    ],
)
def test_wrong_ones_are_named(training, message):
    with pytest.raises(SqoopError, match=message):
        tiny_run(training=training)


def test_status_times_small_runs_on_this_cpu(here, monkeypatch, capsys):
    """The clock ticks once whenever it is read, so starting up and a step each take a second."""
    monkeypatch.setattr(step_timing.time, "process_time", itertools.count().__next__)
    sections = OBJECTS | {"execution": {"device": "cpu"}, "seeds": 2}
    assert sqoop("status", "--study", write_study(**sections)) == 0
    scored = 2 * (32 + 32 + 32) + 3 * (6 * 4 * 4 * 2)
    seconds = 2 * (2 + 20 + 0.35 * scored / 16)
    assert f"On one core of this machine: {seconds:.0f} seconds" in capsys.readouterr().out
