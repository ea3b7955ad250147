from dataclasses import replace

import equations
import numpy as np
import pytest
import torch
from scipy.stats import kstest
from torch.utils.flop_counter import FlopCounterMode

import sqoop
from sqoop.config.loading import load_factory
from sqoop.cost.arithmetic import step_flops
from sqoop.data.dataset import random_stream
from sqoop.fast import ANYWHERE, accelerate
from sqoop.models import instantiate
from sqoop.study.catalogue import MODELS
from sqoop.training.evaluation import Scorer, kappa
from sqoop.training.step_selection import build_stepper
from support import PLAIN_PATH, tiny_run

CPU = torch.device("cpu")
CASES = {name: (name, {}) for name in MODELS} | {
    "film gru": ("film", {"encoder": "gru"}),
    "conv-lstm bigru": ("conv-lstm", {"encoder": "bigru"}),
    "relnet linear": ("relnet", {"encoder": "bigru", "g": "linear"}),
    "mac hard-coded": ("mac", {"control": "hard-coded", "cells": 4}),
    "stochastic-find 0.9": ("stochastic-find", {"p0": 0.9}),
}


def small(case):
    """A tiny model in float64, its settings, and a batch for it."""
    name, options = CASES[case]
    settings = tiny_run(name, models={name: options}).cell.model
    torch.manual_seed(0)
    rng = random_stream(1)
    images = torch.tensor(rng.random_sample((5, 3, 32, 32)))
    questions = torch.tensor([[0, 6, 1], [2, 7, 0], [5, 9, 4], [0, 6, 3], [1, 8, 2]])
    return instantiate(settings, 10, 32).double(), settings, images, questions


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        *[(f"{layout}-residual", {}, 4_033_474) for layout in ("tree", "chain", "shortcut")],
        *[(f"{layout}-find", {}, 796_738) for layout in ("tree", "chain", "shortcut")],
        ("stochastic-residual", {}, 4_033_475),
        ("stochastic-find", {}, 796_739),
        ("attention-find", {}, 796_747),
        ("mac", {}, 1_019_940),
        # The next three were counted with the released code's encoders.
        ("film", {"encoder": "gru"}, 5_213_954),
        ("conv-lstm", {"encoder": "bigru"}, 17_150_658),
        ("relnet", {"encoder": "bigru"}, 842_690),
    ],
)
def test_parameter_counts_are_the_released_models(name, options, count):
    assert sum(p.numel() for p in sqoop.build_model(name, **options).parameters()) == count


@pytest.mark.parametrize("case", CASES)
def test_outputs_and_gradients_follow_the_equations(case):
    model, settings, images, questions = small(case)
    with torch.no_grad():  # zero biases and unit scales would hide a term left out
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    ours = model(images, questions)
    plain = equations.logits(settings.name, settings.options, model, images, questions)
    torch.testing.assert_close(ours, plain, rtol=1e-5, atol=1e-6)
    mix = torch.randn_like(ours)
    got, expected = (
        torch.autograd.grad((x * mix).sum(), list(model.parameters())) for x in (ours, plain)
    )
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_output_changes_only_with_a_new_revision(case, stored):
    model, settings, images, questions = small(case)
    logits = [float(f"{x:.8g}") for x in model(images, questions).flatten().tolist()]
    assert logits == pytest.approx(stored(case, settings.revision, logits), rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_fits_a_small_training_set(name, tiny_dataset):
    scenes = tiny_dataset.parts["train"][:16]
    dataset = replace(tiny_dataset, parts={"train": scenes})
    run = tiny_run(name, training={"lr": 3e-3})
    stepper, scorer = build_stepper(run, dataset, CPU, PLAIN_PATH), Scorer(dataset, scenes, CPU)
    for _ in range(10):
        stepper.queue(np.tile(np.arange(16), (30, 1)))
        for _ in range(30):
            stepper()
        logits = scorer.logits(stepper.model)
        if scorer.loss(logits) < 0.1:
            break
    assert scorer.error(logits) == 0 and scorer.loss(logits) < 0.1


@pytest.mark.parametrize(
    ("name", "parameter", "bound"),
    [
        ("tree-residual", "stem.3.weight", 576**-0.5),
        ("tree-residual", "module.tables.0", 128**-0.5),
        ("tree-residual", "module.tables.3", 576**-0.5),
        ("film", "stem.3.weight", (6 / 576) ** 0.5),
        ("film", "modulation.weight", (6 / 1024) ** 0.5),
        ("film", "encoder.directions.0.weight_ih", 1024**-0.5),
        ("conv-lstm", "classifier.0.weight", (6 / 16512) ** 0.5),
        ("conv-lstm", "encoder.directions.0.weight_hh", (6 / (128 + 512)) ** 0.5),
        ("conv-lstm", "encoder.directions.0.bias_hh", 0),
        ("relnet", "first.weight", (6 / 260) ** 0.5),
        ("mac", "stem.3.weight", (6 / 1152) ** 0.5),
        ("mac", "control.weight", (6 / 256) ** 0.5),
        ("mac", "encoder.embedding.weight", 1),
        ("mac", "write.bias", 0),
    ],
)
def test_initial_weights_fill_their_uniform_range(name, parameter, bound):
    torch.manual_seed(0)
    weights = sqoop.build_model(name).get_parameter(parameter).detach()
    assert float(weights.abs().max()) == pytest.approx(bound, rel=0.01)
    assert float(weights.std()) == pytest.approx(bound / 3**0.5, rel=0.05)


@pytest.mark.parametrize("name", MODELS)
def test_uniform_norm_init_draws_every_scale_and_nothing_else(name):
    def built(**options):
        torch.manual_seed(0)
        return sqoop.build_model(name, **options)

    ones, uniform = built(), built(norm_init="uniform")
    norms = {n: m for n, m in ones.named_modules() if "BatchNorm" in type(m).__name__}
    scales = {f"{n}.weight" for n, layer in norms.items() if layer.affine}
    before, after = ones.state_dict(), uniform.state_dict()
    assert {key for key in before if not torch.equal(before[key], after[key])} == scales
    assert all((before[key] == 1).all() for key in scales)
    assert kstest(torch.cat([after[key] for key in scales]), "uniform").pvalue > 0.001


def test_the_mixture_starts_at_p0_and_normalises_each_layout_apart():
    model, _, images, questions = small("stochastic-find 0.9")
    model(images, questions)
    assert model.p_tree().item() == pytest.approx(0.9)
    assert model.classifier.project[1].num_batches_tracked == 2


def test_kappa_follows_its_formula():
    alpha = torch.tensor([[[0.6, 0.2, 0.2], [0.1, 0.5, 0.4]], [[1, 0, 0], [0.5, 0.5, 0]]])
    assert kappa(alpha).item() == pytest.approx((min(0.6 / 0.8, 0.4 / 0.5) + 0) / 2)


def test_hard_coded_mac_has_kappa_1(tiny_dataset):
    scorer = Scorer(tiny_dataset, tiny_dataset.parts["test"], CPU)
    assert scorer.structure(small("mac hard-coded")[0].float())["kappa"] == 1
    assert scorer.structure(small("mac")[0].float())["kappa"] < 0.9


def test_kappa_of_attention_n2nmn_ignores_module_3(tiny_dataset):
    model = small("attention-find")[0].float()
    model.attention_logits.data = 50 * torch.tensor([[1.0, 0, 0], [1, 0, 0], [0, 0, 1]])
    found = Scorer(tiny_dataset, tiny_dataset.parts["val"], CPU).structure(model)
    assert found["kappa"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_the_cost_estimate_counts_what_torch_counts(name):
    cell = load_factory("paper", {})[0].cell(name, {})
    with torch.device("meta"):
        model = accelerate(instantiate(cell.model, 40, 64), ANYWHERE)
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        batch = cell.training.batch_size
        model(torch.empty(batch, 3, 64, 64), torch.zeros(batch, 3).long()).sum().backward()
    assert step_flops(cell) == pytest.approx(counter.get_total_flops(), rel=0.05)
