"""A model's own optimiser, loss and pretrained weights, and training on from a shorter run."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

import sqoop
from sqoop.config.loading import load_study
from sqoop.data.drawing import draw
from sqoop.errors import SqoopError
from sqoop.training.step_selection import build_stepper
from sqoop.training.study_checks import checked_study
from support import PLAIN_PATH, ROOT, SPARSE, outcome, stretches, train, work, write_study

CPU = torch.device("cpu")
MORE = """
class WithLbfgs(Nmn):
    def make_optimizer(self, settings):
        return torch.optim.LBFGS(self.parameters(), lr=settings.lr, max_iter=2, history_size=3)

class WithSgd(Nmn):
    def make_optimizer(self, settings):
        return torch.optim.SGD(self.parameters(), lr=0.5)

    def loss(self, logits, answers, step):
        return (step + 1) * (logits[:, 1] - answers).square().mean()

class Forgetful(Nmn):
    def loss(self, logits, answers):
        return logits.sum()

class Empty(Nmn):
    def make_optimizer(self, settings):
        torch.optim.SGD(self.parameters())
"""


def study_of(name, **sections):
    """A study of one class: the manual's own example, or one of those above."""
    manual = (ROOT / "docs/models.md").read_text()
    (example,) = re.findall(r"^```python\n([^`]*class WithMuon.*?)^```", manual, re.M | re.S)
    Path("net.py").write_text(example + MORE)
    models = {"mine": {"like": "tree-find", "class": f"net:{name}"}}
    return write_study(cells=[{"model": "mine"}], models=models, **sections)


def run_of(name, **sections):
    return next(iter(load_study(study_of(name, **sections)).runs.values()))


@pytest.mark.parametrize("name", ["WithMuon", "WithLbfgs"])
def test_an_own_optimiser_keeps_the_kernels_and_resumes_bit_for_bit(name, here, sparse_dataset):
    wide = SPARSE | {"every_model": SPARSE["every_model"] | {"width": 16}}
    run = run_of(name, training={"steps": 12, "warmup_steps": 8}, **wide)
    train(run, sparse_dataset, here / "whole")
    assert train(run, sparse_dataset, here / "broken", steps=5) is None
    train(run, sparse_dataset, here / "broken")
    assert outcome("broken") == outcome("whole") and len(stretches("broken")) == 2
    kernels = stretches("whole")[0]["kernels"]
    assert "c.table" in kernels and "c.adam_step" not in kernels


def test_a_step_is_that_of_the_models_optimiser_on_its_loss(here, tiny_dataset):
    run = run_of("WithSgd", training={"warmup_steps": 4})
    stepper, twin = (build_stepper(run, tiny_dataset, CPU, PLAIN_PATH) for _ in range(2))
    stepper.queue(np.arange(16)[None], step=6)
    stepper()
    images, questions, answers = draw(twin.rows[:16], twin.atlas, 32)
    (7 * (twin.model(images, questions)[:, 1] - answers).square().mean()).backward()
    expected = [p - 0.5 / 4 * p.grad for p in twin.model.parameters()]
    torch.testing.assert_close(list(stepper.model.parameters()), expected)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Forgetful", r"loss\(logits, answers, step\) fails"),
        ("Empty", "must return a torch optimiser"),
    ],
)
def test_a_faulty_method_is_refused_before_any_run(name, message, here):
    with pytest.raises(SqoopError, match=message):
        checked_study(study_of(name))


def test_the_example_trains_a_chain_on_the_published_stem_wherever_it_lies(here):
    weights = "results/published/weights/tree-residual-rhs1-0752c41576/seed0/weights.safetensors"
    shutil.copytree(ROOT / "examples", "project/examples")
    shutil.copytree((ROOT / weights).parent, Path("project", weights).parent)
    moved, shipped = "project/examples/frozen-stem.yaml", str(ROOT / "examples/frozen-stem.yaml")
    assert load_study(moved).runs.keys() == load_study(shipped).runs.keys()
    small = {
        "extends": moved,
        "seeds": 1,
        "data": {"symbols": 4, "train_examples": 32, "test_per_question": 1, "val_examples": 8},
        "training": {"steps": 2, "batch_size": 8, "train_probe": 8},
        "outputs": {"stems": {"cells": [{"model": "chain-on-tree"}]}},
    }
    Path("small.yaml").write_text(json.dumps(small))
    work("small.yaml")
    (folder,) = Path("results/runs").glob("*/seed0")
    trained, published = load_file(folder / "weights.safetensors"), load_file(ROOT / weights)
    stem = [key.removeprefix("val.") for key in published if key.startswith("val.stem.")]
    assert len(stem) == 36 and "c.residual" in stretches(folder)[0]["kernels"]
    assert all((trained[f"last.{key}"] == published[f"val.{key}"]).all() for key in stem)


def trained_for(*lengths, **training):
    """The folder of each run, after training them in turn."""
    folders = []
    for steps in lengths:
        sections = {
            "training": training | {"steps": steps},
            "execution": {"keep_checkpoints": True},
        }
        work(write_study(**sections))
        (run,) = load_study("tiny.yaml").runs
        folders.append(Path("results/runs", run))
    return folders


@pytest.mark.parametrize("shorter", [20, 25])
def test_a_longer_run_goes_on_from_the_longest_and_equals_an_unbroken_one(shorter, here):
    (whole,) = trained_for(40, warmup_steps=5)
    unbroken = outcome(whole)
    shutil.rmtree("results/runs")
    Path("records.tar").unlink()
    _, kept, longer = trained_for(10, shorter, 40, warmup_steps=5)
    assert [each["steps"] for each in stretches(longer)] == [10, shorter - 10, 40 - shorter]
    assert outcome(longer) == unbroken and outcome(kept)["curves"]["step"][-1] == shorter
    assert len(sqoop.load_results("tiny.yaml")) == 1


def test_a_run_whose_first_steps_would_differ_starts_from_step_0(here):
    trained_for(10)
    others = [*trained_for(10, 20, schedule="cosine"), *trained_for(20, lr=0.002)]
    assert [len(stretches(folder)) for folder in others] == [1, 1, 1]


def test_the_curves_have_the_held_out_loss_and_the_weights_norm(here):
    (folder,) = trained_for(10)
    run, curves = sqoop.load_run(folder), outcome(folder)["curves"]
    images, questions, answers = next(iter(torch.utils.data.DataLoader(run.examples("val"), 99)))
    with torch.no_grad():
        loss = functional.cross_entropy(run.model(images, questions), answers)
        norm = torch.cat([p.flatten() for p in run.model.parameters()]).norm()
    assert [*curves["val_loss"], *curves["weight_norm"]] == pytest.approx(
        [loss.item(), norm.item()], rel=1e-4
    )
