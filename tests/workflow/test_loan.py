"""bench/on-gpu, tried on a CPU: each call gets a new machine, and only OUT is carried over."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from sqoop.config.loading import load_study
from sqoop.exchange.archive import read_archive
from support import ROOT, SPARSE, sqoop, write_study

# What the GPU machines lack. The installed sqoop is hidden too, so only the checkout can serve.
BARE = f"""
import sys
sys.modules.update(dict.fromkeys(["snakemake", "pydantic", "selenium"]))
sys.path[:] = [path for path in sys.path if path != {str(ROOT / "workflow_src")!r}]
"""
FAILS_WHEN_TIMED = """
import multiprocessing
from gated import Gated

class Shy(Gated):
    def __init__(self, words, image_size):
        super().__init__(words, image_size)
        assert not multiprocessing.parent_process(), "too shy to be timed"
"""


def on_gpu(machine, study, *words, minutes=90):
    Path(machine).mkdir(exist_ok=True)
    Path(machine, "sitecustomize.py").write_text(BARE)
    places = os.pathsep.join([str(Path(machine).resolve()), str(Path(__file__).parent)])
    options = ["--minutes", minutes, "--seconds", 0.01, "--study", Path(study).resolve(), *words]
    return subprocess.run(
        [ROOT / "bench/on-gpu", Path("out").resolve(), *map(str, options)],
        cwd=machine,
        env=os.environ | {"PYTHON": sys.executable, "PYTHONPATH": places, "SQOOP_COMMIT": "abc"},
        capture_output=True,
        text=True,
    )


def trained_on(machine):
    return sorted(path.name for path in Path(machine).glob("results/runs/*/seed*"))


def test_a_loan_goes_on_where_the_last_one_ended_and_repeats_nothing(here):
    study = write_study(seeds=3, **SPARSE)
    runs = list(load_study(study).runs)
    first = on_gpu("first", study, "--skip", *runs[1:])
    assert first.returncode == 0 and "x baseline" in first.stderr, first.stderr
    before = read_archive(here / "out/records.tar")
    (speeds,) = (json.loads(c) for name, c in before.items() if name.startswith("speed/"))
    paths = speeds["models"]["tree-residual"]["paths"]
    assert (paths["fast"]["step"], paths["baseline"]["step"]) == ("lean", "baseline")

    second = on_gpu("second", study, "--skip", runs[2])
    assert second.returncode == 0 and " ms, as " not in second.stderr
    assert before.items() < read_archive(here / "out/records.tar").items()
    assert sorted(path.name for path in Path("out").iterdir()) == ["log.txt", "records.tar"]

    assert sqoop("publish", "out/records.tar", "--study", study) == 0
    shutil.rmtree("out")
    shutil.copytree("results/published", "third/results/published")
    assert on_gpu("third", study, "--time").returncode == 0
    assert [trained_on(m) for m in ("first", "second", "third")] == [[f"seed{n}"] for n in range(3)]


def test_a_loan_trains_its_studies_in_turn_into_one_archive(here):
    first = write_study("first.yaml", training={"lr": 0.02})
    second = write_study(here / "second.yaml")
    done = on_gpu("machine", first, "--study", second, "--time")
    assert done.returncode == 0, done.stderr
    runs = [name for study in (first, second) for name in load_study(study).runs]
    assert done.stderr.index(runs[0]) < done.stderr.index(runs[1])
    assert {f"runs/{name}.json" for name in runs} <= set(read_archive(here / "out/records.tar"))


def test_the_texts_rates_change_one_setting_of_two_of_the_papers_cells():
    papers = [run.cell for run in load_study().runs.values()]
    cells = {run.cell.model.name: run.cell for run in load_study("text-rates").runs.values()}
    for model, key, rate in (("stochastic-residual", "structure_lr", 1e-3), ("film", "lr", 3e-4)):
        cell = cells[model]
        assert getattr(cell.training, key) == 1e-4
        assert replace(cell, training=replace(cell.training, **{key: rate})) in papers


def test_a_failed_timing_is_named_and_costs_no_run(here):
    Path("shy.py").write_text(FAILS_WHEN_TIMED)
    study = write_study(cells=[{"model": "own"}], models={"shy": {"class": "shy:Shy"}})
    done = on_gpu("machine", study)
    assert (
        done.returncode == 1 and "Not timed, for the reasons in the log: shy, fast" in done.stderr
    )
    assert "too shy" in Path("out/log.txt").read_text()
    assert any(name.startswith("runs/") for name in read_archive(here / "out/records.tar"))


def test_a_loan_too_short_for_anything_ends_cleanly(here):
    done = on_gpu("machine", write_study(), minutes=0.001)
    assert done.returncode == 0 and "0 finished run(s); 1 are left" in done.stdout, done.stderr


def test_the_papers_size_is_refused_without_a_gpu(here):
    done = on_gpu("machine", ROOT / "config.yaml")
    assert done.returncode == 1 and "There is no GPU here" in done.stderr
    assert not Path("out").exists()
