"""What trains again after each kind of change, and what does not."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, outcome, planned, read_csv, snakemake, sqoop, work, write_study

STUDY = ("--config", "study=tiny.yaml")
CELLS = [{"model": ["tree-residual", "film"]}]
OUTPUTS = {"other": {"kind": "error-by-split", "cells": [{"model": "film", "seeds": 1}]}}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A copy of the project in which a study of two cells and two seeds has been run."""
    project = tmp_path_factory.mktemp("finished") / "project"
    project.mkdir()
    for name in ("workflow_src", "rules", "envs", "profiles", "report", "studies"):
        shutil.copytree(ROOT / name, project / name)
    for name in ("Snakefile", "config.yaml", ".gitignore"):
        shutil.copy(ROOT / name, project)
    with contextlib.chdir(project):
        work(write_study(cells=CELLS, outputs=OUTPUTS))
        write_study(cells=CELLS, outputs=OUTPUTS, seeds=2)
        snakemake("--cores", 2, "--snakefile", "Snakefile", *STUDY)
    return project


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    """That project, moved to another folder."""
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "moved to here"))


def plan(*words):
    return planned(*words, "--snakefile", "Snakefile", *STUDY)


def own_status():
    command = [sys.executable, "-m", "sqoop", "status", "--study", "tiny.yaml"]
    return subprocess.check_output(
        command, text=True, env=os.environ | {"PYTHONPATH": "workflow_src"}
    )


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def append(path, text):
    with Path(path).open("a") as file:
        file.write(f"\n\n{text}\n")


def stamps():
    return {
        str(p.parent): p.stat().st_mtime_ns
        for p in Path("results/runs").glob("*/seed*/record.json")
    }


def trains_nothing(jobs):
    return not {"generate", "train", "evaluate"} & jobs.keys()


def test_a_moved_folder_has_nothing_to_do(project):
    assert plan() == {}


def test_comments_captions_plots_and_rules_train_nothing(project):
    edit("workflow_src/sqoop/models/film.py", "class Block", "# A comment.\n\nclass Block")
    edit("workflow_src/sqoop/models/film.py", "the question scales", "words scale")
    edit("workflow_src/sqoop/study/catalogue.py", "#0072B2", "#000000")
    edit("report/figure.rst", "dots", "points")
    edit("rules/train.smk", " --log", "  --log")
    edit("workflow_src/sqoop/training/modes.py", "WARM_UP_STEPS = 3", "WARM_UP_STEPS = 4")
    edit("workflow_src/sqoop/training/step_selection.py", "LEAN_FROM = 2", "LEAN_FROM = 3")
    edit("workflow_src/sqoop/fast/mac.py", "_CACHED = 2", "_CACHED = 3")
    edit("workflow_src/sqoop/__init__.py", '__version__ = "', '__version__ = "1')
    for file in ("training/loop.py", "models/layers.py"):
        append(f"workflow_src/sqoop/{file}", "def never_called():\n    return 1")
    edit("envs/sqoop.yaml", "tqdm>=4.66", "tqdm")
    edit("tiny.yaml", "  main:", "  main: # a comment\n    caption: Another caption")
    assert plan() == {"aggregate": 2, "plot": 1, "page": 1, "all": 1, "total": 5}
    assert "other code" not in own_status()


def test_a_deleted_dataset_trains_nothing_and_is_remade_only_for_new_runs(project):
    next(Path("results/data").glob("*.safetensors")).unlink()
    assert plan() == {}
    edit("tiny.yaml", "seeds: 2", "seeds: 3")
    jobs = plan()
    assert (jobs["generate"], jobs["train"], jobs["evaluate"]) == (1, 2, 2)


def test_a_clone_with_the_results_copied_in_trains_nothing(project, tmp_path):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (
        ["init"],
        ["add", "."],
        ["commit", "-m", "All"],
        ["clone", ".", tmp_path / "clone"],
    ):
        subprocess.run([*git, *words], check=True, capture_output=True)
    for name in ("runs", "data"):  # the dataset last, so that it is newer than the runs
        shutil.copytree(
            f"results/{name}", tmp_path / f"clone/results/{name}", copy_function=shutil.copy
        )
    with contextlib.chdir(tmp_path / "clone"):
        assert trains_nothing(plan())


def test_one_more_seed_trains_one_run_for_each_cell(project):
    before = stamps()
    output = snakemake("--cores", 2, "--snakefile", "Snakefile", *STUDY, "seeds=3")
    assert stamps().items() > before.items()
    assert [Path(name).name for name in stamps().keys() - before.keys()] == ["seed2", "seed2"]
    assert output.count("localrule train:") == 2
    assert [row["n"] for row in read_csv("results/tiny/cells.csv")] == ["3", "3", "1"]


def test_a_changed_setting_trains_only_the_runs_it_touches(project):
    jobs = planned("--snakefile", "Snakefile", *STUDY, "models={film: {training: {lr: 1e-2}}}")
    assert (jobs["train"], "generate" in jobs) == (2, False)


def test_an_edited_built_in_model_is_trained_again_as_edited(project):
    def losses():
        return {row["run"]: row["test_loss"] for row in read_csv("results/tiny/runs.csv")}

    run, before = ("--cores", 2, "--snakefile", "Snakefile", *STUDY), losses()
    # The lean step has a form of its own for this line, and so would not see the edit.
    edit("workflow_src/sqoop/models/film.py", "1 + modulation", "2 + modulation")
    assert plan()["train"] == 2
    snakemake("summary", *run)
    assert {row["model"] for row in read_csv("results/tiny/runs.csv")} == {"tree-residual"}
    page = Path("results/tiny/index.html").read_text()
    for text in (own_status(), page.partition('id="outdated"')[2].partition("</div>")[0]):
        assert "film: 2 run(s) here" in text and "tree-residual" not in text
    assert "takes no shortcuts" in snakemake(*run, "execution={precision: bf16}")
    changed = [name for name, loss in losses().items() if loss != before[name]]
    assert changed == [name for name in before if name.startswith("film")]
    assert len(list(Path("results/runs").glob("film*/earlier/seed*/*/record.json"))) == 2


def test_a_new_revision_is_trained_in_a_new_folder(project):
    text = 'MODELS["film"] = ModelSpec(**vars(MODELS["film"]) | {"revision": 99})'
    append("workflow_src/sqoop/study/catalogue.py", text)
    assert plan()["train"] == 2 and "other code" not in own_status()


@pytest.mark.parametrize(
    ("file", "old", "new", "film_too"),
    [
        ("models/modules.py", "(s + _patches", "(s - _patches", False),
        ("study/catalogue.py", '{"layout": layout,', '{"layout": "chain",', False),
        ("study/settings.py", "eps: float = setting(1e-10", "eps: float = setting(1e-3", True),
        ("training/stored_run.py", '["p_tree"][-1]', '["p_tree"][0]', True),
        ("models/layers.py", '== "uniform"', '!= "uniform"', True),
    ],
)
def test_any_edit_that_can_change_a_record_outdates_it(project, file, old, new, film_too):
    edit(f"workflow_src/sqoop/{file}", old, new)
    text = own_status()
    assert "tree-residual: 2 run(s)" in text and ("film: 2 run(s)" in text) == film_too


def test_a_deleted_record_is_made_again_without_training(project):
    next(Path("results/runs").glob("*/seed1/record.json")).unlink()
    jobs = plan()
    assert jobs["evaluate"] == 1 and "train" not in jobs


def test_rerun_trains_one_cells_seeds_and_nothing_else(project, capsys):
    before = stamps()
    outcomes = {name: outcome(name) for name in before}
    assert sqoop("rerun", "Main", "model=FiLM", "--study", "tiny.yaml") == 0
    changed = [name for name, stamp in stamps().items() if stamp != before[name]]
    assert sorted(changed) == sorted(name for name in before if "film" in name)
    assert {name: outcome(name) for name in stamps()} == outcomes
    assert len(list(Path("results/runs").glob("film*/earlier/seed*/*/weights.safetensors"))) == 2
    printed = capsys.readouterr().out
    assert "paper  before" in printed and "after" in printed and printed.count("(n = 2)") == 2
    assert "Other outputs with these runs: other" in printed


def test_a_failed_rerun_leaves_the_earlier_records_showing(project, capsys):
    cells, before = read_csv("results/tiny/cells.csv"), stamps()
    rerun = ["rerun", "main", "model=film", "--study", "tiny.yaml", "--seeds"]
    assert sqoop(*rerun, 7) == 1 and "Valid: 0, 1" in capsys.readouterr().err
    assert sqoop(*rerun, 1, "--", "--dry-run") == 0 and stamps() == before
    assert sqoop(*rerun, 1, "--", "--until", "nonsense", "--forcerun", "nonsense") == 1
    assert stamps() == before  # no job had started, so the run is back in its place
    assert sqoop(*rerun, 1, "--", "--config", "execution={device: cuda}") == 1
    assert len(stamps()) == len(before) - 1
    assert read_csv("results/tiny/cells.csv") == cells
    capsys.readouterr()
    sqoop("status", "--study", "tiny.yaml")
    assert "Being rerun" in capsys.readouterr().out


def test_new_seeds_are_a_replication_shown_apart(project, capsys):
    cells, before = read_csv("results/tiny/cells.csv"), stamps()
    assert sqoop("rerun", "main", "model=film", "--study", "tiny.yaml", "--new-seeds", 1) == 0
    assert "new seeds" in capsys.readouterr().out and stamps().items() > before.items()
    assert read_csv("results/tiny/cells.csv") == cells
    extra = [
        row["seed"] for row in read_csv("results/tiny/runs.csv") if row["replication"] == "true"
    ]
    assert extra == ["10000"]
    assert "Replication on new seeds" in Path("results/tiny/index.html").read_text()
