"""The miniature is judged on the paper's claims, in its own words, and never on its numbers."""

import re
from collections import Counter

import pytest

from invented import as_the_paper_says, invent_study
from sqoop.analysis.records import Records
from sqoop.analysis.results import MISFIT
from sqoop.config.loading import load_study
from sqoop.config.protocol import deviations, notice
from sqoop.exhibits.figures import draw_figure
from sqoop.exhibits.summary import refresh_summary
from sqoop.storage import digest
from support import read_csv, results_of, sqoop


def test_it_is_the_papers_grid_on_the_papers_datasets(study):
    mini = load_study("mini")

    def grid(of):
        return {name: [(r.keys, r.seeds) for r in o.rows] for name, o in of.outputs.items()}

    assert grid(mini) == grid(study) and mini.datasets == study.datasets
    assert len(mini.runs) == 480 and not mini.runs.keys() & study.runs.keys()
    assert not deviations(mini) and "in the miniature" in notice(mini)


@pytest.mark.parametrize(
    ("reference", "change"),
    [
        ("mini", {"models": {"mac": {"training": {"steps": {1: 9}}}}}),
        ("mini", {"variants": {"dim. 64": {"dim": 64}}}),
        ("mini", {"protocol": "paper"}),
        ("paper", {"protocol": "miniature"}),
    ],
)
def test_other_settings_are_not_the_miniature(reference, change):
    assert deviations(load_study(reference, change))


def test_verdicts_are_worded_and_unfitted_cells_are_marked(unpublished, capsys):
    kept = ("figure3", "figure4", "table1")
    outputs = {name: None for name in load_study().outputs if name not in kept}
    mini = load_study("mini", {"outputs": outputs})
    unfitted = [("chain-find", "35"), ("stochastic-residual", "18")]

    def measures(row, seed):
        seen = 14.0 if (row.keys["model"], row.keys["rhs"]) in unfitted else 0.9
        return as_the_paper_says(row, seed) | {"seen_error_pct": seen, "seen_error_pct_last": seen}

    invent_study(mini, unpublished, measures, origin="published", light=True)
    folder = refresh_summary(mini, unpublished)
    claims, cells, page = read_csv(folder.claims), read_csv(folder.cells), folder.page.read_text()
    assert len({row["claim"] for row in claims}) == 13
    assert claims[0]["claim_verdict"] == "supported in the miniature"
    badges = re.findall(r'<span class="verdict [^"]*">([^<]*)<', page)
    verdicts = [*badges, *(row[key] for row in claims for key in ("verdict", "claim_verdict"))]
    assert badges and all(verdict.endswith(" in the miniature") for verdict in verdicts)
    printed = [row for row in cells if row["paper_mean"]]
    assert len(printed) == 40 and "31.89 ± 0.75" in page
    assert not any(row["verdict"] or row["difference_low"] for row in cells)

    assert {(r["model"], r["rhs"]) for r in cells if r["did_not_fit"] == "true"} == set(unfitted)
    assert {row["claim"] for row in claims if row["did_not_fit"] != "0"} == {"6", "9"}
    assert f"{MISFIT} 14.0% wrong" in page and r"\dag" in folder.table("table1", "tex").read_text()
    for name in ("figure3", "figure4"):
        figure = draw_figure(mini.outputs[name], results_of(mini, unpublished))
        texts = [t.get_text() for axes in figure.axes for t in (*axes.texts, axes.title)]
        keys = [
            t.get_text() for f in (figure, *figure.subfigs) for box in f.legends for t in box.texts
        ]
        assert Counter("".join(texts))[MISFIT] == keys.count("Did not fit seen pairs") == 1
        lines = [k for f in (figure, *figure.subfigs) for box in f.legends for k in box.get_lines()]
        (mark,) = (k.get_marker() for k in lines if k.get_label() == "Did not fit seen pairs")
        assert len(mark.to_polygons()) == 1 and mark.get_extents().height > mark.get_extents().width

    assert sqoop("check", "table1", "--study", "mini", "--published") == 0
    said = capsys.readouterr().out
    assert (
        "Claims in the miniature: " in said
        and "Printed values" not in said
        and "did not fit" in said
    )
    assert not list(Records(load_study(), unpublished).everything())


@pytest.mark.parametrize("name", ["mini", "beyond", "priors"])
def test_its_settings_are_frozen(stored, name):
    names = digest(sorted(load_study(name).runs))
    assert names == stored(f"runs of {name}", 1, names)
