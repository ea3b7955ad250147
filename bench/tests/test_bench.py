"""The benchmarks work, and what they measure reaches status and Slurm. Nothing is timed here."""

import json
import os
import sys
from pathlib import Path

import pytest
import torch

import gradients
import measure
import precision
import step
from baseline import Baseline
from sqoop.commands.cli import main
from sqoop.config.loading import load_study
from sqoop.cost import estimates, speeds
from sqoop.cost.arithmetic import step_flops
from sqoop.data.drawing import draw, ink, pack
from sqoop.data.generator import generate
from sqoop.errors import SqoopError
from sqoop.models import instantiate
from sqoop.storage import read_json, write_json
from sqoop.study.settings import Execution
from sqoop.training import machine

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """An empty folder with the study `tiny.yaml`, on a machine with no GPU."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    Path("tiny.yaml").write_text("{extends: smoke, outputs: {every_model: null}}")
    return tmp_path


@pytest.mark.parametrize("name", ["tree-residual", "shortcut-residual"])
def test_the_baseline_is_the_same_model_on_the_same_pictures(name):
    run = step.model_runs(load_study("smoke"))[name]
    tiny_dataset = generate(run.cell.data)
    baseline = Baseline(run, tiny_dataset, CPU)
    torch.manual_seed(run.seed)
    ours = instantiate(run.cell.model, 10, 32)
    batch = draw(pack(tiny_dataset.parts["train"][:8], CPU), ink(tiny_dataset, CPU), 32)
    decoded = torch.utils.data.default_collate([baseline.loader.dataset[i] for i in range(8)])
    torch.testing.assert_close(decoded, list(batch))
    torch.testing.assert_close(baseline.model(*decoded[:2]), ours(*batch[:2]), rtol=0, atol=1e-3)


def test_the_benchmark_writes_figures_that_status_uses(here, monkeypatch, capsys):
    monkeypatch.setattr(step, "alone", lambda function, *arguments: function(*arguments))
    for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):  # so that they are put back
        monkeypatch.setenv(name, str(here))
    for name in ("benchmark", "allow_tf32"):
        monkeypatch.setattr(torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
    paths = ["baseline", "plain", "fast", "together"]
    words = ["--study", "tiny.yaml", "--seconds", "0.01", "--paths", *paths]
    monkeypatch.setattr(sys, "argv", ["step.py", *words])
    step.main()
    (file,) = Path("results/speed").iterdir()
    found = read_json(file, "speed")["models"]["tree-residual"]["paths"]
    assert set(found) == set(paths) and found["together"]["runs"] == 5
    assert "x baseline" in capsys.readouterr().out
    assert not any(found.own for found in speeds.measured_speeds())  # not the paper's size
    file.rename(file.with_name("mine.speed.json"))
    speeds._read.cache_clear()
    assert main(["status", "--study", "tiny.yaml", "--set", "training.steps=100000"]) == 0
    time = estimates.duration(100 * found["fast"]["ms"])
    assert (
        f"On {machine.cpu_name()}: {time}, from 1 model(s) timed by your" in capsys.readouterr().out
    )


def test_the_miniatures_steps_are_kept_out_of_the_papers_estimates(here, monkeypatch):
    monkeypatch.setattr(step, "alone", lambda function, *arguments: function(*arguments))
    monkeypatch.setattr(measure, "_rounds", lambda *_: [1.0])
    for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):  # so that they are put back
        monkeypatch.setenv(name, str(here))
    monkeypatch.setattr(sys, "argv", ["step.py", "tree-find", "--study", "mini"])
    step.main()
    (file,) = Path("results/speed").iterdir()
    assert file.name.endswith(".other.json")
    paths = read_json(file, "speed")["models"]["tree-find"]["paths"]
    threads = {path: found["threads"] for path, found in paths.items()}
    assert threads == {"plain": 1, "fast": 1, "all-cores": len(os.sched_getaffinity(0))}


def test_no_published_step_is_shown_above_its_machines_limit():
    files = list((speeds.HOME / "results/published/speed").iterdir())
    shares = [line[-1] for file in files for line in step.table(read_json(file, "speed")).values]
    assert shares and all(0 < int(share.rstrip("%")) <= 100 for share in shares)


def test_a_limit_below_a_steps_own_rate_gives_no_share():
    results = read_json(speeds.HOME / "results/published/speed/amd-epyc.speed.json", "speed")
    for model in results["models"].values():
        model["machine"]["flops_per_second"] /= 10
    assert {line[-1] for line in step.table(results).values} == {step.NO_SHARE}


@pytest.mark.parametrize(
    ("product", "convolution", "rate"),
    [(1, 100, 2 * 2048**3), (100, 1, 2 * (16 * 32 * 32 * 256) * (256 * 3 * 3))],
)
def test_the_limit_is_the_faster_kind_of_arithmetic(product, convolution, rate, monkeypatch):
    seconds = iter([product, convolution, 1])
    monkeypatch.setattr(measure, "_rounds", lambda *_: [next(seconds)])
    assert measure.limits(Execution(device="cpu"))["flops_per_second"] == rate


def test_slurm_times_follow_a_measured_card(here, monkeypatch):
    monkeypatch.setattr(speeds, "HOME", here)
    rows = {row.title: row.cell for row in load_study().rows}
    mac, wide = rows["MAC, rhs 1"], rows["MAC, dim. 512, rhs 1"]

    def record(folder, ms):
        models = {"mac": {"plain_flops": step_flops(mac), "paths": {"fast": {"ms": ms}}}}
        content = {"hardware": "invented", "device": "cuda", "models": models}
        write_json(Path(folder, "speed/card.speed.json"), "speed", content)
        speeds._read.cache_clear()

    # A run is a minute to start, and its steps with a fifth more for validation.
    assert estimates.gpu_seconds(mac) == pytest.approx(60 + 1.2 * 142.5)
    record("results/published", 5)
    assert (estimates.gpu_seconds(mac), estimates.train_minutes(mac, 1)) == (660, 10 + 8 * 10)
    scaled = 600 * step_flops(wide) / step_flops(mac)
    assert estimates.gpu_seconds(wide) == pytest.approx(60 + scaled)
    record("results", 10)
    assert [estimates.train_minutes(mac, attempt) for attempt in (1, 2)] == [10 + 3 * 20, 140]
    record("results", "quick")
    with pytest.raises(SqoopError, match=r"card\.speed\.json is damaged"):
        estimates.gpu_seconds(mac)


def test_the_h200s_steps_are_those_of_the_papers_models():
    h200, runs = speeds.h200_speeds(), step.model_runs(load_study())
    assert all(flops == step_flops(runs[name].cell) for name, (flops, _) in h200.steps.items())
    film = [h200.seconds(runs["film"].cell, together) / 200 for together in (1, 3, 5, 9)]
    three = (0.803 + 5 * 0.456) / 2 / 3  # halfway between a step of one run and one of five
    assert film == pytest.approx([0.803, three, 0.456, 0.456])


def test_a_cell_is_compared_in_both_precisions(here, monkeypatch, capsys):
    monkeypatch.setattr(
        sys, "argv", ["precision.py", "quick", "--study", "tiny.yaml", "--set", "seeds=2"]
    )
    precision.main()
    assert capsys.readouterr().out.count("(n = 2)") == 8
    records = [json.loads(path.read_text()) for path in sorted(here.rglob("seed0/record.json"))]
    assert [record["training"][0]["precision"] for record in records] == ["bf16", "fp32"]
    assert records[0]["curves"]["train_loss"] != records[1]["curves"]["train_loss"]


def test_gradients_are_compared_tensor_by_tensor(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["gradients.py", "--study", "tiny.yaml", "--trials", "3"])
    gradients.main()
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    errors = [float(word) for line in lines if "module.tables" in line[0] for word in line[1:3]]
    assert len(errors) == 12 and all(0 < error < 1e-3 for error in errors)


@pytest.mark.slow
def test_no_full_size_gradient_is_three_times_as_far_off_as_the_plain_steps():
    """The median over batches is compared, since in one batch a tipped ReLU outweighs rounding."""
    found = gradients.errors(step.model_runs(load_study())["tree-residual"], 15)
    medians = found.groupby("tensor")[["plain", "fast"]].median()
    assert (medians.fast < 3 * medians.plain).all()
