import contextlib
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from selenium import webdriver

from invented import invent_study
from sqoop.config.loading import load_study
from sqoop.store import folders
from sqoop.store.folders import Store
from support import snakemake, write_study


@pytest.fixture(scope="session")
def study():
    return load_study()


@pytest.fixture(scope="session")
def reported(tmp_path_factory, worker_id):
    """Makes a folder with `report.html`, and the page away from its own files as `alone.html`.

    Each is made once for all the workers. `prepare` runs in the folder, and returns the study.
    """

    def make(name, prepare):
        base = tmp_path_factory.getbasetemp()
        folder = (base if worker_id == "master" else base.parent) / name
        folder.mkdir(exist_ok=True)
        with FileLock(folder / "lock"), contextlib.chdir(folder):
            if not Path("alone.html").exists():
                study = prepare()
                output = snakemake(
                    "--report", "report.html", "--config", f"study={study.reference}"
                )
                Path("report.log").write_text(output)
                shutil.copy(f"results/{study.name}/index.html", "alone.html")
        return folder

    return make


@pytest.fixture(scope="session")
def grid(reported, study):
    """The paper's study with a made-up record of every run."""
    return reported("grid", lambda: invent_study(study, Store()) or study)


@pytest.fixture(scope="session")
def default(reported, study):
    """What a newcomer gets: the paper's study with the published records alone."""
    return reported("default", lambda: study)


@pytest.fixture(scope="session")
def empty(reported):
    """A small study with no record at all."""
    outputs = {"main": {"kind": "error-by-split", "cells": [{"model": "film"}]}}
    questions = {"q": {"tests": [{"cell": "main", "below": 1}]}}
    return reported("empty", lambda: load_study(write_study(outputs=outputs, questions=questions)))


@pytest.fixture
def unpublished(tmp_path, monkeypatch):
    """An empty `results/`, out of reach of the records that the project ships."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(folders, "HOME", tmp_path)
    return Store()


@pytest.fixture(scope="session")
def browser():
    """Chromium with no network: no name resolves, and its connection is switched off."""
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    quiet = "disable-gpu disable-background-networking disable-component-update disable-sync"
    quiet += " disable-ipc-flooding-protection"  # which would stop a test that clicks every link
    quiet += " no-sandbox" if os.geteuid() == 0 else ""
    offline = "host-resolver-rules=MAP * ~NOTFOUND"
    for flag in [
        "headless",
        offline,
        *quiet.split(),
    ]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        chrome.set_network_conditions(offline=True, latency=0, throughput=0)
        yield chrome
