"""The device a process trains on, and what records say about it."""

import ctypes
import os
import platform
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import torch

from sqoop import __version__
from sqoop.errors import SqoopError
from sqoop.home import HOME
from sqoop.storage import Json
from sqoop.study.settings import Execution


def uses_gpu(execution: Execution) -> bool:
    if execution.device == "cuda" and not torch.cuda.is_available():
        raise SqoopError("execution.device is cuda, but torch sees no GPU. Use cpu or auto.")
    return execution.device != "cpu" and torch.cuda.is_available()


def has_native_bf16() -> bool:
    """Whether the CPU multiplies bf16 itself: AVX-512 BF16 or AMX on x86, BF16 on Arm."""
    return bool({"avx512_bf16", "amx_bf16", "bf16"} & set(_cpu_info().split()))


def prepare_device(execution: Execution, slot: int = 0) -> torch.device:
    """Set up torch for this process. Consecutive slots get different GPUs."""
    torch.set_num_threads(execution.threads)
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
    with suppress(OSError, RuntimeError):  # no home, or a read-only one
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(home, "sqoop", f"torch-{torch.__version__}")
        if "TORCHINDUCTOR_CACHE_DIR" not in os.environ:
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and every step then faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, -1)


def describe(device: torch.device) -> Json:
    return {
        "device": device.type,
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu_name(),
        "threads": torch.get_num_threads(),
        "commit": _commit(),
        "versions": {
            "sqoop": __version__,
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "numpy": np.__version__,
        },
    }


def _cpu_info() -> str:
    info = Path("/proc/cpuinfo")
    return info.read_text() if info.exists() else ""


def cpu_name() -> str:
    lines = _cpu_info().splitlines()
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
