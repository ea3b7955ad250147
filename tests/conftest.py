import gc
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from sqoop.data.generator import generate
from sqoop.study.settings import Execution
from sqoop.training import step_selection
from sqoop.training.machine import prepare_device
from support import RELEASED, SPARSE, tiny_study

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")
torch.set_num_threads(1)
# Triton reads this as it is imported. With no GPU, its interpreter then runs the kernels in NumPy.
os.environ["TRITON_INTERPRET"] = "0" if torch.cuda.is_available() else "1"
# A borrowed GPU machine has neither, and must still collect the tests marked `gpu`.
_NEEDS = {"selenium": "analysis", "snakemake": "workflow"}
collect_ignore = [folder for package, folder in _NEEDS.items() if not find_spec(package)]
os.environ["XDG_CACHE_HOME"] = str(Path(tempfile.gettempdir(), f"sqoop-tests-{os.getuid()}"))


def pytest_configure(config):
    """Start the server in `warm_start/`, one for all the workers."""
    if hasattr(config, "workerinput") or "SQOOP_TEST_WARM_SERVER" in os.environ or collect_ignore:
        return
    stack, home = ExitStack(), Path(__file__).with_name("warm_start")
    config.add_cleanup(stack.close)
    address = f"{stack.enter_context(tempfile.TemporaryDirectory(prefix='warm'))}/socket"
    command, pipe = [sys.executable, "-P", home / "server.py", address], subprocess.PIPE
    stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe)).stdout.readline()
    paths = filter(None, [str(home), os.environ.get("PYTHONPATH")])
    os.environ.update(SQOOP_TEST_WARM_SERVER=address, PYTHONPATH=os.pathsep.join(paths))


@pytest.fixture
def cold_start(monkeypatch):
    """Every process of this test starts as it does for a user, and not from the server."""
    monkeypatch.setenv("SQOOP_TEST_WARM_SERVER", "")


@pytest.fixture(autouse=True)
def no_gpu(request, monkeypatch):
    """Tests expect a CPU's exact arithmetic, whatever the machine has."""
    if "gpu" not in request.keywords:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture(autouse=True)
def lazy_collector():
    gc.set_threshold(100_000)  # as in a job


@pytest.fixture(autouse=True)
def no_failed_modes(monkeypatch):
    monkeypatch.setattr(step_selection, "_latest", step_selection.Attempts())


@pytest.fixture
def card(monkeypatch):
    """The device of the Triton kernels: a GPU, or else the CPU, posing as an H100."""
    if torch.cuda.is_available():
        return prepare_device(Execution())
    monkeypatch.setattr("sqoop.fast.gpu.calls.is_on_card", lambda tensor: True)
    monkeypatch.setattr("sqoop.fast.gpu.calls.card", lambda: (9, 0))
    return torch.device("cpu")


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return Path(tmp_path)


@pytest.fixture(scope="session")
def tiny_dataset():
    return generate(next(iter(tiny_study().datasets.values())))


@pytest.fixture(scope="session")
def sparse_dataset():
    return generate(next(iter(tiny_study(**SPARSE).datasets.values())))


@pytest.fixture(scope="session")
def released():
    if not RELEASED.is_dir():
        pytest.skip(f"the authors' files are not at {RELEASED}; set SQOOP_RELEASED")
    return RELEASED


def pytest_addoption(parser):
    text = "store outputs for revisions that have none yet; stored ones are never replaced"
    parser.addoption("--store-outputs", action="store_true", help=text)


@pytest.fixture
def stored(request):
    """What `name` gave when its revision was first stored."""

    def lookup(name, revision, value):
        path, key = Path(__file__).with_name("stored_outputs.json"), f"{name} revision {revision}"
        outputs = json.loads(path.read_text())
        if key not in outputs:
            assert request.config.getoption("--store-outputs"), "run ./test -n0 --store-outputs"
            outputs[key] = value
            lines = (f" {json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(outputs.items()))
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        return outputs[key]

    return lookup


def pytest_collection_modifyitems(items):
    """The Slurm tests mostly wait. Started first, they overlap with the rest."""
    items.sort(key=lambda item: item.path.name != "test_slurm.py")
