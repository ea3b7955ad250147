"""Looking inside: the responses against their definition, the figure, and the published views."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import sqoop as package
from sqoop.analysis.integrity import parse_view
from sqoop.analysis.views import inside_published
from sqoop.config.loading import load_study
from sqoop.data.dataset import paste
from sqoop.data.further_scenes import seen_and_held_out
from sqoop.errors import SqoopError
from sqoop.exhibits.inside_text import observations
from sqoop.exhibits.summary import refresh_summary
from sqoop.store.folders import Store
from sqoop.study.extras import USUAL_VIEW
from sqoop.training.module_responses import Inspector
from sqoop.training.step import first_model
from support import OBJECTS, results_of, sqoop, tiny_run, work, write_study

CPU = torch.device("cpu")


def test_a_response_is_how_far_the_output_moves_without_the_object(tiny_dataset):
    model = first_model(tiny_run("chain-find"), tiny_dataset, CPU).eval()
    (example,) = parse_view(Inspector(model, tiny_dataset, "pixels").view("B above A no")).examples
    scene = example.scene
    assert (scene.symbols[0, :2].tolist(), scene.relations[0], scene.truth()[0]) == (
        [1, 0],
        2,
        False,
    )

    def chain(kept):
        green = paste(scene.symbols[:, kept], scene.centres[:, kept], tiny_dataset.atlas, 32) / 255
        image = torch.tensor(np.stack([0 * green, green, 0 * green], 1), dtype=torch.float32)
        outputs = [model.stem(image)]
        for word in (1, 0, 8):  # B, A and above
            outputs.append(
                model.module(model.module.parametrize(torch.tensor([word])), outputs[-1])
            )
        return outputs[1:]

    whole = chain([0, 1, 2, 3])
    for erased in range(4):
        without = chain([index for index in range(4) if index != erased])
        moves = [(a - b).norm().item() for a, b in zip(whole, without, strict=True)]
        assert example.responses[:, erased] == pytest.approx(moves, rel=1e-2) and min(moves) > 0
    assert example.p_yes == pytest.approx(model.classifier(whole[-1]).softmax(1)[0, 1].item(), 1e-4)
    assert example.attention.tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("sections", [{}, OBJECTS])
@pytest.mark.parametrize(
    ("name", "count"),
    [("mac", 2), ("attention-find", 3), ("stochastic-find", 6), ("tree-vector", 3)],
)
def test_every_kind_of_module_responds_to_every_object(tiny_dataset, name, count, sections):
    run = tiny_run(name, **sections)
    inspector = Inspector(
        first_model(run, tiny_dataset, CPU), tiny_dataset, run.cell.training.input
    )
    view = parse_view(inspector.view(USUAL_VIEW))
    assert [example.is_seen for example in view.examples] == [True, False, False]
    assert view.examples[0].responses.shape == (count, 4) and (view.typical["seen"] > 0).all()
    assert view.examples[0].attention.sum(1) == pytest.approx([1] * count, abs=1e-4)


def test_the_usual_questions_share_a_scene_and_have_both_answers(tiny_dataset):
    examples = seen_and_held_out(tiny_dataset)
    assert len({str(sorted(example.centres[0].tolist())) for example in examples}) == 1
    assert [example.truth()[0] for example in examples] == [examples[0].answers[0], True, False]
    assert [example.answers[0] for example in examples[1:]] == [1, 0]


def test_the_output_and_the_command_draw_the_chosen_questions(here, capsys):
    main = {"kind": "inside", "questions": ["is a left of b? no", "C below D"]}
    cells = [{"model": ["mine", "tree-residual"]}]
    file = write_study(models={"mine": {"like": "mac"}}, outputs={"main": main | {"cells": cells}})
    work(file)
    folder = refresh_summary(load_study(file), Store())
    drawn = folder.figure("main", "svg").read_text()
    assert drawn.count("A left of B? No") == drawn.count("C below D?") == 2
    assert "mine, rhs 1, seed 0" in drawn and "Cell 2" in drawn and "Module 3" in drawn
    assert "Typical responses" in folder.page.read_text()

    runs = package.load_results(file).folder
    assert sqoop("inside", *runs, "--question", "E above F yes", "--out", "look.svg") == 0
    assert Path("look.svg").read_text().count("E above F? Yes") == 2
    assert "Y, held-out pairs" in capsys.readouterr().out
    for words, message in [
        (["--out", "look.svg"], "already exists"),
        (["--out", "look.gif"], "must end in one of"),
        (["--out", "a.png", "--question", "A near B"], "unknown value 'near'"),
        (["--out", "a.png", "--question", "A above Z"], "'Z' is none of the dataset's symbols"),
    ]:
        assert sqoop("inside", runs[0], *words) == 1 and message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ({"kind": "inside", "cells": [{"model": "film"}]}, "film has no modules to look inside"),
        ({"kind": "inside", "questions": ["A B"]}, "is no question"),
        ({"kind": "inside", "questions": ["A above Z"]}, "'Z' is none of the 6 symbols"),
        ({"questions": ["A above B"]}, "only for an output of the kind `inside`"),
    ],
)
def test_refusals(here, output, message):
    with pytest.raises(SqoopError, match=message):
        load_study(write_study(outputs={"main": {"cells": [{"model": "mac"}]} | output}))


def test_the_published_views_are_those_of_the_published_weights(here):
    insides = inside_published(results_of(load_study()))
    runs = package.load_results().dropna(subset="folder").query("seed == 0")
    for model, word, finding in (("tree", "Tree", "alike"), ("chain", "Chain", "for a distractor")):
        (inside,) = [
            each for each in insides if each.title.startswith(f"NMN-{word} (Residual), rhs 1,")
        ]
        assert re.search(f"Module 2 finds Y.*{finding}", observations(inside))
        if model == "chain":  # each takes the time to make the full-size dataset
            run = package.load_run(runs.set_index("model").folder[f"{model}-residual"])
            again = parse_view(Inspector(run.model, run.dataset, "pixels").view(USUAL_VIEW))
            for ours, stored in zip(again.examples, inside.examples, strict=True):
                assert ours.responses == pytest.approx(stored.responses, rel=1e-3)
            assert again.typical["held_out"] == pytest.approx(
                inside.usual.typical["held_out"], 1e-3
            )


def test_a_figure_with_too_many_questions_is_refused_before_any_work(here, capsys):
    questions = [f"{x} above {y}" for x in "ABCDEF" for y in "ABCDEF" if x != y]
    cells = [{"model": "tree-find", "rhs": [1, 2, 3]}]
    main = {"kind": "inside", "questions": questions, "cells": cells}
    assert sqoop("status", "--study", write_study(outputs={"main": main})) == 1
    assert sqoop("inside", *"abc", *(f"--question={q}" for q in questions), "--out", "a.png") == 1
    assert capsys.readouterr().err.count("make 90 to draw, and the limit is 60") == 2
