"""Files as each released format version wrote them. They must open in every later release."""

import json
import shutil
from pathlib import Path

import pytest

from sqoop import load_results
from sqoop.analysis.integrity import RunRecord
from sqoop.analysis.run_table import timing
from sqoop.config.loading import load_study
from sqoop.cost.speeds import Speeds
from sqoop.data.dataset import Dataset
from sqoop.data.dataset_record import unpack_bytes
from sqoop.storage import read_json
from sqoop.study.runs import Cell
from support import read_csv, sqoop, stretches

# One run, stopped after 7 of its 20 steps and also finished, with its dataset and records.
V1 = Path(__file__).with_name("formats") / "v1"


def test_a_version_1_dataset_and_its_record():
    dataset, record = (
        Dataset.load(V1 / "dataset.safetensors"),
        read_json(V1 / "dataset.json", "dataset-record"),
    )
    assert dataset.checksum == record["checksum"]
    assert (unpack_bytes(record["test_questions"])[3] == dataset.parts["test"].answers).all()


def test_version_1_speeds():
    speeds = Speeds.of(read_json(V1 / "speed.json", "speed"))
    assert speeds.seconds(load_study().outputs["table1"].rows[0].cell) > 0


def test_a_version_1_run_record():
    record = read_json(V1 / "record.json", "run-record")
    assert record["run"] == f"{Cell.from_json(record['settings']).name}/seed0"
    assert timing(RunRecord.parse(record, "v1"))["steps"] == 20


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "weights.safetensors"])
def test_version_1_weights_resume_and_evaluate(name, here):
    (here / "run").mkdir()
    shutil.copy(V1 / name, "run")
    data = ["--data", V1 / "dataset.safetensors"]
    assert (
        sqoop("train", "--study", V1 / "study.yaml", "--model", "tree-find", *data, "--out", "run")
        == 0
    )
    assert sqoop("evaluate", "run", *data) == 0
    now, then = (
        json.loads(path.read_text()) for path in (here / "run/record.json", V1 / "record.json")
    )
    assert now["measures"]["test_loss_last"] == pytest.approx(
        then["measures"]["test_loss_last"], abs=1e-3
    )
    assert [segment["steps"] for segment in stretches("run")] == [7, 13]


def test_version_1_published_weights_are_scored(here):
    data = ["--data", V1 / "dataset.safetensors", "--out", "scores.json"]
    assert sqoop("evaluate", V1 / "published-weights.safetensors", *data) == 0
    (score,) = read_json(here / "scores.json", "evaluation")["scores"].values()
    then = read_json(V1 / "record.json", "run-record")["measures"]
    assert score["step"] == then["step"]
    assert score["loss"] == pytest.approx(then["test_loss"], abs=1e-2)


def test_a_version_1_study_that_was_packed_whole(here):
    """Its run has a split, a `like`, a scalar, a further test set and a view."""
    assert sqoop("unpack", V1 / "handover.tar") == 0
    (record,) = here.glob("results/runs/*/seed0/record.json")
    then = read_json(record, "run-record")
    (pair,) = then["test_sets"].values()
    expected = then["measures"] | {"test_error_pct.pair": pair["error_pct"]}
    table = {
        line["metric"]: float(line["mean"]) for line in read_csv("results/sample/tables/main.csv")
    }
    assert len(table) == 3 and table == pytest.approx({m: expected[m] for m in table}, rel=1e-5)
    assert "Module 3" in (here / "results/sample/figures/main.svg").read_text()
    (here / "studies/sample/UNTRUSTED").unlink()
    assert sqoop("evaluate", record.parent, "--study", "sample", "--out", "now.json") == 0
    now = read_json(here / "now.json", "evaluation")["scores"]["val"]
    assert now["loss"] == pytest.approx(then["measures"]["test_loss"], abs=1e-3)


def test_a_run_of_0_4_0_is_held_to_the_file_in_its_version_1_note(here):
    """Its model also sets `takes_glyphs`, as that release's manual advised."""
    shutil.copytree(V1 / "reads-a-file", here, dirs_exist_ok=True)
    assert len(load_results("s.yaml")) == 1
    Path("gain.json").write_text('{"g": 3}')
    assert len(load_results("s.yaml")) == 0
