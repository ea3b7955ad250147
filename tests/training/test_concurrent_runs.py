"""Runs that share a device."""

import contextlib
import itertools
from pathlib import Path

import pytest
import torch

from sqoop.pipeline import stages
from sqoop.study.layout import Layout
from sqoop.study.loading import load_study
from sqoop.study.settings import Execution
from sqoop.training import concurrent_runs, loop
from sqoop.training.modes import Stepper
from support import PLAIN_PATH, outcome, segments, sqoop, work, write_study


def outcomes():
    return {path.parts[-2:]: outcome(path) for path in Path("results/runs").glob("*/seed*")}


def test_runs_trained_together_equal_runs_trained_alone(here, capsys):
    file = write_study(cells=[{"model": ["tree-residual", "mac"]}], seeds=3)
    work(file)
    alone = outcomes()
    Path("results").rename("alone")
    Path("records.tar").unlink()
    work(file, "--together", 2)
    assert len(alone) == 6 and outcomes() == alone
    folders = sorted(Path("results/runs").glob("mac*/seed*"))
    assert [segments(folder)[0]["together"] for folder in folders] == [2, 2, 1]
    assert sqoop("work", "--minutes", 1, "--out", "x.tar", "--together", 0) == 1
    assert "--together: must be at least 1" in capsys.readouterr().err


def test_each_run_stays_in_its_lane_and_is_charged_its_share(here, tiny_dataset, monkeypatch):
    """The clock ticks once a step. One run resumes halfway, so it leaves the device first."""
    runs = [(r, Layout().run(r)) for r in load_study(write_study(seeds=2)).runs.values()]
    clock, lanes, used = [0.0], [], []

    @contextlib.contextmanager
    def lane(number):
        lanes.append(number)
        yield
        lanes.pop()

    def step(self, original=Stepper.__call__):
        clock[0] += 1
        used.append((id(self), *lanes))
        original(self)

    monkeypatch.setattr(Stepper, "__call__", step)
    monkeypatch.setattr(loop.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(
        concurrent_runs, "make_lanes", lambda _, n: [lambda i=i: lane(i) for i in range(n)]
    )

    def train(runs, until):
        return stages.train(runs, lambda: tiny_dataset, PLAIN_PATH, 0, lambda: clock[0] >= until)

    assert not train(runs[:1], until=10)
    used.clear()
    assert train(runs, until=99)
    assert [lane for _, lane in used] == [0, 1] * 10 + [1] * 10 and len(set(used)) == 2
    for _, folder in runs:
        stages.evaluate(lambda: tiny_dataset, folder, Execution())
    assert [segments(folder.path)[-1]["seconds"] for _, folder in runs] == pytest.approx(
        [10, 20], abs=1
    )


def test_a_deadline_saves_every_run_of_a_team(here, tiny_dataset):
    runs = [(r, Layout().run(r)) for r in load_study(write_study(seeds=2)).runs.values()]
    calls = itertools.count()
    assert not stages.train(runs, lambda: tiny_dataset, Execution(), 0, lambda: next(calls) > 9)
    assert all(folder.checkpoint.exists() and not folder.is_trained for _, folder in runs)
    assert stages.train(runs, lambda: tiny_dataset, Execution())


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_runs_on_their_own_streams_learn_like_runs_alone(here):
    file, losses = write_study(seeds=3, execution={"precision": "fp32"}), []
    for count in (1, 3):
        work(file, "--together", count)
        assert all(
            "cuda-graph" in segments(p)[0]["path"] for p in Path("results/runs").glob("*/s*")
        )
        losses.append([found["curves"]["train_loss"][0] for _, found in sorted(outcomes().items())])
        Path("results").rename(f"results{count}")
        Path("records.tar").unlink()
    assert losses[1] == pytest.approx(losses[0], rel=0.01)
