"""Which of two settings wins, and that one which cannot win is refused."""

import re
from pathlib import Path

import pytest

from sqoop.config.loading import load_study
from sqoop.config.study_files import parse_assignments
from sqoop.errors import SqoopError
from support import write_study

SECTIONS = {
    "models": {"mac": {"dim": 4, "training": {"steps": 6, "lr": 0.1}}},
    "variants": {"long": {"training": {"steps": 7}}, "spare": {"dim": 2}},
}


def typed(study, *words):
    return load_study(study, parse_assignments(words))


def test_what_is_typed_reaches_every_model_of_the_miniature():
    cells = typed("mini", "training.steps=100", "every_model.width=4").cells.values()
    assert {(cell.training.steps, cell.model.options["width"]) for cell in cells} == {(100, 4)}


def test_it_beats_a_models_section_but_no_axis_variant_or_typed_section(here):
    cells = [{"model": "mac", "variant": ["default", "long"]}, {"model": "mac", "steps": 8}]
    study = write_study(cells=[*cells, {"model": "film"}], **SECTIONS)
    rows = typed(
        study, "training.steps=2", "every_model.dim=6", "models.film.training.steps=3"
    ).rows
    assert [row.cell.training.steps for row in rows] == [2, 7, 8, 3]
    assert (rows[0].cell.model.options["dim"], rows[0].cell.training.lr) == (6, 0.1)


@pytest.mark.parametrize(
    "words",
    [
        "models.film.blocks=3",
        "models.film.training.lr=1",
        "every_model.g_width=3",
        "every_model.cells=3",
        "models.mac.cells=3",
        "training.steps=2",
        "models.mac.training.steps=2",
        "training.lr=1 models.mac.training.lr=2",
        "variants.spare.dim=8",
        "data.rhs=3",
        "seeds=4",
    ],
)
def test_a_typed_setting_that_reaches_no_cell_is_refused(words, here):
    cells = [{"model": "mac", "variant": "long", "rhs": 2, "cells": [1, 2], "seeds": 2}]
    study = write_study(cells=cells, **SECTIONS)
    with pytest.raises(SqoopError, match=f"^{re.escape(words.partition('=')[0])}: reaches no cell"):
        typed(study, *words.split())
    assert typed(study, "variants.long.training.steps=9").rows[0].cell.training.steps == 9


@pytest.mark.parametrize(
    ("extends", "steps"),
    [
        ("[mine.yaml, smoke]", 20),
        ("[smoke, mine.yaml]", 4),
        ("[mine.yaml, sibling.yaml]", 4),  # their shared ancestor is applied once
        ("[sibling.yaml, both.yaml]", 20),
    ],
)
def test_the_later_of_two_extended_studies_wins(extends, steps, here):
    Path("mine.yaml").write_text("{extends: smoke, training: {steps: 4}}")
    Path("sibling.yaml").write_text("{extends: smoke, title: Sibling}")
    Path("both.yaml").write_text("extends: [mine.yaml, smoke]")
    Path("study.yaml").write_text(f"extends: {extends}")
    assert load_study("study.yaml").rows[0].cell.training.steps == steps


@pytest.mark.parametrize(
    ("steps", "share", "expected"),
    [(500_000, "10%", 50_000), (20, "1%", 1), (500_000, "50%", "at most"), (20, "0%", "at least")],
)
def test_a_share_of_the_steps_has_the_limits_of_a_number(steps, share, expected, here):
    study = write_study(training={"steps": steps, "validate_every": share})
    if isinstance(expected, int):
        assert load_study(study).rows[0].cell.training.validate_every == expected
    else:
        with pytest.raises(SqoopError, match=rf"validate_every \({share} of .*must be {expected}"):
            load_study(study)
