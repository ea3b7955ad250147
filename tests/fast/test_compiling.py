"""The kernels are compiled once for each source and CPU, and a run can do without them."""

import errno
import os
import subprocess
import sys
from ctypes import CDLL
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from sqoop.fast.native import calls, compiler
from sqoop.study.settings import Execution
from sqoop.training.step_selection import build_stepper
from support import PLAIN_PATH, SPARSE, tiny_run


@pytest.fixture
def answer(here, monkeypatch):
    """Loads a library of one small source from an empty cache, and gives what it returns."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(here / "cache"))
    monkeypatch.setattr(compiler, "SOURCES", here)
    Path("value.h").write_text("#define VALUE 1\n")
    Path("a.c").write_text('#include "value.h"\nint answer(void) { return VALUE; }\n')
    return lambda: compiler.load_library("float").answer()


def test_each_source_and_cpu_has_its_own_build(answer, here, monkeypatch):
    def builds(cpu):
        monkeypatch.setattr(compiler, "cpu_info", lambda: cpu)
        return answer(), len(list(here.glob("cache/sqoop/kernels/*")))

    assert builds("flags : avx2\ncpu MHz : 2000") == (1, 1)
    assert builds("flags : avx2\ncpu MHz : 3000") == (1, 1)
    assert builds("flags : avx2 avx512f") == (1, 2)
    Path("value.h").write_text("#define VALUE 2\n")
    assert builds("flags : avx2") == (2, 3)
    monkeypatch.setenv("PATH", "")  # A node with no compiler uses what a node like it has built.
    assert builds("flags : avx2") == (2, 3)


def test_a_home_that_cannot_be_written_to_is_no_obstacle(answer):
    Path("cache").write_text("a file, where the folder should be")
    assert answer() == 1


@pytest.mark.parametrize("size", [0, 4000])
def test_a_damaged_build_is_compiled_again_and_never_replaced(size, answer, here, monkeypatch):
    monkeypatch.setattr(compiler.ctypes, "CDLL", str)  # Cutting a loaded library would crash us.
    damaged = Path(compiler.load_library("float"))
    os.truncate(damaged, size)
    sound = compiler.load_library("float")
    assert damaged.stat().st_size == size and CDLL(sound).answer() == 1
    monkeypatch.setenv("PATH", "")
    assert compiler.load_library("float") == sound


def test_a_full_cache_is_no_obstacle(answer, here, monkeypatch):
    def no_room(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", no_room)
    assert answer() == 1 and not list(here.glob("cache/sqoop/kernels/*"))


@pytest.mark.parametrize("command", ["no-such-compiler", "cc --no-such-option"])
def test_with_no_compiler_a_run_says_so_once_and_goes_on_in_torch(
    command, sparse_dataset, monkeypatch, caplog
):
    monkeypatch.setenv("CC", command)
    monkeypatch.setattr(calls, "library", cache(calls.library.__wrapped__))
    run, cpu = tiny_run(**SPARSE), torch.device("cpu")
    lean, plain = (build_stepper(run, sparse_dataset, cpu, e) for e in (Execution(), PLAIN_PATH))
    for stepper in (lean, plain):
        stepper.queue(np.arange(16)[None])
        stepper()
    assert lean.mode.name == "lean" and not lean.kernels
    torch.testing.assert_close(lean.loss_sum, plain.loss_sum)
    (line,) = caplog.text.splitlines()
    assert "no-such" in line and "Install a C compiler" in line


def test_the_kernels_stay_inside_their_arrays():
    """The tests of random shapes again, under AddressSanitizer."""
    libraries = [
        subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    if not all(map(os.path.isabs, libraries)):
        pytest.skip("the C compiler has no AddressSanitizer")
    env = os.environ | {
        "CC": "cc -fsanitize=address",
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    tests = Path(__file__).with_name("test_kernels.py")
    command = [sys.executable, "-m", "pytest", "-x", "-s", "-p", "no:cacheprovider", tests]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[:3000]
