import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sqoop.data.drawing import draw
from sqoop.training.batches import BatchOrder
from sqoop.training.step_selection import build_stepper
from support import PLAIN_PATH, tiny_run

CPU = torch.device("cpu")


@given(st.integers(5, 60), st.integers(2, 70), st.integers(0, 9), st.integers(0, 40))
def test_batches_are_whole_shuffled_epochs_wherever_one_starts(examples, size, seed, start):
    stream = BatchOrder(examples, size, seed).batches(0, examples)
    epochs = stream.reshape(size, examples)
    assert (np.sort(epochs) == np.arange(examples)).all()
    start %= examples
    assert np.array_equal(BatchOrder(examples, size, seed).batches(start, 1)[0], stream[start])


@pytest.mark.parametrize(("schedule", "warmup"), [("cosine", 0), ("cosine", 4), ("constant", 4)])
def test_rates_follow_torchs_own_schedulers_across_a_resume(schedule, warmup, tiny_dataset):
    training = {"schedule": schedule, "warmup_steps": warmup, "steps": 12, "structure_lr": 0.02}
    run = tiny_run("attention-find", training=training)
    stock = torch.optim.SGD([torch.zeros(1)], lr=1)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(stock, 12 - warmup)
    saved = None
    for t in range(12):
        stepper = build_stepper(run, tiny_dataset, CPU, PLAIN_PATH)
        stepper.restore(saved or stepper.state())
        stepper.queue(np.arange(16)[None])
        stepper()
        saved = stepper.snapshot()
        share = (t + 1) / warmup if t < warmup else decay.get_last_lr()[0]
        rates = [float(group["lr"]) for group in stepper.optimizers[0].param_groups]
        assert rates == pytest.approx([1e-3 * share, 0.02 * share], rel=1e-4)
        if schedule == "cosine" and t >= warmup:
            stock.step()
            decay.step()


def test_order_differs_by_seed_and_by_epoch():
    epochs = np.vstack([BatchOrder(50, 50, seed).batches(0, 2) for seed in (0, 1)])
    assert len({tuple(epoch) for epoch in epochs}) == 4


@pytest.mark.parametrize("optimizer", ["adam", "adamw"])
@pytest.mark.parametrize("name", ["stochastic-residual", "attention-find"])
def test_steps_are_clipped_adam_with_its_kind_of_decay(name, optimizer, tiny_dataset):
    settings = {
        "optimizer": optimizer,
        "lr": 1e-3,
        "structure_lr": 0.02,
        "weight_decay": 0.1,
        "clip_norm": 0.3,
        "eps": 1e-4,
    }
    stepper = build_stepper(tiny_run(name, training=settings), tiny_dataset, CPU, PLAIN_PATH)
    model, batches = copy.deepcopy(stepper.model), np.arange(48).reshape(3, 16)
    moments = {key: (0, 0) for key, _ in model.named_parameters()}
    stepper.queue(batches)
    for t, batch in enumerate(batches, start=1):
        stepper()
        images, questions, answers = draw(stepper.rows[batch], stepper.atlas, 32)
        loss = -model(images, questions).log_softmax(1)[range(16), answers].mean()
        gradients = torch.autograd.grad(loss, list(model.parameters()))
        scale = 0.3 / sum(g.square().sum() for g in gradients).sqrt()
        assert scale < 1
        for (key, p), g in zip(model.named_parameters(), gradients, strict=True):
            lr, decay = (0.02, 0) if "logit" in key else (1e-3, 0.1)
            g = g * scale + decay * p.data * (optimizer == "adam")
            p.data *= 1 - lr * decay * (optimizer == "adamw")
            m, v = moments[key]
            moments[key] = m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            p.data -= lr * m / (1 - 0.9**t) / ((v / (1 - 0.999**t)).sqrt() + 1e-4)
    torch.testing.assert_close(stepper.model.state_dict(), model.state_dict(), rtol=1e-3, atol=2e-5)
