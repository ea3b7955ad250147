"""The device a process trains on, and what records say about it."""

import ctypes
import mmap
import os
import platform
import subprocess
from functools import cache

import numpy as np
import torch

from sqoop import __version__
from sqoop.errors import SqoopError
from sqoop.fast.native import calls
from sqoop.home import HOME
from sqoop.host import cache_folder, cpu_info, usable_cores
from sqoop.storage import Json
from sqoop.study.settings import Execution


def uses_gpu(execution: Execution) -> bool:
    if execution.device == "cuda" and not torch.cuda.is_available():
        raise SqoopError("execution.device is cuda, but torch sees no GPU. Use cpu or auto.")
    return execution.device != "cpu" and torch.cuda.is_available()


def has_native_bf16() -> bool:
    """Whether the CPU multiplies bf16 itself: AVX-512 BF16 or AMX on x86, BF16 on Arm."""
    return bool({"avx512_bf16", "amx_bf16", "bf16"} & set(cpu_info().split()))


def prepare_device(execution: Execution, slot: int = 0) -> torch.device:
    """Set up torch for this process. Consecutive slots get different GPUs."""
    # torch's sums differ with its number of threads, and its threads spin. The kernels' do neither.
    torch.set_num_threads(1)
    calls.set_threads(1 if uses_gpu(execution) else execution.threads or usable_cores())
    _share_compiled_code()
    if not uses_gpu(execution):
        _keep_freed_memory()
        return torch.device("cpu")
    device = torch.device("cuda", slot % torch.cuda.device_count())
    torch.cuda.set_device(device)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # fp32 means fp32
    return device


def _share_compiled_code() -> None:
    """torch's default is under /tmp, so each node of a cluster would compile every model anew."""
    if folder := cache_folder(f"torch-{torch.__version__}"):
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder))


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
    return {
        "device": device.type,
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu_name(),
        "threads": calls.threads(),
        "commit": _commit(),
        "versions": {
            "sqoop": __version__,
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "numpy": np.__version__,
        },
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
