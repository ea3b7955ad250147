"""Runs that share a device."""

import contextlib
import itertools
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from sqoop.config.loading import load_study
from sqoop.store.folders import Store
from sqoop.study.settings import Execution
from sqoop.training import concurrent_runs, loop, machine, stages
from sqoop.training.modes import Stepper
from support import PLAIN_PATH, outcome, planned, sqoop, stretches, work, write_study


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
    assert [stretches(folder)[0]["together"] for folder in folders] == [2, 2, 1]
    assert sqoop("work", "--minutes", 1, "--out", "x.tar", "--together", 0) == 1
    assert "--together: must be at least 1" in capsys.readouterr().err


def test_a_gpu_takes_five_seeds_at_once_if_it_has_the_memory(monkeypatch):
    assert machine.runs_at_once(Execution()) == 1
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    for gigabytes, runs in ((80, 5), (12, 3), (2, 1)):
        card = SimpleNamespace(total_memory=gigabytes * 2**30)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _, card=card: card)
        assert machine.runs_at_once(Execution()) == runs


def test_with_no_limit_work_leaves_snakemake_nothing_to_train(here, monkeypatch):
    """Seed 0 is published, so a limited time would not be spent on it."""
    pytest.importorskip("snakemake")
    file = write_study(seeds=3)
    work(file, "--set", "seeds=1")
    assert sqoop("publish", "records.tar", "--study", file) == 0
    shutil.rmtree("results/runs")
    monkeypatch.setattr(machine, "runs_at_once", lambda execution: 5)
    assert sqoop("work", "--study", file) == 0
    assert [stretches(f)[0]["together"] for f in Path("results/runs").glob("*/seed*")] == [3] * 3
    assert not {"generate", "train", "evaluate"} & {*planned("--config", f"study={file}")}


def test_each_run_stays_in_its_lane_and_is_charged_its_share(here, tiny_dataset, monkeypatch):
    """The clock ticks once a step. One run resumes halfway, so it leaves the device first."""
    runs = [(r, Store().run(r)) for r in load_study(write_study(seeds=2)).runs.values()]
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
    assert [stretches(folder.path)[-1]["seconds"] for _, folder in runs] == pytest.approx(
        [10, 20], abs=1
    )


def test_a_deadline_saves_every_run_of_a_team(here, tiny_dataset):
    runs = [(r, Store().run(r)) for r in load_study(write_study(seeds=2)).runs.values()]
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
            "cuda-graph" in stretches(p)[0]["path"] for p in Path("results/runs").glob("*/s*")
        )
        losses.append([found["curves"]["train_loss"][0] for _, found in sorted(outcomes().items())])
        Path("results").rename(f"results{count}")
        Path("records.tar").unlink()
    assert losses[1] == pytest.approx(losses[0], rel=0.01)
