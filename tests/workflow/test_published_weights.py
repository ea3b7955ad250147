"""Weights are published in half precision, load as a model, and can be scored again."""

import shutil
from pathlib import Path

import pytest
import torch

import sqoop as package
from sqoop.errors import SqoopError
from sqoop.storage import read_json
from support import sqoop, work, write_study


def test_published_weights_load_and_score_like_the_run(here, capsys):
    work(write_study(seeds=2))
    folder = package.load_results("tiny.yaml").folder[0]
    trained = package.load_run(folder)
    assert sqoop("publish", "records.tar", "--study", "tiny.yaml", "--weights", folder) == 0
    shutil.rmtree("results/runs")

    with_weights, without = package.load_results("tiny.yaml").folder
    run = package.load_run(with_weights)
    assert run.record.measures == trained.record.measures
    torch.testing.assert_close(
        run.model.state_dict(), trained.model.state_dict(), rtol=2**-11, atol=1e-7
    )
    assert sqoop("evaluate", with_weights, "--out", "scores.json") == 0
    (score,) = read_json(Path("scores.json"), "evaluation")["scores"].values()
    assert score["loss"] == pytest.approx(run.record.measures["test_loss"], abs=1e-2)
    assert "last" not in capsys.readouterr().out.rpartition("error (%)")[2]
    assert [path.name for path in Path(with_weights).iterdir()] == ["weights.safetensors"]
    with pytest.raises(SqoopError, match="Only the weights best on val"):
        package.load_run(with_weights, "last")
    with pytest.raises(SqoopError, match="no weights here"):
        package.load_run(without)


def test_weights_of_a_second_try_are_not_published_under_the_first_ones_record(here, capsys):
    work(write_study())
    Path("records.tar").rename("first.tar")
    shutil.rmtree("results")
    work()
    (folder,) = here.glob("results/runs/*/seed0")
    assert sqoop("publish", "first.tar", "--study", "tiny.yaml", "--weights", folder) == 1
    assert "not the training behind a published record" in capsys.readouterr().err
    assert not Path("results/published/weights").exists()
