"""`like` and `settings_from`: what a model and a study inherit."""

import colorsys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from sqoop.config.loading import load_study
from sqoop.config.protocol import deviations
from sqoop.config.study_files import parse_assignments
from sqoop.cost.estimates import cpu_seconds, gpu_seconds, memory_mb
from sqoop.errors import SqoopError
from sqoop.exhibits.colours import model_look
from sqoop.study.catalogue import MODELS
from sqoop.study.grid import Study


def study_of(models, cells, base="mini", typed=(), **sections):
    content = {"settings_from": base, "models": models, "outputs": {"main": {"cells": cells}}}
    Path("mine.yaml").write_text(yaml.safe_dump(content | sections))
    return load_study("mine.yaml", parse_assignments(typed))


def cells_of(*arguments, **options):
    return [row.cell for row in study_of(*arguments, **options).rows]


@pytest.mark.parametrize("base", ["paper", "mini", "demo"])
@pytest.mark.parametrize("name", ["attention-find", "mac", "relnet", "stochastic-find"])
def test_a_model_inherits_settings_and_cost_in_any_study(here, base, name):
    cells = [{"model": [name, "mine"], "rhs": 4}]
    built_in, mine = cells_of({"mine": {"like": name}}, cells, base)
    assert (mine.model.options, mine.training) == (built_in.model.options, built_in.training)
    assert mine.name != built_in.name and mine.model.label == "mine"
    assert (cpu_seconds(mine), gpu_seconds(mine)) == (cpu_seconds(built_in), gpu_seconds(built_in))
    assert memory_mb(mine, 1) == memory_mb(built_in, 1)


def test_its_own_section_wins_and_every_part_of_it_names_the_run(here):
    models = {
        "mine": {"like": "attention-find", "class": "a:B", "weight": 1, "training": {"lr": 0.5}},
        "attention-find": {"width": 12},
    }
    study = study_of(models, [{"model": "own", "rhs": 18, "weight": [0.1, 1]}])
    weak, strong = study.cells.values()
    assert (weak.model.options["width"], weak.training.steps, weak.training.lr) == (12, 2500, 0.5)
    assert weak.name != strong.name
    for change in ({"like": "tree-find"}, {"like_revision": 9}):
        assert replace(weak, model=replace(weak.model, **change)).name != weak.name
    assert Study.from_json(study.to_json()).cells == study.cells


def test_typed_settings_reach_it_as_they_reach_the_built_in(here):
    models, cells = {"mine": {"like": "mac", "dim": 8}}, [{"model": "mine"}]
    typed = ["every_model.dim=4", "models.mac.cells=3", "training.steps=7"]
    (cell,) = cells_of(models, cells, typed=typed)
    assert (cell.model.options["dim"], cell.model.options["cells"], cell.training.steps) == (
        4,
        3,
        7,
    )
    with pytest.raises(SqoopError, match=r"models.mac.dim: reaches no cell"):
        study_of(models, cells, typed=["models.mac.dim=4"])


@pytest.mark.parametrize("name", MODELS)
def test_it_has_another_shade_of_the_same_hue(here, name):
    study = study_of({key: {"like": name} for key in "ab"}, [{"model": [name, "own"]}], "smoke")
    colours = [model_look(cell.model, study).colour for cell in study.cells.values()]
    hues = [colorsys.rgb_to_hls(*bytes.fromhex(colour[1:]))[0] for colour in colours]
    assert len(set(colours)) == 3 and hues == pytest.approx([hues[0]] * 3, abs=0.01)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"mine": {"like": "attention"}}, "models.mine.like: unknown value.*'attention-find'"),
        ({"mine": {"like": "mac", "weight": 1}}, "models.mine.weight: unknown key"),
        ({"mine": {"like": "mac", "dim": 3}}, "models.mine.dim: must be even"),
        ({"mine": {"width": 3}}, "needs `class`, `like` or both"),
        ({"film": {"like": "mac"}}, "one of the paper's models"),
        ({"mine": {"class": "a:B"}}, "models.mine.training.steps: is missing.*200,000"),
    ],
)
def test_refusals(here, models, message):
    with pytest.raises(SqoopError, match=message):
        study_of(models, [{"model": "own"}])


@pytest.mark.parametrize(("base", "steps"), [("paper", 200_000), ("demo", 5000)])
def test_a_model_like_no_other_takes_its_studys_usual_steps(here, base, steps):
    (cell,) = cells_of({"mine": {"class": "a:B"}}, [{"model": "own"}], base)
    assert cell.training.steps == steps


def test_adding_one_leaves_the_miniature_its_verdicts(here):
    Path("more.yaml").write_text("extends: mini\nmodels: {mine: {like: film, blocks: 1}}")
    study = load_study("more.yaml")
    assert sum(cell.model.name == "mine" for cell in study.cells.values()) == 6
    assert not deviations(study)


def test_settings_come_without_outputs_questions_or_protocol(here):
    study = study_of({}, [{"model": "transformer", "rhs": 8}], "beyond")
    assert (list(study.outputs), study.questions) == (["main"], ())
    assert (study.title, study.protocol) == ("mine", "none")
    assert study.cells.keys() < load_study("beyond").cells.keys()


def test_an_ancestor_that_gave_only_settings_still_gives_its_outputs_to_another_parent(here):
    Path("quick.yaml").write_text("settings_from: paper\ntraining: {lr: 0.5}")
    Path("both.yaml").write_text("extends: [quick.yaml, paper-text]")
    study = load_study("both.yaml")
    assert study.outputs.keys() == load_study().outputs.keys()
    assert study.outputs["table1"].rows[0].cell.training.lr == 0.5


def test_a_variant_can_change_the_data(here):
    variants = {"small": {"data": {"symbols": 8}}}
    cells = [{"model": "film", "variant": ["default", "small"]}]
    assert [cell.data.symbols for cell in cells_of({}, cells, variants=variants)] == [36, 8]
    with pytest.raises(SqoopError, match=r"data.symbols: reaches no cell"):
        study_of(
            {}, [{"model": "film", "variant": "small"}], typed=["data.symbols=9"], variants=variants
        )
