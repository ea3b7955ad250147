"""Whether a run has fitted or succeeded is asked of the weights that are shown."""

import pytest

from invented import invent_study
from sqoop.analysis.answers import answer_questions
from sqoop.analysis.results import MISFIT
from sqoop.config.loading import load_study
from sqoop.exhibits.beyond import selections
from sqoop.exhibits.figures import draw_figure
from sqoop.exhibits.tables import Section
from sqoop.study.measures import weights_suffix
from support import results_of, write_study

METRICS = ["test_error_pct", "test_error_pct_last"]
# The weights that are best on `val` were taken before the run had learnt anything.
MEASURES = {"test_error_pct": 40, "seen_error_pct": 45}
MEASURES |= {"test_error_pct_last": 0.5, "seen_error_pct_last": 0.1}


def test_tables_figures_and_answers_follow_each_measure(unpublished):
    cells = [{"model": "film"}]
    outputs = {
        "main": {"cells": cells, "metrics": METRICS, "kind": "by-axis"},
        "curves": {"cells": cells, "metrics": METRICS[1], "kind": "learning-curves"},
    }
    questions = {"q": {"tests": [{"cell": "main", "metric": m, "below": 50} for m in METRICS]}}
    study = load_study(write_study(seeds=2, outputs=outputs, questions=questions))
    invent_study(study, unpublished, lambda *_: MEASURES, light=True)
    results = results_of(study, unpublished)

    means, counts = Section(study.outputs["main"], results).table.values[:, -2:].tolist()
    assert means == [f"40.00 ± 0.00{MISFIT}", "0.50 ± 0.00"] and counts == ["0 / 0", "2 / 2"]
    panels = draw_figure(study.outputs["main"], results).axes
    assert [[text.get_text() for text in axes.texts] for axes in panels] == [[MISFIT], []]
    assert MISFIT not in draw_figure(study.outputs["curves"], results).axes[0].get_title()
    (answer,) = answer_questions(results)
    assert [part.verdict for part in answer.parts] == ["not tested", "supported"]
    (misfits,) = selections(results).table["Did not fit seen pairs"]
    assert misfits == "best on held-out at rhs 1; best on seen at rhs 1"


@pytest.mark.parametrize(
    ("measure", "suffix"),
    [
        ("test_loss_by_seen", "_by_seen"),
        ("p_tree_final", "_last"),
        ("test_error_pct.comes_last", ""),
    ],
)
def test_a_measure_says_which_weights_it_describes(measure, suffix):
    assert weights_suffix(measure) == suffix
