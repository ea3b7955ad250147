"""Any setting as an axis, and a study's own questions."""

import shlex
from pathlib import Path

import pytest

from sqoop.config.loading import load_study
from sqoop.config.protocol import deviations
from sqoop.errors import SqoopError
from sqoop.study.selectors import rerun_command, select
from support import tiny_run, write_study

GROUP = {
    "model": "mac",
    "training.lr": [1e-4, 1e-3],
    "data.distractors": ["released", "distinct"],
    "cells": [1, 2],
}


def test_a_group_is_every_combination_and_each_is_selected_by_its_own_command(here):
    study = load_study(write_study(cells=[GROUP]))
    output = study.outputs["main"]
    found = {
        (c.training.lr, c.data.distractors, c.model.options["cells"]) for c in study.cells.values()
    }
    assert len(found) == len(output.rows) == 8 and len(study.datasets) == 2
    for row in output.rows:
        words = shlex.split(rerun_command(study, output, row))
        assert select(study, "main", words[3:-2])[1] == row
    _, row = select(study, "main", ["lr=1e-3", "distractors=released", "cells=2"])
    assert row.runs == [tiny_run("mac")]  # equal settings are the same run


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"training.rate": [1]}, ["cells[0].training.rate", "training.lr"]),
        ({"data.distractors": ["none"]}, ["data.distractors", "'none'", "appendix"]),
        ({"training.lr": [1e-3, "fast"]}, ["training.lr", "a number", "'fast'"]),
        ({"model.blocks": [1]}, ["mac has no such option", "dim"]),
        ({"lr": [1e-3], "training.lr": [1]}, ["training.lr a second time"]),
        ({"training.lr": []}, ["training.lr", "is empty"]),
    ],
)
def test_a_wrong_axis_is_named_with_the_valid_choices(change, words, here):
    with pytest.raises(SqoopError) as error:
        load_study(write_study(cells=[{"model": "mac"} | change]))
    assert all(word in str(error.value) for word in words)


@pytest.mark.parametrize("key", ["x", "rows", "columns"])
def test_a_layout_can_name_only_the_outputs_axes(key, here):
    with pytest.raises(SqoopError, match=rf"outputs.main.{key}: .*'steps'.*training.lr"):
        load_study(write_study(outputs={"main": {"cells": [GROUP], key: "steps"}}))


def test_an_added_axis_costs_the_paper_no_verdict():
    mine = {"cells": [{"model": "film", "rhs": 1, "lr": [3e-4, 1e-3]}]}
    study = load_study(overrides={"outputs": {"mine": mine}})
    assert len(study.runs) == 485 and not deviations(study)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ({"cell": "main"}, "needs a `cell`, and a bound"),
        ({"cell": "main", "above": 2, "below": 1}, "nothing is both"),
        ({"cell": "main rhs=9", "below": 1}, r"tests\[0\].cell: .*no 9"),
        ({"cell": "main", "minus": "other", "below": 1}, r"tests\[0\].minus: .*main"),
        ({"cell": "main", "metric": "speed", "below": 1}, "metric: .*test_error_pct"),
    ],
)
def test_a_wrong_question_is_named(test, message, here):
    with pytest.raises(SqoopError, match=message):
        load_study(write_study(questions={"why": {"tests": [test]}}))


def test_of_several_extended_studies_the_later_wins_and_a_shared_base_counts_once(here):
    Path("a.yaml").write_text("{extends: smoke, seeds: 2, training: {steps: 7}}")
    Path("b.yaml").write_text("{extends: smoke, seeds: 3}")
    Path("c.yaml").write_text("extends: [a.yaml, b.yaml]")
    (row,) = load_study("c.yaml").outputs["quick"].rows
    assert (row.seeds, row.cell.training.steps) == ((0, 1, 2), 7)


def test_beyond_is_the_miniature_of_its_twin_and_shares_the_miniatures_runs():
    small, full, mini = map(load_study, ("beyond", "beyond-full", "mini"))
    assert [row.keys for row in small.rows] == [row.keys for row in full.rows]
    assert small.questions == full.questions and {len(row.seeds) for row in small.rows} == {5}
    assert {cell.input_shape for cell in full.cells.values()} == {(3, 64)}
    for study, base in ((small, mini), (full, load_study())):
        released = [r for r in study.outputs["scenes"].rows if r.cell.data.placement == "released"]
        assert len(released) == 8 and {row.cell.name for row in released} <= base.cells.keys()
