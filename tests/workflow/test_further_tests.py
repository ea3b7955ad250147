"""Further test sets: more measures of the same weights."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import sqoop as package
from sqoop.config.loading import load_study
from sqoop.data.dataset import Dataset
from sqoop.data.drawing import Examples
from sqoop.data.further_scenes import further_test
from sqoop.errors import SqoopError
from sqoop.store.folders import Store
from sqoop.study.extras import without_extras
from sqoop.training.study_checks import checked_study
from support import OBJECTS, outcome, planned, read_csv, snakemake, sqoop, work, write_study

PAIR = {"objects": 2, "placement": "neighbours"}
LEARNS = OBJECTS | {
    "training": {"input": "objects", "steps": 100, "validate_every": 50, "lr": 0.01}
}


def with_tests(test_sets, **sections):
    metrics = ["test_error_pct", *(f"test_error_pct.{name}" for name in test_sets)]
    main = {"cells": [{"model": "tree-residual"}], "metrics": metrics, "kind": "by-axis"}
    sections |= LEARNS | {"models": {"tree-residual": {"module_init": "rescaled"}}}
    return write_study(test_sets=test_sets, outputs={"main": main}, **sections)


def error_by_hand(run, scenes):
    dataset = Dataset(run.dataset.settings, run.dataset.alphabet, run.dataset.atlas, {"x": scenes})
    images, questions, answers = map(
        torch.stack, zip(*Examples(dataset, "x", "objects"), strict=True)
    )
    return 100 * (run.model(images, questions).argmax(1) != answers).double().mean().item()


def test_adding_one_scores_the_stored_weights_and_trains_nothing(here):
    work(with_tests({}, seeds=2))
    study = load_study("tiny.yaml")
    kept, lost = (Store().run(run) for run in study.runs.values())
    before, record = outcome(kept.path), json.loads(kept.record.read_text())
    lost.weights.unlink()
    assert sqoop("generate", "--study", "smoke", "--seed", 7, "--out", "other.safetensors") == 0

    file = with_tests({"pair": PAIR, "other": {"source": "other.safetensors"}}, seeds=2)
    config = "--config", f"study={file}"
    jobs = planned(*config)
    assert jobs["evaluate"] == 1 and "train" not in jobs
    snakemake("--cores", 2, *config)
    assert planned(*config) == {}
    assert (
        outcome(kept.path) == before
        and without_extras(json.loads(kept.record.read_text())) == record
    )

    run, study = package.load_run(kept.path), load_study(file)
    own, pair = run.dataset.part("test"), further_test(study.test_sets["pair"], run.dataset)[1]
    assert (pair.symbols == own.symbols[:, :2]).all() and (pair.relations == own.relations).all()
    assert (pair.truth() == own.answers).all()
    other = Dataset.load(Path("other.safetensors")).part("test")
    table = {line["metric"]: line for line in read_csv("results/tiny/tables/main.csv")}
    trained = run.dataset.part("train").questions()[:, :3].tolist()
    is_seen = np.array([question in trained for question in other.questions()[:, :3].tolist()])
    seen = package.load_results(file)["seen_error_pct.other"][0]
    assert is_seen.any() and seen == pytest.approx(error_by_hand(run, other[is_seen]))
    for name, scenes in {"pair": pair, "other": other[~is_seen]}.items():
        line = table[f"test_error_pct.{name}"]
        assert line["n"] == "1" and float(line["mean"]) == pytest.approx(error_by_hand(run, scenes))
    assert len({line["mean"] for line in table.values()}) == 3

    Path("other.safetensors").unlink()
    assert sqoop("generate", "--study", "smoke", "--seed", 8, "--out", "other.safetensors") == 0
    with pytest.raises(SqoopError, match="changed after the study was loaded"):
        further_test(study.test_sets["other"], run.dataset)

    # Its name is free to change, and its settings are not.
    assert "evaluate" not in planned("--config", f"study={with_tests({'two': PAIR}, seeds=2)}")
    changed = with_tests({"pair": PAIR | {"objects": 3}}, seeds=2)
    assert package.load_results(changed)["test_error_pct.pair"].isna().all()


def test_a_record_with_more_test_sets_merges_into_the_same_run(here, monkeypatch):
    work(with_tests({}))
    assert sqoop("pack", "--study", "tiny.yaml", "--out", "first.tar", "--name", "ada") == 0
    Path("records.tar").unlink()
    work(with_tests({"pair": PAIR}))
    assert sqoop("pack", "--study", "tiny.yaml", "--out", "second.tar", "--name", "ada") == 0
    expected = package.load_results("tiny.yaml")["test_error_pct.pair"].item()
    for command in ("merge", "publish"):
        (here / command).mkdir()
        monkeypatch.chdir(here / command)
        for archive in ("first", "second", "first"):
            assert sqoop(command, f"../{archive}.tar", "--study", "../tiny.yaml") == 0
        (run,) = package.load_results("../tiny.yaml").to_dict("records")
        assert run["test_error_pct.pair"] == expected
        assert run["origin"] == {"merge": "ada", "publish": "published"}[command]


@pytest.mark.parametrize(
    ("test_set", "model", "message"),
    [
        ({"objects": 2}, "film", "test_sets.t.objects: the released placement needs at least 4"),
        ({"objects": 16}, "film", "test_sets.t.objects: 16 objects.*too crowded"),
        ({"symbols": 9}, "film", "test_sets.t.symbols: unknown key"),
        ({"outputs": "main"}, "film", "says nothing of its scenes"),
        ({"source": "gone"}, "film", "gone does not exist"),
        (PAIR | {"distractors": "distinct"}, "film", "has no effect when placement is neighbours"),
        (PAIR | {"outputs": "nope"}, "film", "test_sets.t.outputs: unknown value"),
        (PAIR | {"outputs": "second"}, "film", "FiLM, rhs 1 is not scored on t"),
        (PAIR, "conv-lstm", "conv-lstm is built for a grid of 4 objects, and cannot take 2"),
    ],
)
def test_faults_show_before_any_job(here, test_set, model, message):
    main = {"cells": [{"model": model}], "metrics": ["test_error_pct.t"]}
    outputs = {"main": main, "second": {"cells": [{"model": "mac"}]}}
    with pytest.raises(SqoopError, match=message):
        checked_study(write_study(test_sets={"t": test_set}, outputs=outputs, **OBJECTS))


def test_only_a_test_set_from_disk_has_seen_questions(here):
    main = {"cells": [{"model": "film"}], "metrics": ["seen_error_pct.t"]}
    with pytest.raises(SqoopError, match="t has no `source`"):
        load_study(write_study(test_sets={"t": PAIR}, outputs={"main": main}))


def test_their_number_has_a_limit(here):
    with pytest.raises(SqoopError, match="test_sets: has 101, and the limit is 100"):
        load_study(write_study(test_sets={f"t{n}": PAIR for n in range(101)}))
