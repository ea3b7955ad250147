"""Which kernels each model takes, and that their launches compile for the cards that they suit."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from triton.runtime.jit import KernelInterface

from sqoop.config.loading import load_study
from sqoop.fast import accelerate, gpu, gpu_swaps
from sqoop.fast.usage import watching
from sqoop.models import instantiate
from sqoop.study.catalogue import PAPERS_MODELS
from support import ROOT

# The most shared memory that one program may use, in KB, from NVIDIA's CUDA programming guide.
SHARED_KB = {80: 163, 89: 99, 90: 227, 100: 227, 120: 99}
NMN = "stem modules peaks head"


@pytest.fixture
def kernels_of(card, monkeypatch):
    """The kernels of a cell's step, found on tensors that have shapes and no values."""
    monkeypatch.setattr("sqoop.fast.gpu.calls.is_on_card", lambda tensor: True)
    monkeypatch.setattr(KernelInterface, "__getitem__", lambda *_: lambda *_, **__: None)

    def find(cell, bf16=True, training=True):
        (channels, side), batch, ran = cell.input_shape, cell.training.batch_size, set()
        model = accelerate(instantiate(cell.model, 40, side, channels), gpu_swaps())
        with FakeTensorMode(allow_non_fake_inputs=True), watching(ran):
            inputs = torch.empty(batch, channels, side, side), torch.zeros(batch, 3).long()
            with torch.autocast("cpu", enabled=bf16), torch.set_grad_enabled(training):
                model.train(training)(*inputs)
        return {name.removeprefix("triton.") for name in ran}

    return find


def cell_of(title, study="paper", **overrides):
    return next(row.cell for row in load_study(study, overrides).rows if row.title == title)


def test_every_model_and_variant_of_the_paper_takes_all_the_kernels_that_it_has(kernels_of):
    cells = [row.cell for row in load_study().cell_rows.values() if row.cell.data.rhs == 1]
    assert {cell.model.name for cell in cells} == set(PAPERS_MODELS) and len(cells) == 29
    for cell in cells:
        mac = "stem" if cell.model.options.get("dim", 0) > 128 else "stem cells"
        own = {"conv-lstm": "stem", "relnet": "stem", "film": "stem film peaks head", "mac": mac}
        assert kernels_of(cell) == set(own.get(cell.model.name, NMN).split()), cell.name


@pytest.mark.parametrize(
    ("study", "model", "changes", "kernels"),
    [
        ("paper-text", "relnet", {}, "stem"),
        ("beyond-full", "transformer", {}, "stem"),
        ("beyond-full", "chain-vector", {}, "stem"),
        ("examples/own-model.yaml", "gated-cnn", {}, "stem peaks head"),
        ("demo", "chain-residual", {}, NMN),
        ("priors", "entropy", {}, ""),
        ("mini", "tree-residual", {}, ""),
        ("mini", "mac", {}, ""),
        ("paper", "tree-find", {"batch_size": 37}, "stem modules peaks"),
        ("paper", "tree-find", {"batch_size": 256}, "stem modules peaks"),
        ("paper", "tree-find", {"batch_size": 1024}, ""),
    ],
)
def test_other_models_and_sizes_take_the_kernels_that_suit_them(
    kernels_of, study, model, changes, kernels
):
    cells = load_study(str(ROOT / study) if "/" in study else study).cells.values()
    cell = next(cell for cell in cells if cell.model.name == model)
    cell = replace(cell, training=replace(cell.training, **changes))
    assert kernels_of(cell) == set(kernels.split())


def test_a_model_like_a_built_in_one_takes_all_its_kernels(kernels_of):
    cells = load_study(str(ROOT / "studies/priors.yaml")).cells.values()
    like = next(cell for cell in cells if cell.model.own_class)
    full = cell_of("Attention N2NMN, rhs 1")
    model = replace(like.model, options=dict(like.model.options) | dict(full.model.options))
    assert kernels_of(replace(full, model=model)) == set(NMN.split())


@pytest.mark.parametrize(("capability", "scoring"), [((8, 0), "stem cells"), ((8, 9), "stem")])
def test_in_fp32_they_only_score_and_only_where_they_fit(
    kernels_of, capability, scoring, monkeypatch
):
    monkeypatch.setattr("sqoop.fast.gpu.calls.card", lambda: capability)
    mac = cell_of("MAC, rhs 1")
    assert kernels_of(mac) == {"stem", "cells"} and not kernels_of(mac, bf16=False)
    assert kernels_of(mac, bf16=False, training=False) == set(scoring.split())


@pytest.mark.parametrize(("capability", "suits"), [((7, 5), False), ((8, 0), True)])
def test_cards_from_ampere_on_take_the_kernels(capability, suits, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert gpu.suits_card(torch.device("cuda")) == suits


def assert_launches_fit(capability, titles, packages=None, study="paper"):
    """Returns the version of Triton that compiled them."""
    env = os.environ | {"TRITON_INTERPRET": "0", "SQOOP_TEST_WARM_SERVER": ""}
    env["TRITON_CACHE_DIR"] = f"{env['XDG_CACHE_HOME']}/triton"
    if packages:
        env["PYTHONPATH"] = os.pathsep.join([str(packages), env["PYTHONPATH"]])
    script = Path(__file__).with_name("absent_gpu.py")
    command = [sys.executable, script, str(capability), study, *titles]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    found = json.loads(done.stdout)
    over = {k: n for k, n in found["shared_bytes"].items() if n > 1024 * SHARED_KB[capability]}
    assert len(found["shared_bytes"]) > 15 and not over
    return found["triton"]


def test_the_launches_of_tree_compile_for_a_card_with_little_shared_memory():
    assert_launches_fit(89, ["NMN-Tree (Residual), rhs 1"])


@pytest.mark.slow
@pytest.mark.parametrize("capability", [89, 90, 100])
def test_the_demos_smallest_tiles_compile_too(capability):
    titles = [row.title for row in load_study("demo").rows]
    assert_launches_fit(capability, titles, study="demo")


@pytest.fixture(scope="module")
def oldest_triton(tmp_path_factory):
    """A folder with Triton 3.6, which comes with the oldest torch that sqoop takes."""
    folder = tmp_path_factory.mktemp("triton")
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
    subprocess.run([*install, "triton==3.6.*"], check=True)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("capability", SHARED_KB)
@pytest.mark.parametrize("oldest", [False, True], ids=["pinned", "3.6"])
def test_every_launch_of_the_paper_compiles_for_every_card(capability, oldest, request):
    titles = [row.title for row in load_study().cell_rows.values() if row.cell.data.rhs == 1]
    packages = request.getfixturevalue("oldest_triton") if oldest else None
    assert assert_launches_fit(capability, titles, packages).startswith("3.6") == oldest
