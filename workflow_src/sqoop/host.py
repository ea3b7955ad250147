"""The computer that this process runs on: its CPU, its cores and the user's cache."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def cpu_info() -> str:
    info = Path("/proc/cpuinfo")
    return info.read_text() if info.exists() else ""


def usable_cores() -> int:
    """The cores that this process may run on, which Slurm or `taskset` may have narrowed."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def cache_folder(name: str) -> Path | None:
    """A folder in the user's cache. None if there is no home, or only a read-only one."""
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sqoop", name)
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return None
