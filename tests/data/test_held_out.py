"""Scenes from disk are refused if their parts are not what reports call them."""

from dataclasses import replace
from pathlib import Path

import pytest

from invented import invent_study
from sqoop import load_results, write_dataset
from sqoop.config.loading import load_study
from sqoop.data.released import export_released
from sqoop.errors import SqoopError
from sqoop.store.folders import Store
from sqoop.training.study_checks import checked_study
from support import sqoop, write_study

SCENE = [("A", 10, 20), ("B", 40, 30), ("C", 10, 50)]


def asking(*questions):
    return [(SCENE, question.split()) for question in questions]


def study_of(source, rhs=1):
    return write_study(extends=[], seeds=1, data={"source": source, "rhs": rhs})


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("test", "1 of the 2 examples of test ask a question that is also in train.*A above B"),
        ("val", "1 of the 2 examples of val ask a question that is also in train.*A above B"),
        ("val_seen", "1 of the 2 examples of val_seen ask about a pair that is not.*B above A"),
    ],
)
def test_a_mixed_part_is_refused_before_any_job(here, part, message):
    parts = {"train": asking("A above B"), "val": asking("A above C"), "test": asking("C above B")}
    write_dataset("mine", **parts | {part: asking("B above A", "A above B")})
    with pytest.raises(SqoopError, match=message):
        checked_study(study_of("mine"))


@pytest.mark.parametrize("source", ["file", "folder"])
def test_a_leak_is_refused_by_every_route(tiny_dataset, here, capsys, source):
    leaky = replace(
        tiny_dataset, parts=tiny_dataset.parts | {"test": tiny_dataset.part("val_seen")}
    )
    leaky.save(Path("file")) if source == "file" else export_released(leaky, Path("folder"))
    message = f"{source}: 32 of the 32 examples of test ask a question that is also in train"
    with pytest.raises(SqoopError, match=message):
        checked_study(study_of(source))
    assert (
        sqoop("train", "--study", "smoke", "--model", "film", "--data", source, "--out", "r") == 1
    )
    assert message in capsys.readouterr().err
    invent_study(load_study("tiny.yaml"), Store(), lambda *_: {"test_error_pct": 1}, light=True)
    with pytest.raises(SqoopError, match=message):
        load_results("tiny.yaml")


@pytest.mark.parametrize(("rhs", "split"), [(5, "usual"), (1, "relation")])
def test_the_control_with_every_pair_and_a_held_out_relation_are_no_leak(here, rhs, split):
    splits = {"relation": {"pairs": ["AB"], "held_out_relations": {"above": ["AB"]}}}
    words = ["--study", write_study(splits=splits), "--rhs", rhs, "--split", split]
    assert sqoop("generate", *words, "--out", "file") == 0
    assert checked_study(study_of("file", rhs)).runs
