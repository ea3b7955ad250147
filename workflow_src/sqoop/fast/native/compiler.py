"""Compile the C kernels for this CPU, and keep the result in the user's cache."""

import ctypes
import hashlib
import os
import platform
import re
import shlex
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from sqoop.host import cache_folder, cpu_info
from sqoop.storage import digest, listed

SOURCES = Path(__file__).parent
FLAGS = "-O3 -std=gnu11 -march=native -ffp-contract=fast -fno-math-errno -fPIC -shared -pthread"
# The lines of /proc/cpuinfo that name a CPU and its instructions, on x86 and on Arm.
_CPU_LINES = r"^(?:model name|flags|Features|CPU implementer|CPU part)\s*:.*"


def load_library(real: str) -> ctypes.CDLL:
    """The kernels for the C type `real`. Raises OSError if they cannot be compiled or loaded."""
    command = [*shlex.split(os.environ.get("CC") or "cc"), *FLAGS.split(), f"-DREAL={real}"]
    folder, name = cache_folder("kernels"), _fingerprint(command)
    with suppress(OSError):
        return ctypes.CDLL(_sound_build(folder, name))
    with tempfile.TemporaryDirectory() as workshop:
        built = Path(workshop, "kernels.so")
        sources = listed(SOURCES, "*.c")
        done = subprocess.run([*command, *sources, "-o", built, "-lm"], capture_output=True)
        if done.returncode:
            raise OSError(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
        with suppress(OSError):  # The cache may be missing or full, or may forbid running code.
            return ctypes.CDLL(_keep(built.read_bytes(), folder, name))
        return ctypes.CDLL(str(built))


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _sound_build(folder: Path | None, name: str) -> str:
    """A cached build whose bytes have the checksum in its name. Loading another could crash."""
    for path in listed(folder, f"{name}-*.so") if folder else []:
        if path.name.startswith(f"{name}-{_checksum(path.read_bytes())}-"):
            return str(path)
    raise FileNotFoundError(name)


def _keep(build: bytes, folder: Path | None, name: str) -> str:
    """The cache's copy of `build`. It never replaces a file, which another node may have mapped."""
    if not folder:
        raise FileNotFoundError(name)
    with suppress(OSError):  # Another job may have finished compiling in the meantime.
        return _sound_build(folder, name)
    path = folder / f"{name}-{_checksum(build)}-{uuid.uuid4().hex[:8]}.so"
    try:
        path.write_bytes(build)
    except OSError:
        path.unlink(missing_ok=True)
        raise
    return str(path)


def _fingerprint(command: list[str]) -> str:
    """Differs between machines that cannot run each other's build, so they can share a cache."""
    cpu = sorted(set(re.findall(_CPU_LINES, cpu_info(), re.MULTILINE)))
    sources = [path.read_text() for path in listed(SOURCES, "*.[ch]")]
    return digest([command, platform.machine(), platform.libc_ver(), cpu, sources])[:16]
