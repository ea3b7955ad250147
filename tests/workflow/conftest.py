import contextlib
import os
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from sqoop.config.loading import load_study
from sqoop.store.folders import Store
from support import SNAKEMAKE, outcome, wait_for, work, write_study


class GatedStudy:
    """One run of the gated model in the working folder, and its result when undisturbed."""

    def __init__(self, background, undisturbed, **sections):
        self.background = background
        model = {"class": "gated:Gated", "folder": str(Path(__file__).parent), "fragile": False}
        training = {"steps": 400, "validate_every": 100}
        self.file = write_study(
            cells=[{"model": "own"}], models={"gated": model}, training=training, **sections
        )
        self.run = next(iter(load_study(self.file).runs.values()))
        self.folder = Store().run(self.run)
        study, kept = str(Path(self.file).resolve()), undisturbed / self.run.cell.name
        if not kept.exists():
            kept.mkdir()
            with contextlib.chdir(kept):
                work(study, "--set", "seeds=1", "--set", "outputs.bad=null")
        self.expected = outcome(kept / self.folder.path)
        Path("undisturbed").symlink_to(kept)
        self.processes = []

    def start(self, *words):
        """Start Snakemake in the background, with training held."""
        Path("hold").touch()
        self.processes.append(self.background(*words, "--config", f"study={self.file}"))
        return self.processes[-1]

    def held(self, other_than=()):
        """The id of the training process, once it is well under way."""

        def pid():
            assert any(p.poll() is None for p in self.processes), Path("snakemake.out").read_text()
            found = int(Path("held").read_text()) if Path("held").exists() else None
            return None if found in other_than else found

        return wait_for(pid)

    def release(self):
        Path("hold").unlink()

    def finish(self, process):
        assert process.wait(600) == 0, Path("snakemake.out").read_text()
        assert outcome(self.folder.path) == self.expected


@pytest.fixture
def background(here):
    """Start Snakemake as a terminal would, with its output in `snakemake.out`."""
    processes = []

    def start(*words):
        with Path("snakemake.out").open("a") as out:
            process = subprocess.Popen(
                [*SNAKEMAKE, *map(str, words)],
                stdout=out,
                stderr=out,
                start_new_session=True,
                preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
            )
        processes.append(process)
        return process

    yield start
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """Where the gated run is trained once, for all the tests that disturb it."""
    return tmp_path_factory.mktemp("undisturbed")


@pytest.fixture
def gated(background, undisturbed):
    return partial(GatedStudy, background, undisturbed)


@pytest.fixture
def intercept(here, monkeypatch):
    """Run a line of shell before a tool, or in place of one that is not installed."""

    def add(tool, line):
        real, fake = shutil.which(tool), here / "intercepted" / tool
        fake.parent.mkdir(exist_ok=True)
        fake.write_text(f'#!/bin/sh\n{line}\nexec "{real}" "$@"\n')
        fake.chmod(0o755)
        monkeypatch.setenv("PATH", f"{fake.parent}:{os.environ['PATH']}")

    return add


@pytest.fixture
def container(intercept):
    """Snakemake's options for a stand-in container, whose only programs are Python's.

    The latest call is kept in `container-call`.
    """
    Path("sqoop.sif").touch()
    script = f"""
        if [ "$1" = --version ]; then echo apptainer version 1.4.5; exit; fi
        echo "APPTAINER_BIND=$APPTAINER_BIND SINGULARITY_BIND=$SINGULARITY_BIND $*" >container-call
        shift $(($# - 1))
        PATH={Path(sys.executable).parent} exec {shutil.which("bash")} -c "$1"
    """
    intercept("apptainer", script)
    return ["--sdm", "apptainer"]
