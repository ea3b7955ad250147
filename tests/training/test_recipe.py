"""AdamW, a schedule and a model's own loss term together, and a run's TensorBoard log."""

from pathlib import Path

import numpy as np
import pytest
import torch

from sqoop.config.loading import load_study
from sqoop.store.folders import Store
from sqoop.study.settings import Execution
from sqoop.training import study_checks
from sqoop.training.step_selection import build_stepper
from support import PLAIN_PATH, outcome, sqoop, stretches, tiny_run, train, work, write_study

CPU = torch.device("cpu")
RECIPE = {"optimizer": "adamw", "weight_decay": 0.1, "schedule": "cosine", "warmup_steps": 4}
PENALISED = """
from gated_cnn import GatedCnn

class Penalised(GatedCnn):
    strength = 0.01

    def forward(self, images, questions):
        return super().forward(images, questions), self.strength * self.gates.weight.square().sum()
"""


@pytest.fixture
def run(here, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    Path("penalised.py").write_text(PENALISED)
    own = {"mine": {"class": "penalised:Penalised", "width": 4}}
    file = write_study(
        cells=[{"model": "own"}], models=own, training=RECIPE, data={"image_size": 64}
    )
    return next(iter(load_study(file).runs.values()))


@pytest.mark.parametrize(("execution", "step"), [(PLAIN_PATH, "plain"), (Execution(), "lean")])
def test_a_second_output_is_added_to_the_loss(run, execution, step, sparse_dataset):
    penalised, free = (build_stepper(run, sparse_dataset, CPU, execution) for _ in range(2))
    free.model.strength, weights = 0, free.model.gates.weight.detach().clone()
    for stepper in (penalised, free):
        stepper.queue(np.arange(16)[None])
        stepper()
    assert penalised.mode.name == step
    torch.testing.assert_close(penalised.loss_sum - free.loss_sum, 0.01 * weights.square().sum())
    added = penalised.model.gates.weight.grad - free.model.gates.weight.grad
    torch.testing.assert_close(added, 0.02 * weights)


def test_the_recipe_resumes_bit_for_bit_on_the_lean_step(run, sparse_dataset, here):
    train(run, sparse_dataset, here / "whole")
    assert not train(run, sparse_dataset, here / "broken", steps=8)
    train(run, sparse_dataset, here / "broken")
    assert outcome("broken") == outcome("whole")
    assert [segment["path"] for segment in stretches("broken")] == ["lean", "lean"]


def test_tensorboard_reads_back_the_records_curves(here):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    work(write_study(execution={"tensorboard": True}))
    folder = Store().run(tiny_run())
    board, curves = events.EventAccumulator(str(folder.tensorboard)).Reload(), outcome(folder.path)
    for name in ("train_loss", "val_error_pct", "val_seen_error_pct"):
        assert [event.step for event in board.Scalars(name)] == [10, 20]
        assert [e.value for e in board.Scalars(name)] == pytest.approx(curves["curves"][name])


def test_a_missing_tensorboard_is_named_before_anything_trains(here, monkeypatch, capsys):
    monkeypatch.setattr(study_checks, "find_spec", lambda name: None)
    write_study(execution={"tensorboard": True})
    assert sqoop("work", "--study", "tiny.yaml", "--minutes", 1, "--out", "x.tar") == 1
    assert "pip install tensorboard" in capsys.readouterr().err and not Path("results").exists()
