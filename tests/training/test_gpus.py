"""What a run does about the kind of GPU that it gets, against stand-ins for the driver."""

import os
import tempfile

import pytest
import torch

from sqoop import build_model, host
from sqoop.errors import SqoopError
from sqoop.fast import ANYWHERE, accelerate
from sqoop.study.settings import Execution
from sqoop.training import machine, modes, step_selection

TWO_SLICES_AND_A_CARD = """GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-aa)
  MIG 3g.20gb     Device  0: (UUID: MIG-first)
  MIG 3g.20gb     Device  1: (UUID: MIG-second)
GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-bb)
"""


@pytest.fixture
def card(monkeypatch):
    """Makes torch see one card of a compute capability. Its own test for bf16 is left in place."""

    def insert(major):
        properties = type("Properties", (), {"major": major, "minor": 0})
        answers = {"is_available": True, "device_count": 1, "current_device": 0, "set_device": None}
        answers |= {"get_device_properties": properties, "get_device_name": "Tesla V100"}
        for name, answer in (answers | {"_check_bf16_tensor_supported": True}).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    return insert


@pytest.mark.parametrize(("major", "bf16"), [(7, False), (8, True)])
def test_bf16_is_chosen_only_where_it_is_not_emulated(card, major, bf16):
    card(major)
    assert {mode.bf16 for mode in step_selection.fast_modes(torch.device("cuda"), Execution())} == {
        bf16
    }


def test_a_card_that_runs_no_kernel_is_refused_with_the_build_to_install(card, monkeypatch):
    def ones(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    card(7)
    monkeypatch.setattr(torch, "ones", ones)
    with pytest.raises(SqoopError, match=r"Tesla V100 \(CUDA error: no kernel image.*cu126"):
        machine.prepare_device(Execution())


def test_code_is_compiled_on_the_nodes_own_disk(card, tmp_path, monkeypatch):
    card(8)
    monkeypatch.setattr(machine, "_require_kernels", lambda device: None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    names = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k not in names})
    machine.prepare_device(Execution())
    assert all(os.environ[name].startswith(str(tmp_path)) for name in names)


def test_mix_order_reductions_are_off(monkeypatch):
    asked, real = {}, torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda f, **given: asked.update(given) or real(f, **given)
    )
    modes.compile_loss()  # torch refuses an option that it does not have
    assert asked["options"]["triton.mix_order_reduction"] is False


@pytest.mark.parametrize(
    ("allowed", "taken"),
    [
        (None, ["MIG-first", "MIG-second", "GPU-bb"]),
        ("MIG-second,MIG-first", ["MIG-second", "MIG-first"]),
        ("1", ["1"]),
    ],
)
def test_each_local_job_gets_a_mig_slice_of_its_own(allowed, taken, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{TWO_SLICES_AND_A_CARD}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for slot, name in enumerate(taken):
        os.environ["CUDA_VISIBLE_DEVICES"] = allowed or ""
        if allowed is None:
            del os.environ["CUDA_VISIBLE_DEVICES"]
        assert len(host.visible_gpus()) == len(taken)
        host.take_mig_slice(slot)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == name


@pytest.mark.parametrize("g", ["relu", "linear"])
@pytest.mark.parametrize("swaps", [{}, ANYWHERE], ids=["plain", "lean"])
def test_relnets_large_logits_are_not_rounded_to_bf16(g, swaps):
    model = accelerate(build_model("relnet", image_size=32, width=8, g=g, g_width=16), swaps)
    last = model.classifier[-1]
    with torch.no_grad():
        last.weight.zero_()
        last.bias.copy_(torch.tensor([5000.0, 5001.0]))
    with modes.Mode(bf16=True).autocast(torch.device("cpu")):
        logits = model(torch.rand(2, 3, 32, 32), torch.tensor([[0, 36, 1]] * 2))
    assert logits.tolist() == [[5000, 5001]] * 2
