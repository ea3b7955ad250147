"""What small runs cost on this CPU, from a few real steps of each.

Arithmetic would mislead: at this size a step's time depends as much on Python and the caches.
"""

import statistics
import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from sqoop.data.generator import generate
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import RELATIONS, Execution

_STEPS = 4  # the first is not counted
_FORWARD = 0.35  # scoring a batch, over training on it
_JOBS = 2  # train and evaluate, each of which starts Python and torch


def run_seconds_here(cells: Iterable[Cell]) -> dict[str, float]:
    """By cell name: a whole run on one core, with start-up, validation and scoring."""
    start = time.process_time()
    import torch._dynamo  # noqa: F401 (as every optimiser does)

    start_up, found = time.process_time() - start, {}
    steps: dict[str, float] = {}
    for cell in {cell.name: cell for cell in cells}.values():
        model, training, data = cell.model, cell.training, cell.data
        options = {key: value for key, value in model.options.items() if key != "p0"}
        shape = repr([model.name, options, training.batch_size, cell.input_shape])
        if shape not in steps:
            steps[shape] = _step_seconds(cell)
        validations = -(-training.steps // training.validate_every)
        untrained = data.symbols - 1 - data.rhs or data.rhs
        test = data.symbols * untrained * len(RELATIONS) * data.test_per_question
        scored = validations * (2 * data.val_examples + training.train_probe) + 3 * test
        batches = training.steps + _FORWARD * scored / training.batch_size
        found[cell.name] = _JOBS * start_up + batches * steps[shape]
    return found


def _step_seconds(cell: Cell) -> float:
    from sqoop.training.machine import prepare_device
    from sqoop.training.step_selection import build_stepper

    size, execution = cell.training.batch_size, Execution(device="cpu", threads=1)
    data = replace(cell.data, rhs=1, held_out="all", test_per_question=1, val_examples=2)
    dataset = generate(replace(data, train_examples=max(size, 8 * data.symbols)))
    stepper = build_stepper(Run(cell, 0), dataset, prepare_device(execution), execution, False)
    stepper.queue(np.random.default_rng(0).integers(len(stepper.rows), size=(_STEPS, size)))
    times = []
    for _ in range(_STEPS):
        start = time.process_time()
        stepper()
        times.append(time.process_time() - start)
    return statistics.median(times[1:])
