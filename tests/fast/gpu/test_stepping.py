"""A run's step on the kernels: which mode it takes, and what it does when that fails.

The CPU poses as a GPU. It takes no CUDA graph, and its compiler only traces.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch._dynamo.utils import counters
from triton.runtime.jit import KernelInterface

from sqoop.data.generator import generate
from sqoop.fast.gpu import calls, stem
from sqoop.study.settings import Execution
from sqoop.training import step_selection
from sqoop.training.modes import Mode, Stepper
from sqoop.training.step_selection import build_stepper
from support import OBJECTS, PLAIN_PATH, tiny_run

CPU = torch.device("cpu")
SIZES = {"width": 16, "dim": 16, "stem_layers": 2, "stem_pools": [1, 2]}


@pytest.fixture(autouse=True)
def tracing_only(card, monkeypatch):
    real = torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda f, options, **given: real(f, backend="eager", **given)
    )
    monkeypatch.setattr(calls, "TRAINING_TYPES", (torch.float32,))
    torch.compiler.reset()
    counters.clear()


@pytest.fixture
def as_on_an_h100(monkeypatch):
    monkeypatch.setattr(step_selection.gpu, "suits_card", lambda device: True)
    modes = step_selection.fast_modes(torch.device("cuda"), Execution(precision="fp32"))
    ungraphed = list(dict.fromkeys(replace(mode, graphed=False) for mode in modes))
    monkeypatch.setattr(step_selection, "fast_modes", lambda *_: ungraphed)


def small_run(name):
    return tiny_run(name, every_model=SIZES)


@pytest.mark.parametrize(
    ("name", "mode", "kernels"),
    [
        ("stochastic-find", "triton", "modules peaks head"),
        ("film", "triton+compiled", "film peaks head"),
        ("mac", "triton+compiled", "cells"),
    ],
)
def test_only_what_lies_between_the_kernels_is_compiled(
    name, mode, kernels, tiny_dataset, monkeypatch
):
    launch = KernelInterface.__getitem__

    def only_draw(kernel, grid):
        return launch(kernel, grid) if kernel.fn.__name__ == "_draw" else lambda *_, **__: None

    monkeypatch.setattr(KernelInterface, "__getitem__", only_draw)
    plain = build_stepper(small_run(name), tiny_dataset, CPU, PLAIN_PATH)
    scenes = plain.rows, plain.atlas, plain.image_size, plain.settings
    stepper = Stepper(plain.model, *scenes, Mode(compiled=True, lean=True, triton=True))
    stepper.kernels.clear()
    stepper.queue(np.zeros((2, 16), int))
    stepper()
    graphs = counters["stats"]["unique_graphs"]
    stepper()
    assert stepper.mode.name == mode
    assert stepper.kernels == {f"triton.{each}" for each in f"drawing stem {kernels}".split()}
    assert counters["stats"]["unique_graphs"] == graphs and bool(graphs) == ("compiled" in mode)


def test_a_model_that_no_kernel_suits_is_compiled_whole(tiny_dataset, as_on_an_h100):
    run = tiny_run("tree-find", **OBJECTS | {"data": {"objects": 5}})
    stepper = build_stepper(run, generate(run.cell.data), CPU, Execution())
    assert (stepper.mode.name, stepper.kernels) == ("lean+compiled", set())


def test_a_run_whose_kernels_fail_goes_on_in_torch(
    tiny_dataset, as_on_an_h100, monkeypatch, caplog
):
    def no_compiler(*_):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(stem, "list_rows", no_compiler)
    stepper = build_stepper(small_run("tree-find"), tiny_dataset, CPU, Execution())
    assert (stepper.mode.name, stepper.kernels) == ("lean+compiled", set())
    assert "Failed to find C compiler" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tree-residual", "film", "mac"])
def test_a_step_on_the_kernels_passes_the_check_before_a_run(name, tiny_dataset, as_on_an_h100):
    assert build_stepper(small_run(name), tiny_dataset, CPU, Execution()).mode.triton
