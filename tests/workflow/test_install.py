"""An installed sqoop runs a study in an empty folder, with no checkout in reach."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sqoop import __version__
from support import ROOT, read_csv, stretches

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def wheel(here):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT)
    return next(here.glob("dist/*.whl"))


def repository(here):
    """What a commit of this working tree would hold."""
    git = [
        "git",
        "--git-dir",
        here / "dist/repo",
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.org",
    ]
    run("git", "init", "--bare", here / "dist/repo")
    run(*git, "--work-tree", ROOT, "add", ".", cwd=ROOT)
    run(*git, "--work-tree", ROOT, "commit", "-m", "All", cwd=ROOT)
    return f"git+file://{here}/dist/repo"


@pytest.mark.parametrize("source", [wheel, repository])
def test_an_install_runs_in_an_empty_folder(source, here):
    alone = ["--no-deps", "--no-index", "--no-build-isolation"]  # the dependencies are the tests'
    run(sys.executable, "-m", "pip", "install", *alone, "--target", "site", source(here))
    shutil.rmtree("dist")
    folder = here / "it's a $folder"
    folder.mkdir()
    paths = {"PYTHONPATH": str(here / "site"), "XDG_CACHE_HOME": str(here / "cache")}
    options = {"cwd": folder, "env": os.environ | paths}
    # The smoke test's own batches and layers are too small to be trained on the kernels.
    larger = "{extends: smoke, training: {batch_size: 32}, every_model: {width: 16}}"
    (folder / "mine.yaml").write_text(larger)
    output = run(here / "site/bin/sqoop", "run", "--study", "mine.yaml", "--", "quick", **options)
    assert f"{here}/site/sqoop/_workflow/Snakefile" in output
    assert len(read_csv(folder / "results/mine/runs.csv")) == 1
    assert "Error by question" in (folder / "results/mine/index.html").read_text()
    shipped = here / "site/sqoop/_workflow/results/published"
    assert len(list(shipped.rglob("*.json"))) == len(list(ROOT.glob("results/published/**/*.json")))
    assert not list(shipped.rglob("*.safetensors"))
    kernels = (
        {path.name for path in (top / "sqoop/fast/native").glob("*.[ch]")}
        for top in (here / "site", ROOT / "workflow_src")
    )
    assert next(kernels) == next(kernels) != set()
    assert list(here.glob("cache/sqoop/kernels/*.so")), "the run did not build its kernels"
    (trained,) = folder.glob("results/runs/*/seed0")
    assert [segment["path"] for segment in stretches(trained)] == ["lean"]


def pinned(requirements, folder):
    """Install what pip would change here to meet `requirements`. Returns how to run with that."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary", ":all:"]
    report = folder.with_suffix(".json")
    run(*pip, "--dry-run", "--report", report, *requirements, timeout=300)
    found = [entry["metadata"] for entry in json.loads(report.read_text())["install"]]
    if changes := [f"{package['name']}=={package['version']}" for package in found]:
        run(*pip, "--no-deps", "--no-compile", "--target", folder, *changes)
    return os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT / 'workflow_src'}"}


# torch stays as it is installed, since another one takes gigabytes.
BOUNDS = [line for line in PROJECT["dependencies"] if not line.startswith("torch")]


@pytest.mark.slow
@pytest.mark.parametrize("newest", [(), ("numpy", "pandas", "scipy")], ids=["all", "mixed"])
def test_the_lower_bounds_hold(newest, here):
    """All at their bounds, and then on the newest of the packages that the others are built on."""
    wanted = [line if line.startswith(newest) else line.replace(">=", "==") for line in BOUNDS]
    env = pinned(wanted, here / "site")
    tests = ["data/test_released.py", "test_formats.py", "analysis/test_inference.py"]
    tests += ["analysis/test_summary.py::test_every_kind_of_output_builds_with_any_cells_or_none"]
    if not newest:
        tests += ["workflow/test_state.py", "workflow/test_module.py", "study/test_syntax.py"]
        tests += ["analysis/test_first_screen.py::test_the_paper_reports_with_nothing_trained"]
    paths = [ROOT / "tests" / name for name in tests]
    run(sys.executable, "-m", "pytest", "-n0", "-x", "--basetemp", here / "tmp", *paths, env=env)
    shutil.rmtree("site", ignore_errors=True)


def test_every_import_is_a_declared_dependency():
    nodes = [
        n for p in ROOT.glob("workflow_src/**/*.py") for n in ast.walk(ast.parse(p.read_text()))
    ]
    modules = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    modules += [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
    foreign = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"sqoop"}
    owners = packages_distributions()
    declared = {re.match(r"[\w-]+", line)[0] for line in PROJECT["dependencies"]}
    declared.add("triton")  # A GPU's build of torch brings it, and nothing else imports it.
    assert {canonicalize_name(owners[name][0]) for name in foreign} <= declared


def test_the_citation_names_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert citation["version"] == PROJECT["version"] == __version__


def test_the_constraints_pin_all_that_the_project_needs_by_name_and_version():
    lines = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    assert all(re.fullmatch(r"[\w.-]+==\d[\w.]*", line) for line in lines)
    pins = {canonicalize_name(name): pin for name, pin in (line.split("==") for line in lines)}
    extras = [line for extra in PROJECT["optional-dependencies"].values() for line in extra]
    for needed in map(Requirement, [*PROJECT["dependencies"], *extras]):
        assert pins[canonicalize_name(needed.name)] in needed.specifier, needed
