"""The number of threads never changes a result, and a thread with no work sleeps."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch
from torch import nn

from sqoop.config.loading import load_study
from sqoop.data.generator import generate
from sqoop.fast import accelerate
from sqoop.fast.native import calls
from sqoop.study.settings import DataSettings, Execution
from sqoop.training.machine import prepare_device
from sqoop.training.step_selection import build_stepper
from support import wait_for


@pytest.mark.parametrize("name", ["tree-residual", "stochastic-find", "film", "mac"])
def test_steps_of_a_full_size_model_are_equal_bit_for_bit_on_any_number_of_threads(name):
    study = load_study(overrides={"training": {"batch_size": 20}, "models": {"mac": {"cells": 2}}})
    run = next(run for run in study.runs.values() if run.cell.model.name == name)
    dataset = generate(DataSettings(train_examples=288, test_per_question=1, val_examples=2))

    def state(threads):
        execution = Execution(threads=threads)
        stepper = build_stepper(run, dataset, prepare_device(execution), execution, check=False)
        stepper.queue(np.arange(40).reshape(2, 20))
        stepper(), stepper()
        assert calls.threads() == threads
        return stepper.state()

    alone = state(1)
    for threads in (2, 7):
        torch.testing.assert_close(state(threads), alone, rtol=0, atol=0)


@pytest.fixture
def convolve(monkeypatch):
    monkeypatch.setattr(calls, "_threads", 4)
    layer, x = accelerate(nn.Conv2d(16, 16, 3, padding=1)), torch.randn(64, 16, 16, 16)
    return lambda *_: layer(x).detach().numpy()


def test_the_pools_threads_sleep_between_kernels(convolve):
    def threads():
        return {thread.id for thread in psutil.Process().threads()}

    before = threads()
    calls.set_threads(len(before) + 3)
    convolve()
    pool = [psutil.Process(id) for id in threads() - before]
    assert len(pool) >= 3
    wait_for(lambda: {thread.status() for thread in pool} == {psutil.STATUS_SLEEPING}, 30)


def test_several_python_threads_can_call_kernels_at_once(convolve):
    expected = convolve()
    with ThreadPoolExecutor(3) as pool:
        assert all((found == expected).all() for found in pool.map(convolve, range(30)))


def test_a_forked_process_can_call_kernels(convolve):
    expected, context = convolve(), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(convolve()))
    child.start()
    assert (results.get(timeout=60) == expected).all()
    child.join()
