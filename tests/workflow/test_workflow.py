import html
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sqoop.config.loading import load_study
from sqoop.pipeline import engine, wildcards
from sqoop.pipeline.site import local_gpus
from sqoop.store.locks import free_slot
from sqoop.study.runs import Cell, ModelSettings
from sqoop.study.settings import DataSettings, Execution, TrainingSettings
from sqoop.training import machine
from sqoop.training.machine import prepare_device
from support import ROOT, planned, read_csv, snakemake, sqoop, wait_for, write_study


def test_a_dry_run_of_the_paper_lists_480_runs_and_6_datasets(here):
    jobs = planned()
    assert (jobs["train"], jobs["evaluate"], jobs["generate"]) == (480, 480, 6)


def test_a_table_plans_only_its_own_runs(here):
    jobs = planned("table1", "appendix_c")
    assert (jobs["train"], jobs["generate"], jobs["aggregate"]) == (60, 2, 2)


def test_each_model_asks_for_its_own_time_and_memory(here):
    runs = {run.cell.model.name: run for run in load_study().runs.values()}
    names = ["tree-residual", "film", "conv-lstm", "relnet"]
    output = snakemake(
        *(f"results/runs/{runs[name].name}/weights.safetensors" for name in names), "--dry-run"
    )
    found = re.findall(r"model=([^,]+), dash.*\n(?=.*mem_mb=(\d+)).*runtime=(\d+)", output)
    memory, minutes = ({job[0]: int(job[column]) for job in found} for column in (1, 2))
    assert sorted(minutes, key=minutes.get) == names and memory["conv-lstm"] > memory["film"]


def test_the_grid_shows_in_messages_and_graphs(here):
    assert planned("all-runs").keys() == {
        "resolve-settings",
        "generate",
        "train",
        "evaluate",
        "all-runs",
        "total",
    }
    messages = snakemake("figure4", "--dry-run")
    assert "model=stochastic-residual, dash=-, rhs=18, tag=-p0_, p0=0.5, settings=" in messages
    dag = snakemake("figure4", "--dag")
    assert all(
        text in dag for text in ("model: stochastic-residual", "rhs: 18", "p0: 0.5", "seed: 4")
    )
    stages = re.findall(r'label = "([\w-]+)"', snakemake("--rulegraph"))
    assert sorted(stages) == sorted(
        ["resolve-settings", "generate", "train", "evaluate", "aggregate", "plot", "page", "all"]
    )


@given(st.text(min_size=1, max_size=40), st.sampled_from([None, 0.5, 1e-5, "a-b", -1, (1, 2)]))
def test_any_folder_is_its_wildcards(name, p0):
    model = ModelSettings(name, {"p0": p0, "dim": 3}, 1, "a:B")
    cell = Cell(DataSettings(), model, TrainingSettings())
    assert wildcards.cell_name(wildcards.of_cell(cell.name)) == cell.name


def test_a_model_whose_name_leaves_nothing_in_its_folders_trains(here):
    own = {"class": "gated_cnn:GatedCnn", "folder": str(ROOT / "examples"), "width": 4}
    write_study(cells=[{"model": "own"}], models={"\u6a21\u578b": own})
    snakemake("all-runs", "--cores", 1, "--config", "study=tiny.yaml")
    assert len(list(here.glob("results/runs/rhs1-*/seed0/record.json"))) == 1


def test_each_page_is_built_once(here):
    write_study(
        outputs={"plotted": {"kind": "error-by-split", "cells": [{"model": "tree-residual"}]}}
    )
    snakemake("--cores", 2, "--config", "study=tiny.yaml")
    folder = Path("results/tiny")
    for job in ("page", "plot-plotted"):
        assert "Wrote" in (folder / f"logs/{job}.log").read_text()
    # The hook that follows the jobs would give a file that it made again a later date.
    made = [path for path in folder.rglob("*.*") if path.suffix != ".log"]
    last_job = max(path.stat().st_mtime for path in Path(".snakemake/metadata").iterdir())
    assert max(path.stat().st_mtime for path in made) <= last_job


def test_a_snakemake_that_is_too_new_gets_a_warning():
    assert not engine.untested_warning(version("snakemake"))
    assert "not tested with 10.0.1" in engine.untested_warning("10.0.1")


def test_a_title_prints_in_an_ascii_locale(here):
    command = [sys.executable, "-m", "sqoop", "status", "--set", "title=Zo\xeb"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert printed.startswith(b"paper: Zo?") and b"480 run(s), 75,000,000 steps" in printed


def test_paper_size_training_without_a_gpu_is_stopped(here, capsys):
    output = snakemake("--cores", "all", "table1", ok=False)
    assert "training 60 run(s) would take about" in output and "allow_cpu" in output
    assert "Traceback" not in output and not list(here.glob("results/[rd]*"))
    assert sqoop("rerun", "appendix_b") == sqoop("work", "--minutes", 1, "--out", "x.tar") == 1
    assert capsys.readouterr().err.count("There is no GPU here") == 2


def test_a_report_trains_nothing_and_mends_the_summary(here):
    study = ("--config", f"study={write_study()}")
    snakemake("--cores", 1, "summary", *study)
    assert not (here / "results/runs").exists()
    shutil.rmtree("results/tiny/tables")
    snakemake("--report", "report.html", *study)
    assert Path("results/tiny/tables/main.html").exists() and not (here / "results/runs").exists()


def test_a_study_of_released_files_trains_evaluates_and_reports(released, here):
    (here / "real.yaml").write_text(
        f"""
        data: {{source: {json.dumps(str(released / "with-scenes"))}}}
        seeds: 1
        training: {{steps: 6, batch_size: 16, train_probe: 32}}
        every_model: {{width: 8, classifier_channels: 16, classifier_hidden: 16}}
        outputs:
          scenes: {{kind: examples}}
          errors: {{kind: error-by-split, caption: "*a `b |c_ <i>", cells: [{{model: tree-find}}]}}
        """
    )
    snakemake("--cores", 2, "--config", "study=real.yaml")
    (run,) = read_csv("results/real/runs.csv")
    assert 30 < float(run["test_error_pct"]) < 70 and run["origin"] == "local"
    assert "a dataset read from disk" in Path("results/real/index.html").read_text()
    snakemake("--report", "report.html", "--config", "study=real.yaml")
    assert "*a `b |c_ &lt;i&gt;" in (here / "report.html").read_text()


def test_no_text_of_a_user_ends_a_script_of_the_report(here):
    text = "Before </script><script>document.title=42</script> <!--<script> after"
    main = {"title": text, "caption": text, "cells": [{"model": "film"}]}
    write_study(title=text, outputs={"main": main})
    snakemake("--report", "report.html", "--config", "study=tiny.yaml")
    report = (here / "report.html").read_text()
    assert html.escape(text) in report
    assert "</script><script>document" not in report and "<!--<script> after" not in report


def test_a_source_is_known_by_content_and_checked_first(tiny_dataset, here, capsys):
    def study(source, rhs=1):
        cells = {"main": {"cells": [{"model": "film", "rhs": rhs}]}}
        Path("s.yaml").write_text(yaml.safe_dump({"data": {"source": source}, "outputs": cells}))
        return load_study("s.yaml")

    for name in ("a", "b1"):
        tiny_dataset.save(here / name)
    assert study("a").runs.keys() == study("b{rhs}").runs.keys()
    study("a", rhs=2)
    assert sqoop("work", "--study", "s.yaml", "--minutes", 1, "--out", "x.tar") == 1
    assert "Set rhs to 1" in capsys.readouterr().err


def test_the_documented_model_of_ones_own(here):
    example = str(ROOT / "examples/own-model.yaml")
    study = load_study(example)
    own = [row for row in study.outputs["figure3"].rows if row.cell.model.own_class]
    assert [row.cell.data.rhs for row in own] == [1, 2, 4, 8, 18, 35] and len(study.runs) == 510

    models = yaml.safe_load(Path(example).read_text())["models"]
    models["gated-cnn"] |= {"folder": str(ROOT / "examples"), "width": 4, "training": {}}
    figure = {"figure3": {"kind": "error-by-split", "cells": [{"model": "own"}]}, "main": None}
    write_study(models=models, outputs=figure)
    snakemake("figure3", "--cores", 1, "--config", "study=tiny.yaml")
    assert ">gated-cnn</text>" in Path("results/tiny/figures/figure3.svg").read_text()
    assert (ROOT / "examples/gated_cnn.py").read_text() in (ROOT / "docs/models.md").read_text()


@pytest.fixture
def two_gpus(here, monkeypatch):
    (here / "bin").mkdir()
    (here / "bin/nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A'; echo 'GPU 1: B'\n")
    (here / "bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{here}/bin:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


def test_local_jobs_take_different_gpus(two_gpus, here, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    for name, fake in {"is_available": True, "device_count": 2, "set_device": None}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, fake=fake: fake)
    monkeypatch.setattr(machine, "_require_kernels", lambda device: None)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(here))
    with free_slot(here) as first:
        with free_slot(here) as second, free_slot(here) as third:
            assert [prepare_device(Execution(), s).index for s in (first, second, third)] == [
                0,
                1,
                0,
            ]
        with free_slot(here) as again:
            assert again == second
    assert (local_gpus(Execution()), local_gpus(Execution(device="cpu"))) == (2, 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert local_gpus(Execution()) == 1


def test_no_more_local_jobs_start_than_there_are_gpus(two_gpus, gated):
    study = gated(seeds=3)
    study.start("--jobs", 8)
    study.held()
    wait_for(lambda: len(list(Path("results/runs").glob("*/*/train.log"))) >= 2)
    assert Path("snakemake.out").read_text().count("localrule train:") == 2


def needs_of_jobs(project):
    return [*project["dependencies"], *project["optional-dependencies"]["tensorboard"]]


def test_the_conda_environment_keeps_in_step_with_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {
        name.replace("torch", "pytorch").replace("matplotlib", "matplotlib-base")
        for name in [*needs_of_jobs(project), f"python{project['requires-python']}"]
        if not name.startswith("snakemake")
    }
    environment = yaml.safe_load((ROOT / "envs/sqoop.yaml").read_text())
    assert set(environment["dependencies"]) == needed
    assert environment["channels"] == ["conda-forge"]


def test_the_container_recipe_installs_the_pinned_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    names = {re.match(r"[\w-]+", line)[0] for line in needs_of_jobs(project)}
    pins = (ROOT / "constraints.txt").read_text().lower().splitlines()
    needed = {pin for pin in pins if pin.partition("==")[0] in names and "snakemake" not in pin}
    assert set(re.findall(r"\S+==\S+", (ROOT / "envs/sqoop.def").read_text())) == needed


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("SQOOP_IMAGE"), reason="set SQOOP_IMAGE to a built image")
def test_jobs_run_in_the_container(here, cold_start):
    words = ["quick", "--cores", 2, "--sdm", "apptainer", "--config", "study=smoke"]
    assert "apptainer build sqoop.sif" in snakemake(*words, ok=False)
    Path("sqoop.sif").symlink_to(os.environ["SQOOP_IMAGE"])
    assert "Activating singularity image" in snakemake(*words)
    assert len(read_csv("results/smoke/runs.csv")) == 1


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("conda"), reason="needs conda on the PATH")
def test_jobs_run_in_the_conda_environment(here, cold_start):
    snakemake("quick", "--cores", 2, "--sdm", "conda", "--config", "study=smoke")
    (record,) = here.glob("results/runs/*/*/record.json")
    (python,) = here.glob(".snakemake/conda/*/bin/python")
    theirs = subprocess.check_output(
        [python, "-c", "import torch; print(torch.__version__)"], text=True
    )
    assert json.loads(record.read_text())["training"][0]["versions"]["torch"] == theirs.strip()


@pytest.mark.slow
def test_the_demo_shows_the_effect(here):
    snakemake("--cores", 2, "--config", "study=demo")
    runs = read_csv("results/demo/runs.csv")
    assert len(runs) >= 4 and all(float(run["seen_error_pct"]) < 5 for run in runs)
    for run in runs:
        error = float(run["test_error_pct"])
        assert error < 10 if run["model"] == "tree-residual" else error > 30
