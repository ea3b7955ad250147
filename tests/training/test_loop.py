import base64
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import sqoop
from sqoop.config.loading import load_study
from sqoop.data.dataset import Dataset
from sqoop.errors import SqoopError
from sqoop.models import instantiate
from sqoop.store.folders import RunFolder
from sqoop.study.settings import Execution
from sqoop.training.checkpoint import group, load_checkpoint
from sqoop.training.loop import Trainer
from support import SPARSE, outcome, stretches, tiny_run, train, write_study
from support import sqoop as command


@pytest.mark.parametrize("name", ["tree-residual", "stochastic-find", "mac", "film"])
def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(name, tiny_dataset, tmp_path):
    run = tiny_run(name, training={"steps": 35})  # past an epoch, and no multiple of validate_every
    train(run, tiny_dataset, tmp_path / "whole")
    while not train(run, tiny_dataset, tmp_path / "broken", steps=8):
        pass
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")
    assert outcome(tmp_path / "whole")["curves"]["step"] == [10, 20, 30, 35]
    parts = [segment["steps"] for segment in stretches(tmp_path / "broken")]
    assert len(parts) > 3 and sum(parts) == 35


def test_so_does_a_run_on_the_lean_step(sparse_dataset, tmp_path):
    run = tiny_run(**SPARSE)
    train(run, sparse_dataset, tmp_path / "whole")
    assert not train(run, sparse_dataset, tmp_path / "broken", steps=8)
    train(run, sparse_dataset, tmp_path / "broken")
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")
    assert [segment["path"] for segment in stretches(tmp_path / "broken")] == ["lean", "lean"]


def test_a_model_with_dropout_resumes_too(tiny_dataset, here):
    (here / "noisy.py").write_text(
        "from torch import nn\n"
        "class Noisy(nn.Sequential):\n"
        "    def __init__(self, words, image_size):\n"
        "        super().__init__(nn.Flatten(), nn.Dropout(), nn.Linear(3 * image_size**2, 2))\n"
        "    def forward(self, images, questions):\n"
        "        return super().forward(images)\n"
    )
    study = load_study(
        write_study(cells=[{"model": "own"}], models={"n": {"class": "noisy.Noisy"}})
    )
    (run,) = study.runs.values()
    train(run, tiny_dataset, here / "whole")
    train(run, tiny_dataset, here / "broken", steps=5)
    train(run, tiny_dataset, here / "broken")
    assert outcome(here / "broken") == outcome(here / "whole")


def test_the_seed_changes_the_run(tiny_dataset, tmp_path):
    for seed in (0, 1):
        train(replace(tiny_run(), seed=seed), tiny_dataset, tmp_path / str(seed))
    assert outcome(tmp_path / "0")["weights"] != outcome(tmp_path / "1")["weights"]


@pytest.mark.parametrize("first", [0, 22, 40, 99])
def test_no_weights_are_selected_before_select_from(first, tiny_dataset, tmp_path):
    training = {"steps": 40, "validate_every": 5, "select_from": first, "lr": 1e-9}
    record = train(tiny_run("tree-find", training=training), tiny_dataset, tmp_path)
    for part, suffix in (("val", ""), ("val_seen", "_by_seen")):
        curve = zip(record["curves"][f"{part}_error_pct"], range(5, 41, 5), strict=True)
        _, step = min(point for point in curve if point[1] >= min(first, 40))
        assert record["measures"][f"step{suffix}"] == step


def test_each_selection_is_the_earliest_best_and_is_scored_on_test(tiny_dataset, tmp_path):
    run = tiny_run("stochastic-residual", training={"steps": 120, "validate_every": 5, "lr": 3e-3})
    record = train(run, tiny_dataset, tmp_path)
    curves, measures = record["curves"], record["measures"]
    _, tensors = load_checkpoint(tmp_path / "weights.safetensors")
    tiny_dataset.save(tmp_path / "data")
    test = sqoop.load_dataset(tmp_path / "data", "test")
    images, questions, answers = torch.utils.data.default_collate(list(test))
    model = instantiate(run.cell.model, 10, 32).eval().requires_grad_(False)

    def error(logits):
        return pytest.approx(100 * (logits.argmax(1) != answers).float().mean().item())

    for selection, suffix in (("last", "_last"), ("val_seen", "_by_seen"), ("val", "")):
        at = -1 if selection == "last" else np.argmin(curves[f"{selection}_error_pct"])
        assert measures[f"step{suffix}"] == curves["step"][at]
        assert measures[f"train_error_pct{suffix}"] == curves["train_error_pct"][at]
        assert measures[f"seen_error_pct{suffix}"] == curves["val_seen_error_pct"][at]
        model.load_state_dict(group(tensors, selection))
        assert model.stem[1].num_batches_tracked == curves["step"][at]
        logits = model(images, questions)
        assert measures[f"test_error_pct{suffix}"] == error(logits)
        loss = torch.nn.functional.cross_entropy(logits, answers).item()
        assert measures[f"test_loss{suffix}"] == pytest.approx(loss, rel=1e-4)
    assert measures["step"] < 120  # else the selections above would be one and the same
    bits = np.unpackbits(np.frombuffer(base64.b64decode(record["predictions"]), np.uint8))
    assert bits.tolist() == logits.argmax(1).tolist()
    for layout, logit in (("tree", 50), ("chain", -50)):
        model.tree_logit.fill_(logit)
        assert measures[f"{layout}_alone_error_pct"] == error(model(images, questions))
    seen = sqoop.load_dataset(tmp_path / "data", "val_seen")
    images, questions, answers = torch.utils.data.default_collate(list(seen))
    model.load_state_dict(group(tensors, "last"))
    for layout, logit in (("tree", 50), ("chain", -50)):
        model.tree_logit.fill_(logit)
        assert measures[f"seen_error_pct_{layout}_last"] == error(model(images, questions))
    assert measures["p_tree_final"] == pytest.approx(
        tensors["last.tree_logit"].sigmoid().item(), abs=1e-5
    )


def test_attention_is_recorded_over_time(tiny_dataset, tmp_path):
    record = train(tiny_run("attention-find"), tiny_dataset, tmp_path)
    _, tensors = load_checkpoint(tmp_path / "weights.safetensors")
    first, last = np.array(record["curves"]["attention"])
    assert last == pytest.approx(tensors["last.attention_logits"].softmax(1).numpy(), abs=1e-5)
    assert (first != last).any()
    a = tensors["val.attention_logits"].softmax(1).tolist()
    expected = min(max(a[k][w] / (1 - a[k][1]) for k in (0, 1)) for w in (0, 2))
    assert record["measures"]["kappa"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["tree-residual", "mac", "stochastic-find"])
def test_a_diverged_run_is_a_result(name, tiny_dataset, tmp_path):
    record = train(tiny_run(name, training={"lr": 1e30}), tiny_dataset, tmp_path)
    assert (record["status"], record["curves"]["step"]) == ("diverged", [10])
    assert record["measures"]["test_loss"] is None and record["measures"]["test_error_pct"] == 50


@pytest.mark.parametrize("damage", ["cut", "zeroed", "leftover"])
def test_a_half_written_checkpoint_changes_no_result(damage, tiny_dataset, tmp_path):
    run, folder = tiny_run(), RunFolder(tmp_path / "broken")
    train(run, tiny_dataset, tmp_path / "whole")
    train(run, tiny_dataset, folder.path, steps=13)
    whole = folder.checkpoint.read_bytes()
    half = whole[: len(whole) // 2]
    if damage == "leftover":  # what a kill during a write really leaves
        (folder.path / ".checkpoint.safetensors.0.partial").write_bytes(half)
    else:
        folder.checkpoint.write_bytes(half.ljust(len(whole) * (damage == "zeroed"), b"\0"))
    train(run, tiny_dataset, folder.path)
    assert outcome(folder.path) == outcome(tmp_path / "whole")
    assert len(stretches(folder.path)) == (2 if damage == "leftover" else 1)
    assert not list(folder.path.glob(".*.partial"))


def test_a_checkpoint_is_not_resumed_with_other_data_or_settings(tiny_dataset, tmp_path):
    train(tiny_run(), tiny_dataset, tmp_path, steps=3)
    with pytest.raises(SqoopError, match="another checksum"):
        train(tiny_run(), replace(tiny_dataset, atlas=tiny_dataset.atlas // 2), tmp_path)
    with pytest.raises(SqoopError, match="holds the run tree-residual"):
        train(tiny_run("film"), tiny_dataset, tmp_path)
    assert load_checkpoint(tmp_path / "checkpoint.safetensors")[0].step == 3


def test_a_terminal_gets_a_bar_with_the_time_left(tiny_dataset, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    train(tiny_run(), tiny_dataset, tmp_path)
    assert "0/20 [00:00<" in capsys.readouterr().err


def test_stages_by_hand(here, capsys):
    train = ["train", "--study", "smoke", "--model", "Tree_Find", "--data", "data", "--out", "run"]
    assert command("generate", "--study", "smoke", "--rhs", 2, "--out", "data") == 0
    assert command(*train) == command("evaluate", "run") == 0
    assert outcome("run")["run"].startswith("tree-find-rhs2-")
    capsys.readouterr()
    assert command(*train) == 0 and "already trained" in capsys.readouterr().err
    assert command(*train, "--seed", 1) == 1 and "Choose another folder" in capsys.readouterr().err
    assert command("generate", "--study", "smoke", "--symbols", 7, "--out", "other") == 0
    assert command("evaluate", "run", "--data", "other") == 1
    assert "pictures of ABCDEFG" in capsys.readouterr().err


def test_a_full_size_checkpoint_is_evaluated_on_the_authors_files(released, here, capsys):
    # 36 symbols at 64 px, as in the paper, with a narrow model to keep it quick.
    options = ["--train-examples", 288, "--test-per-question", 1, "--val-examples", 8]
    data = released / "rhs1-val"
    assert command("generate", *options, "--atlas", data, "--out", "data") == 0
    keys = ["training.steps=2", "every_model.width=4", "every_model.classifier_channels=8"]
    changes = [word for key in keys for word in ("--set", key)]
    assert command("train", "--model", "tree-find", "--data", "data", "--out", "run", *changes) == 0
    assert command("evaluate", "run/weights.safetensors", "--data", data, "--out", "out.json") == 0
    assert "6,120 examples of val" in capsys.readouterr().out
    assert 40 < json.loads((here / "out.json").read_text())["scores"]["last"]["error_pct"] < 60
    assert not (here / "run/record.json").exists()
    assert Dataset.load(here / "data").atlas.sum() / 36 == pytest.approx(1424, abs=1)  # as released


def test_glyphs_can_be_taken_from_another_dataset(tiny_dataset, here, capsys):
    replace(tiny_dataset, atlas=tiny_dataset.atlas // 2).save(here / "dim")
    generate = ["generate", "--study", "smoke", "--atlas", "dim"]
    assert command(*generate, "--out", "data") == 0
    made = Dataset.load(here / "data")
    assert (made.atlas == tiny_dataset.atlas // 2).all()
    assert made.parts["test"].checksum == tiny_dataset.parts["test"].checksum
    assert made.settings.name != tiny_dataset.settings.name
    assert command(*generate, "--symbols", 7, "--out", "more") == 1
    assert "dim has no glyph for G" in capsys.readouterr().err


def test_validation_is_in_fp32_when_training_is_in_bf16(tiny_dataset, tmp_path):
    execution, types = Execution(precision="bf16"), set()
    trainer = Trainer(tiny_run(), tiny_dataset, RunFolder(tmp_path), execution, torch.device("cpu"))
    trainer.stepper.model.register_forward_hook(
        lambda model, _, logits: types.add((model.training, torch.is_autocast_enabled("cpu")))
    )
    list(trainer.steps(lambda: False, 0))
    assert types == {(True, True), (False, False)}
