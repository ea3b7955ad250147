"""The device a process trains on, and what records say about it."""

import ctypes
import mmap
import os
import platform
import subprocess
from functools import cache
from importlib import import_module

import numpy as np
import torch

from sqoop import __version__
from sqoop.cost.speeds import TOGETHER
from sqoop.errors import SqoopError
from sqoop.fast import gpu
from sqoop.fast.native import calls
from sqoop.home import HOME
from sqoop.host import OLDER_GPU_ADVICE, cpu_info, usable_cores
from sqoop.storage import Json
from sqoop.study.settings import Execution

GPU_BYTES_A_RUN = 4e9  # an estimate for the paper's sizes: the graphs of a step and of validation


def uses_gpu(execution: Execution) -> bool:
    if execution.device == "cuda" and not torch.cuda.is_available():
        raise SqoopError("execution.device is cuda, but torch sees no GPU. Use cpu or auto.")
    return execution.device != "cpu" and torch.cuda.is_available()


def runs_at_once(execution: Execution) -> int:
    """How many seeds of a cell train side by side: on a GPU, up to five if it has the memory."""
    if not uses_gpu(execution):
        return 1
    memory = torch.cuda.get_device_properties(0).total_memory
    return max(1, min(TOGETHER, int(memory / GPU_BYTES_A_RUN)))


def has_native_bf16(device: torch.device) -> bool:
    """Whether it multiplies bf16 itself: a GPU from Ampere on, AVX-512 BF16, AMX or Arm's BF16."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool({"avx512_bf16", "amx_bf16", "bf16"} & set(cpu_info().split()))


def prepare_device(execution: Execution, slot: int = 0) -> torch.device:
    """Set up torch for this process. Consecutive slots get different GPUs."""
    # torch's sums differ with its number of threads, and its threads spin. The kernels' do neither.
    torch.set_num_threads(1)
    calls.set_threads(1 if uses_gpu(execution) else execution.threads or usable_cores())
    if not uses_gpu(execution):
        _keep_freed_memory()
        return torch.device("cpu")
    device = torch.device("cuda", slot % torch.cuda.device_count())
    torch.cuda.set_device(device)
    _require_kernels(device)
    _compile_on_this_node()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # fp32 means fp32
    return device


def _require_kernels(device: torch.device) -> None:
    """torch lists a card that is too old for its build, and fails only at the first kernel."""
    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0]
        raise SqoopError(
            f"torch {torch.__version__} cannot run on {torch.cuda.get_device_name(device)} "
            f"({cause}). {OLDER_GPU_ADVICE} To use the CPU, set execution.device to cpu."
        ) from error


def _compile_on_this_node() -> None:
    """Triton's cache is in the home folder by default, and is not safe for many jobs over NFS.

    It goes into torch's own cache instead, which is in the node's temporary folder.
    """
    from torch._inductor.runtime.cache_dir_utils import cache_dir

    os.environ.setdefault("TRITON_CACHE_DIR", f"{cache_dir()}/triton")


@cache
def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and every step then faults it in again.

    So all threads get one heap that never shrinks. Its next gigabyte is marked for huge pages,
    which costs nothing until it is used, and then makes addresses quicker to translate.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    trim_threshold, mmap_max, arena_max = -1, -4, -8  # from malloc.h
    libc, size = ctypes.CDLL(None), ctypes.c_size_t(2**30)
    for option, value in ((mmap_max, 0), (trim_threshold, -1), (arena_max, 1)):
        libc.mallopt(option, value)
    libc.valloc.restype = ctypes.c_void_p
    block = ctypes.c_void_p(libc.valloc(size))
    libc.madvise(block, size, mmap.MADV_HUGEPAGE)
    libc.free(block)


def describe(device: torch.device) -> Json:
    versions = {
        "sqoop": __version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
    if gpu.suits_card(device):
        versions["triton"] = import_module("triton").__version__
    return {
        "device": device.type,
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu_name(),
        "threads": calls.threads(),
        "commit": _commit(),
        "versions": versions,
    }


def cpu_name() -> str:
    lines = cpu_info().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()


@cache
def _commit() -> str | None:
    if not (HOME / ".git").exists():  # a copy of a checkout can be told where it came from
        return os.environ.get("SQOOP_COMMIT") or None
    command = ["git", "-C", str(HOME), "describe", "--always", "--dirty", "--abbrev=40"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
