"""The default study has the authors' settings, and stored runs keep their folders."""

import json
from pathlib import Path

import pytest

from sqoop.config.loading import load_study
from sqoop.config.protocol import deviations, notice
from support import ROOT

V1 = ROOT / "tests/formats/v1"
# The number of seeds of each cell, as 0.2.0 resolved its two studies.
CELLS = json.loads((V1 / "cells.json").read_text())


def folders(study):
    return {f"{cell}/seed{seed}" for cell, seeds in CELLS[study].items() for seed in range(seeds)}


def test_the_default_study_has_the_authors_settings():
    for cell in load_study().cells.values():
        name, options, training = cell.model.name, cell.model.options, cell.training
        encoder = {"film": "gru", "conv-lstm": "bigru", "relnet": "bigru"}.get(name)
        assert (options["norm_init"], options.get("encoder")) == ("uniform", encoder)
        assert options.get("g", "linear") == "linear" and cell.data.held_out == "all"
        assert (training.eps, training.lr) == (1e-8, 3e-4 if name == "film" else 1e-4)
        assert name != "attention-find" or training.steps == 50_000
    released = load_study("released-code").cells.values()
    assert {cell.model.options["norm_init"] for cell in released} == {"uniform"}


STRUCTURED = ("stochastic-residual", "stochastic-find", "attention-find")
CODES_RATE = {"models": {name: {"training": {"structure_lr": 1e-3}} for name in STRUCTURED}}


@pytest.mark.parametrize("named", [("paper-text", CODES_RATE), (str(V1 / "config.yaml"),)])
def test_the_frozen_defaults_have_the_480_folders_of_0_2_0_and_labelled_verdicts(named):
    study = load_study(*named)
    assert study.runs.keys() == folders("paper") and len(study.runs) == 480
    assert not study.runs.keys() & load_study().runs.keys()
    assert (study.protocol, deviations(study)) == ("defaults", [])
    assert "the paper's text" in notice(study) and "the code's rate" in notice(study)


def test_the_papers_text_trains_structure_at_its_one_rate_and_renames_no_other_run():
    study = load_study("paper-text")
    assert (study.protocol, deviations(study)) == ("paper-text", [])
    assert "the paper's text" in notice(study)
    stored = folders("paper")
    for name, run in study.runs.items():
        if run.cell.model.name in STRUCTURED:
            assert run.cell.training.structure_lr == run.cell.training.lr == 1e-4
        else:
            assert name in stored


def test_a_mix_of_both_settings_gets_no_verdict():
    assert deviations(load_study(overrides={"every_model": {"norm_init": "ones"}}))
    assert deviations(load_study("paper-text", {"training": {"eps": 1e-8}}))


def test_a_study_wide_rate_reaches_film_under_the_papers_text(here):
    Path("mine.yaml").write_text("{extends: paper-text, training: {lr: 0.5}}")
    cells = load_study("mine.yaml").cells.values()
    assert {cell.training.lr for cell in cells} == {0.5}


def test_stored_cells_of_the_released_code_are_named_by_their_stored_study(here):
    text = (V1 / "released-code.yaml").read_text()
    Path("copy.yaml").write_text(text.replace("extends: paper", "extends: paper-text"))
    assert load_study("copy.yaml", CODES_RATE).runs.keys() == folders("released-code")
