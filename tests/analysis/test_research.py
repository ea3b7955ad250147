"""Axes in tables and figures, a study's questions, and one model against another."""

from itertools import pairwise

import matplotlib
import numpy as np
import pytest
from scipy import stats

from invented import invent, invent_study, save
from sqoop.analysis.answers import answer_questions
from sqoop.analysis.comparison import compare, usual_pairs
from sqoop.analysis.departures import departures
from sqoop.analysis.records import Records
from sqoop.commands.check import check
from sqoop.config.loading import load_study
from sqoop.exhibits.figures import draw_figure
from sqoop.exhibits.style import SETTINGS
from sqoop.exhibits.summary import refresh_summary
from sqoop.exhibits.tables import Section
from sqoop.store.folders import Store
from support import read_csv, results_of, sqoop, write_study

CELLS = [{"model": ["film", "mac"], "lr": [1e-3, 1e-4]}]
ERRORS = {("film", 1e-4): 10, ("film", 1e-3): 20, ("mac", 1e-4): 30, ("mac", 1e-3): 21}


def filled(store, **sections):
    def measures(row, seed):
        return {"test_error_pct": ERRORS[row.keys["model"], row.cell.training.lr] + seed - 1}

    study = load_study(write_study(cells=CELLS, seeds=3, **sections))
    invent_study(study, store, measures, light=True)
    return study, results_of(study, store)


def test_an_axis_is_a_column_of_the_csvs_a_tables_rows_or_columns_and_a_figures_x(unpublished):
    outputs = {
        "main": {"cells": CELLS, "kind": "by-axis", "x": "lr"},
        "turned": {"cells": CELLS, "rows": "lr", "columns": "model"},
    }
    study, results = filled(unpublished, outputs=outputs)
    across, turned = (Section(study.outputs[name], results).table for name in outputs)
    assert list(across) == ["model", "rhs", "lr 0.001", "lr 0.0001"]
    assert across.values.tolist()[2] == ["MAC", "1", "21.00 ± 1.00", "30.00 ± 1.00"]
    assert list(turned) == ["lr", "rhs", "FiLM", "MAC"]
    assert turned.values.tolist()[2] == ["0.0001", "1", "10.00 ± 1.00", "30.00 ± 1.00"]
    (axes,) = draw_figure(study.outputs["main"], results).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0.0001", "0.001"]
    assert [30, 21] in [list(line.get_ydata()) for line in axes.lines]
    folder = refresh_summary(study, unpublished)
    for file in (folder.runs, folder.cells, folder.curves, folder.table("main", "csv")):
        assert {row["training.lr"] for row in read_csv(file)} == {"0.001", "0.0001"}
    run = read_csv(folder.runs)[0]
    assert (run["parameters"], run["train_seconds"]) == ("1000", "90") and "val_error_pct" in run


def test_lines_differ_in_grey_and_learning_curves_show_every_run_twice(unpublished):
    kinds = {"main": "error-by-split", "curves": "learning-curves"}
    outputs = {name: {"cells": CELLS, "kind": kind} for name, kind in kinds.items()}
    study, results = filled(unpublished, outputs=outputs)
    (legend,) = draw_figure(study.outputs["main"], results).subfigs[0].legends
    assert len({line.get_marker() for line in legend.legend_handles[:4]}) == 4
    output = study.outputs["curves"]
    for axes, row in zip(draw_figure(output, results).axes, output.rows, strict=True):
        drawn = [list(line.get_ydata()) for line in axes.lines]
        for run in results.shown(row).record:
            assert all(
                list(run.curves[f"{part}_error_pct"]) in drawn for part in ("val", "val_seen")
            )


def test_questions_get_verdicts_from_students_and_welchs_intervals(unpublished):
    film, mac = (f"main model={name} lr=1e-3" for name in ("film", "mac"))
    tests = [{"cell": film, "below": bound} for bound in (22, 21, 19, 18)]
    tests.append({"cell": mac, "minus": film, "above": 5})
    (answer,) = answer_questions(filled(unpublished, questions={"q": {"tests": tests}})[1])
    verdicts = [part.verdict for part in answer.parts]
    assert verdicts == ["supported", *["inconclusive"] * 2, *["contradicted"] * 2]
    welch = stats.ttest_ind([20, 21, 22], [19, 20, 21], equal_var=False).confidence_interval(0.9)
    assert answer.parts[4].estimate.interval == pytest.approx(welch)


def test_check_prints_the_answers_of_the_outputs_named_and_a_no_is_no_failure(unpublished):
    outputs = {"main": {"cells": CELLS}, "one": {"cells": [{"model": "film", "lr": 1e-3}]}}
    questions = {
        name: {"ask": f"Is {name} good?", "tests": [{"cell": cell, "below": bound}]}
        for name, cell, bound in [("film", "one", 25), ("mac", "main model=mac lr=1e-3", 5)]
    }
    records = Records(filled(unpublished, outputs=outputs, questions=questions)[0], unpublished)
    text, status = check(records, [])
    words = " ".join(text.split())
    assert "supported question 1: Is film good?" in words and "mean 20.00 [18.31, 21.69]" in words
    assert "contradicted question 2: Is mac good?" in words and status == 0
    text, _ = check(records, ["one"])
    assert "Is film good?" in text and "Is mac good?" not in text


def test_a_comparison_is_mann_whitneys_share_and_welchs_interval():
    ours, theirs = np.array([1, 4, 4, 9, 2.5]), np.array([4, 3, 12, 8, 7, 6.0])
    found = compare(ours, theirs)
    assert found["p_improvement"] == pytest.approx(stats.mannwhitneyu(theirs, ours).statistic / 30)
    assert found["difference"] == pytest.approx(ours.mean() - theirs.mean())
    welch = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert (found["difference_low"], found["difference_high"]) == pytest.approx(welch)
    assert np.isnan(compare(ours[:1], theirs)["difference_low"])


def test_equal_models_with_five_seeds_differ_about_once_in_twenty():
    found = [compare(*pair) for pair in np.random.default_rng(0).normal(size=(2000, 2, 5))]
    rate = np.mean([f["difference_low"] * f["difference_high"] > 0 for f in found])
    assert rate == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize(
    ("trained", "pairs"),
    [
        ([], []),
        (["film", "tree-find"], [("tree-find", "film")]),
        (["film", "mac"], [("film", "mac")]),
        (["film", "transformer"], [("transformer", "film")]),
    ],
)
def test_a_model_without_runs_keeps_no_others_from_being_compared(unpublished, trained, pairs):
    cells = [{"model": ["film", "mac", "tree-find", "transformer"]}]
    study = load_study(write_study(cells=cells, seeds=1))
    for run in study.runs.values():
        if run.cell.model.name in trained:
            save(unpublished, invent(run, {"test_error_pct": 5}))
    assert usual_pairs(results_of(study, unpublished)) == pairs


def test_compare_prints_each_pair_of_cells_or_says_what_is_wrong(unpublished, capsys):
    filled(unpublished)
    assert sqoop("compare", "film", "mac", "--study", "tiny.yaml") == 0
    said = capsys.readouterr().out
    assert "-20.00 [" in said and said.count(" 1.00\n") and "Welch" in said
    assert sqoop("compare", "film", "relnet", "--study", "tiny.yaml") == 1
    assert "film, mac" in capsys.readouterr().err


def test_departures_follow_the_settings(unpublished):
    def listed(*study):
        found = departures(results_of(load_study(*study), unpublished))
        return {line[0]: list(line[1:]) for line in found.values}

    assert listed("paper-text").keys() == {"scenes", "font"}
    assert listed("paper")["training.lr"] == ["0.0001", "0.0003", "FiLM", "as in the authors' code"]
    text, ours, models, note = listed("paper")["training.structure_lr"]
    assert (text, ours, note) == ("0.0001", "0.001", "as in the authors' code")
    assert models.count("N2NMN") == len(models.split(", ")) == 3
    changed = listed("paper-text", {"training": {"beta1": 0.5}})
    assert changed["training.beta1"] == ["0.9", "0.5", "all", ""]
    assert listed("mini")["training.input"][:3] == ["pixels", "objects", "all"]
    assert listed("mini")["model.width"][2] == "all but Attention N2NMN"


def test_the_published_tipping_point_stays_within_a_probability_and_its_ticks_apart(here):
    study = load_study("beyond")
    with matplotlib.rc_context(SETTINGS):
        figure = draw_figure(study.outputs["tipping"], results_of(study))
        figure.draw_without_rendering()
    p_tree = figure.axes[0]
    (bar,) = p_tree.collections[0].get_segments()  # 0.80 ± 0.45
    assert bar[:, 1] == pytest.approx([0.35, 1], abs=0.01) and max(p_tree.get_yticks()) == 1
    boxes = [label.get_window_extent() for label in p_tree.get_xticklabels()]
    assert len(boxes) == 7 and all(b.x0 - a.x1 > a.width / 3 for a, b in pairwise(boxes))


def test_each_kind_of_scene_has_its_own_shortcut_line_over_its_own_cells(here):
    study = load_study("beyond")
    for axes in draw_figure(study.outputs["scenes"], results_of(study)).axes:
        released, neighbours = (line for line in axes.lines if "shortcut" in line.get_label())
        assert "released" in released.get_label() and "neighbours" in neighbours.get_label()
        assert [*released.get_xdata(), *neighbours.get_xdata()] == [0, 0.5, 0.5, 1]
        assert released.get_ydata()[0] < 15 and neighbours.get_ydata()[0] >= 35


def test_a_line_looks_the_same_in_every_panel(tmp_path):
    beyond = load_study("beyond")
    figure = draw_figure(beyond.outputs["scenes"], results_of(beyond, Store(tmp_path)))
    generic, modular = (
        {
            key.get_label(): (key.get_marker(), key.get_linestyle(), key.get_color())
            for key in part.legends[0].get_lines()
            if "Tree" in key.get_label()
        }
        for part in figure.subfigs
    )
    assert len(set(generic.values())) == 2 and generic == modular
