"""A stage by hand does what its command line says."""

import json
import shutil
from pathlib import Path

import pytest

from sqoop.training.checkpoint import load_checkpoint
from support import ROOT, sqoop, write_study

V1 = ROOT / "tests/formats/v1"
DATA = ("--data", V1 / "dataset.safetensors")


def test_what_is_set_beats_the_studys_section_for_the_model(tiny_dataset, here):
    tiny_dataset.save(here / "data")
    study = write_study(models={"film": {"blocks": 2, "training": {"lr": 0.1}}})
    changes = ["training.lr=0.01", "training.steps=2", "every_model.blocks=1", "data.rhs=1"]
    words = ["--model", "film", "--data", "data", "--out", "run", *(f"--set={c}" for c in changes)]
    assert sqoop("train", "--study", study, *words) == 0
    settings = load_checkpoint(here / "run/weights.safetensors")[0].settings
    assert (settings["training"]["lr"], settings["model"]["options"]["blocks"]) == (0.01, 1)
    assert sqoop("evaluate", "run", "--study", study, "--data", "data", *words[6:]) == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train --set data.rhs=3", "--set data.rhs: asks for 3, but "),
        ("train --set data.source=.", "Name the dataset with --data"),
        ("train --set seeds=3", "--seed N"),
        ("train --set models.mac.dim=8 --variant dim.64", "models.mac.dim: asks for 8, but --var"),
        ("evaluate --set data.rhs=3", "--set data.rhs: asks for 3, but "),
        ("evaluate --set training.steps=7", "asks for 7, but the run was trained with 20"),
    ],
)
def test_what_is_set_in_vain_is_refused(words, message, here, capsys):
    command, *rest = words.split()
    own = ["--model", "mac", "--out", "run"] if command == "train" else [V1 / "weights.safetensors"]
    assert sqoop(command, *own, *DATA, *rest) == 1
    assert message in capsys.readouterr().err and not list(here.iterdir())


def test_evaluate_takes_a_checkpoint_only_for_want_of_final_weights(here):
    Path("run").mkdir()
    for name, step in (("checkpoint", 7), ("weights", 20)):
        shutil.copy(V1 / f"{name}.safetensors", "run")
        assert sqoop("evaluate", "run", *DATA, "--out", name) == 0
        assert json.loads(Path(name).read_text())["scores"]["last"]["step"] == step
        assert Path("run/record.json").exists() == (name == "weights")
