"""Options that sites and users give Snakemake either work, or are refused by name."""

import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from sqoop.config.loading import load_study
from sqoop.errors import SqoopError
from sqoop.pipeline import jobs
from sqoop.pipeline.engine import Engine
from sqoop.store.job_files import CellJob
from sqoop.training import study_checks
from support import ROOT, planned, snakemake, write_study

STUDY = ("--config", "study=tiny.yaml")


def test_a_batch_of_all_runs_is_its_share(here):
    write_study(seeds=6)
    assert planned("all-runs", "--batch", "all-runs=1/3", *STUDY)["train"] == 2


@pytest.mark.parametrize(
    "words", ["--batch all=2/3", "main --batch main=2/3", "--batch all-runs=2/3"]
)
def test_a_batch_that_would_train_everything_is_refused(here, words):
    write_study(seeds=6)
    output = snakemake(*words.split(), "--dry-run", *STUDY, ok=False)
    assert "Use `all-runs --batch all-runs=2/3`" in output and "Traceback" not in output


def test_a_storage_provider_is_refused_by_name(here):
    """Snakemake needs a plugin to get this far, so its settings are made up."""
    workflow = SimpleNamespace(storage_settings=SimpleNamespace(default_storage_provider="s3"))
    with pytest.raises(SqoopError, match=r"storage provider s3.*--default-storage-provider none"):
        Engine(workflow)


def test_a_container_is_given_sqoop_and_the_results_beside_the_sites_binds(
    here, container, monkeypatch, cold_start
):
    """The checkout and the results lie behind symbolic links, and Snakemake lacks TensorBoard."""
    Path("lustre/results").mkdir(parents=True)
    Path("scratch").symlink_to("lustre")
    Path("results").symlink_to(here / "scratch/results")
    Path("checkout").symlink_to(ROOT)
    Path("sitecustomize.py").write_text("import sys; sys.modules['tensorboard'] = None")
    monkeypatch.setenv("PYTHONPATH", f"{here}/checkout/workflow_src:{here}")
    monkeypatch.setenv("SINGULARITY_BIND", "/site")
    write_study(execution={"tensorboard": True})
    words = ["--snakefile", "checkout/Snakefile", "--cores", 1, "--apptainer-args=--nv"]
    snakemake("all-datasets", *words, *container, *STUDY)
    given = Path("container-call").read_text()
    binds = [Path(p) for paths in re.findall(r"--bind (\S+)", given) for p in paths.split(",")]
    script = Path(re.search(r"\S+/run_job.py", given)[0])
    assert any(script.is_relative_to(folder) for folder in binds)
    assert {here / "lustre/results", here / "scratch/results"} <= set(binds)
    assert given.startswith("APPTAINER_BIND= SINGULARITY_BIND=/site ") and " --nv " in given


def test_a_job_names_the_tensorboard_that_its_own_python_lacks(here, monkeypatch, capsys):
    study = load_study(write_study(execution={"tensorboard": True}))
    Path("job.json").write_text(CellJob(*study.cells.values(), study.execution).text())
    monkeypatch.setattr(study_checks, "find_spec", lambda name: None)
    monkeypatch.setattr(sys, "argv", shlex.split("job train 0 --settings job.json --threads 1"))
    assert jobs.main() == 1 and "build sqoop.sif again" in capsys.readouterr().err
