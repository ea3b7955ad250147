"""The computer that this process runs on: its CPU, its cores, its GPUs and the user's cache."""

import ctypes
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

OLDER_GPU_ADVICE = (
    "The default build of torch is for CUDA 13, which needs driver 580 and compute capability 7.5. "
    "For an older driver or card, run `pip install --force-reinstall torch==2.13.0 "
    "--index-url https://download.pytorch.org/whl/cu126`."
)


def cpu_info() -> str:
    info = Path("/proc/cpuinfo")
    return info.read_text() if info.exists() else ""


def usable_cores() -> int:
    """The cores that this process may run on, which Slurm or `taskset` may have narrowed."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def unbind_cores() -> None:
    """Keep OpenMP from confining this process, and those that it starts, to a single core.

    Where a site asks for bound threads, importing torch binds the main thread to the first core.
    Runs side by side would all share that core, and so would the threads of the C kernels.
    """
    names = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
    removed = [os.environ.pop(name) for name in names if name in os.environ]
    if not removed or sys.platform != "linux":
        return
    # If the program has imported torch already, OpenMP's places hold the cores that it had before.
    openmp = ctypes.CDLL(None)
    for place in range(openmp.omp_get_num_places() if hasattr(openmp, "omp_get_num_places") else 0):
        cores = (ctypes.c_int * openmp.omp_get_place_num_procs(place))()
        openmp.omp_get_place_proc_ids(place, cores)
        os.sched_setaffinity(0, {*os.sched_getaffinity(0), *cores})


def visible_gpus() -> list[str]:
    """A name for CUDA_VISIBLE_DEVICES of each card or MIG slice that this process may use.

    The driver is asked, since importing torch would add seconds to every invocation.
    """
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return []
    present = []
    for index, card in enumerate(re.split(r"^GPU ", listing.stdout, flags=re.MULTILINE)[1:]):
        slices, whole = (re.findall(rf"UUID: ({kind}-[^)]+)", card) for kind in ("MIG", "GPU"))
        present += slices or whole or [str(index)]
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    names = [name.strip() for name in allowed.split(",")]
    return [name for name in names if name not in ("", "-1")][: len(present)]


def take_mig_slice(slot: int) -> None:
    """Give this process the GPU of its slot. It must be called before torch looks for GPUs.

    CUDA lets a process use only one MIG slice, so without this every job would take the first.
    """
    gpus = visible_gpus()
    if any(name.startswith("MIG-") for name in gpus):
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]


def cache_folder(name: str) -> Path | None:
    """A folder in the user's cache. None if there is no home, or only a read-only one."""
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sqoop", name)
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return None
