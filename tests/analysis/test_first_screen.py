"""What a reader sees first: findings that follow the records, and a figure that can be read."""

import re
from itertools import combinations
from statistics import mean, stdev

import matplotlib
import pytest
from browsing import PHONE, box, find, find_all, text, visit

from invented import invent_study
from sqoop.analysis.answers import answer_questions
from sqoop.analysis.claims import judge_claims
from sqoop.config.loading import load_study
from sqoop.config.protocol import notice
from sqoop.exhibits.figures import draw_for_the_page
from sqoop.exhibits.key_findings import answer, key_findings
from sqoop.exhibits.style import SETTINGS
from sqoop.exhibits.summary import refresh_summary
from sqoop.exhibits.tables import Section
from sqoop.training import stages
from support import (
    published_at_rhs_1,
    published_record,
    published_records,
    read_csv,
    results_of,
    write_study,
)


def error(study, model):
    records = published_at_rhs_1(study, model)
    return f"{mean(r['measures']['test_error_pct'] for r in records):.1f}%"


def test_the_paper_reports_with_nothing_trained(default, study):
    assert {r["origin"] for r in read_csv(default / "results/paper/cells.csv")} <= {"", "published"}
    assert not (default / "results/runs").exists()
    assert "Missing metadata" not in (default / "report.log").read_text()
    report = (default / "report.html").read_text()
    assert all(output.title in report for output in study.outputs.values()) and "evaluate" in report
    assert "1. Start here" in report
    claims = read_csv(default / "results/paper/claims.csv")
    assert {row["verdict"] for row in claims if not row["origin"]} <= {"not run"}
    assert {int(row["claim"]) for row in claims} == set(range(1, 14))


def test_the_default_page_leads_with_the_full_size_runs_and_keeps_the_miniature_closed(
    default, browser
):
    visit(browser, default / "alone.html")
    (first, alike, apart, *_), miniature = (
        find_all(browser, "#findings li"),
        find(browser, "#miniature"),
    )
    assert box(first)["bottom"] < 400 and box(find(browser, "#runs"))["top"] < 600
    assert "in 2 of 7" in text(alike) and "MAC, rhs 1 is 15.4% against 13.7%" in text(alike)
    assert "FiLM, rhs 1 is lower, at 25.1% against 34.7%" in text(apart)
    assert "from 0.03 to 1.00 and none near the paper's 0.56" in text(apart)
    assert len(find_all(browser, "#runs g circle")) == 52 + 5  # five have a p(tree) too
    leads = {each.get_attribute("id"): text(each) for each in find_all(browser, ".leads figure")}
    flattered = {name: "flatter that cell" in said for name, said in leads.items()}
    assert flattered == {"lead-figure4": False, "lead-figure5": True, "lead-figure6": True}
    assert "flatter that cell" in text(find(browser, "#findings .notice"))
    assert "One object is enough for 85% accuracy" in text(find(browser, "#findings"))
    assert "mean lower" in text(find(browser, "#output-figure3 .values"))
    inside = text(find(browser, "#inside"))
    assert "at full size" in inside and inside.count("On average over 200 scenes") == 5
    assert "Attention N2NMN, rhs 18, seed 5." in inside  # the first of its runs that has a view
    assert (
        box(find(browser, "#inside figcaption"))["top"] < box(find(browser, "#inside img"))["top"]
    )

    assert text(miniature).strip().endswith("MAC, rhs 1 errs 40% in it, and 15% at full size.")
    find(miniature, "summary").click()
    for model in ("tree-residual", "chain-residual"):
        assert error("paper", model) in text(first) and error("mini", model) in text(miniature)
    assert error("mini", "mac") in text(miniature) and "13.7%" in text(miniature)
    assert "not the paper\N{RIGHT SINGLE QUOTATION MARK}s protocol" in text(miniature)
    assert "select_from" in text(find(miniature, "figcaption"))
    figure = box(find(miniature, "img"))
    assert figure["width"] == box(miniature)["width"] > 2 * figure["height"]
    visit(browser, default / "alone.html", PHONE)
    find(browser, "#miniature summary").click()
    assert box(find(browser, "#miniature img"))["width"] > 800  # It scrolls, and does not shrink.


def test_layout_rate_stands_beside_table_1_and_figure_4_as_a_shortened_study(default, browser):
    visit(browser, default / "alone.html")
    aside, shortened = find(browser, "#output-table1 aside"), load_study("layout-rate")
    assert "cannot reproduce it" in text(aside) and "after a pilot" in text(aside)
    for said, question in zip(find_all(aside, "li"), shortened.questions, strict=True):
        assert text(said).startswith(question.ask)
    lines, rows = find_all(aside, "tbody tr"), shortened.cell_rows.values()
    for line, row in zip(lines, rows, strict=True):
        ends = [record["measures"]["p_tree_final"] for record in published_records(row)]
        assert text(find(line, "td")).startswith(f"{mean(ends):.2f} ± {stdev(ends):.2f}")
    assert not find_all(aside, ".verdict") and len(find_all(browser, "aside")) == 2
    assert box(find(browser, "#output-figure4 aside img"))["height"] > 100


def test_a_commit_on_the_page_keeps_the_note_that_it_was_not_all_the_code(default):
    (record, *_) = published_at_rhs_1("paper", "film")
    commit, note = record["training"][0]["commit"].split("+")
    assert f"{commit[:10]}+{note}" in (default / "alone.html").read_text()


@pytest.mark.parametrize(
    ("errors", "judged", "tally"),
    [
        ({"tree-residual": [0.1, 0.2, 0.1, 0.2]}, "", ""),
        (
            {"tree-residual": [0.1, 0.2, 0.1, 0.2, 0.1]},
            ", but 1 of their {} tests has one",
            "1 is supported (in claim 1). ",
        ),
        (
            {
                "tree-residual": [0.1, 0.2, 0.1, 0.2, 0.1],
                "tree-find": [0.1, 0.2, 0.1, 0.2, 4],
                "chain-residual": [47, 46, 48, 47, 45],
            },
            ", but 4 of their {} tests have one",
            "3 are supported (in claims 1, 6 and 8) and 1 is inconclusive (in claim 1). ",
        ),
    ],
)
def test_whole_cells_have_their_verdicts_told_before_any_claim_has_one(
    unpublished, study, errors, judged, tally
):
    def measures(row, seed):
        found = errors.get(row.keys["model"], []) if row.cell.data.rhs == 1 else []
        return seed < len(found) and {"test_error_pct": found[seed]}

    invent_study(study, unpublished, measures, light=True)
    results = results_of(study, unpublished)
    claims = judge_claims(results)
    judged = judged.format(sum(len(claim.parts) for claim in claims))
    assert (
        f"None of the paper's 13 claims has a verdict yet{judged}.",
        f"{tally}A claim is supported only when all its runs exist.",
    ) in key_findings(results, claims)


def test_a_whole_study_has_no_miniature_and_its_numbers_are_set_right(grid, browser):
    visit(browser, grid / "alone.html")
    assert not find_all(browser, "#miniature") and box(find(browser, "#lead"))["top"] < 600
    assert "13 are supported" in text(find(browser, "#findings"))
    values = find_all(browser, "#output-table1 .values tbody td:nth-of-type(1) a")
    assert len(values) == 12 and len({round(box(value)["right"]) for value in values}) == 1
    clipped = "return [...document.querySelectorAll('.scroll')]"
    clipped += ".filter(e => e.checkVisibility() && e.scrollWidth > e.clientWidth).length"
    assert not browser.execute_script(clipped)
    names = [text(link) for link in find_all(browser, "#claim-6 tbody a")]
    assert "cell" not in names
    for output, seeds in {"figure3": 5, "figure7": 10, "table2": 15}.items():
        said = text(find(browser, f"#output-{output}"))
        assert f" of {seeds}" in said and "more or fewer seeds" in said


def test_the_wide_figure_names_each_line_once_and_no_two_names_touch(here):
    mini = load_study("mini")
    with matplotlib.rc_context(SETTINGS):
        figure = draw_for_the_page(mini.outputs["figure3"], results_of(mini))
        figure.draw_without_rendering()
    generic, modular = ([t for t in axes.texts if t.arrow_patch] for axes in figure.axes)
    assert (len(generic), len(modular)) == (5, 6)
    for labels in (generic, modular):
        boxes = [matplotlib.text.Text.get_window_extent(label) for label in labels]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert {"34.7", "13.7", "9.2", "0.5"} < {t.get_text() for t in figure.axes[0].texts}


def test_the_late_choice_of_weights_is_told_from_the_curves(here):
    mini = load_study("mini")
    said = Section(mini.outputs["figure3"], results_of(mini)).reading
    title, ours, papers = re.search(r"errors: (.*) has (\S+)% on .* and (\S+)% by", said).groups()
    row = next(row for row in mini.rows if row.title == title)
    curves = [published_record(run)["curves"]["val_error_pct"] for run in row.runs]
    assert papers == f"{mean(map(min, curves)):.1f}"
    assert ours == f"{mean(min(curve[15:]) for curve in curves):.1f}"  # from 80% of 20 validations


def test_two_outcomes_show_as_counts_and_every_csv_names_its_study(unpublished):
    study = load_study(write_study(seeds=5))
    errors, seen = [0.3, 0.4, 31, 35, 38], [0.1, 0.1, 4.9, 0.2, 30]
    invent_study(
        study, unpublished, lambda _, s: {"test_error_pct": errors[s], "seen_error_pct": seen[s]}
    )
    folder = refresh_summary(study, unpublished)
    (cell,) = read_csv(folder.cells)
    assert (cell["fitted"], cell["succeeded"], cell["did_not_fit"]) == ("4", "2", "false")
    assert all("4 / 2" in folder.table("main", kind).read_text() for kind in ("html", "tex"))
    assert "of which 4 fitted and 2 succeeded" in folder.page.read_text()
    for path in folder.path.rglob("*.csv"):
        assert {"study", "protocol"} <= set(path.read_text().partition("\n")[0].split(",")), path
        assert all((row["study"], row["protocol"]) == ("tiny", "none") for row in read_csv(path))


def test_figure_3s_files_have_the_papers_values_for_mac(grid):
    rows = read_csv(grid / "results/paper/tables/figure3.csv")
    mac = {r["rhs"]: r["paper_mean"] for r in rows if r["model"] == "mac" and r["paper_mean"]}
    assert mac == {"1": "13.67", "2": "9.21", "18": "0.53"} and rows[0]["protocol"] == "paper"
    assert r"13.67 $\pm$ 9.97" in (grid / "results/paper/tables/figure3.tex").read_text()


def test_one_seed_is_no_mean_and_a_small_maps_letters_stay_off_its_heading(unpublished, browser):
    study = load_study(write_study())
    stages.generate(*study.datasets.values(), unpublished)
    invent_study(study, unpublished, lambda *_: {"test_error_pct": 25})
    visit(browser, refresh_summary(study, unpublished).page)
    assert (
        "one seed" in text(find(browser, "#output-main")) and "1 seeds" not in browser.page_source
    )
    heading, letters = (box(find(browser, f"#beyond-questions {tag}")) for tag in ("h4", "use"))
    assert letters["top"] >= heading["bottom"] and letters["left"] >= heading["left"]


def test_each_question_of_beyond_is_answered_and_its_models_are_called_miniatures(here):
    study = load_study("beyond")
    results = results_of(study)
    said = {q.verdict: answer(q).finding for q in answer_questions(results)}
    assert (said["contradicted"], said["inconclusive"]) == ("No.", "These runs cannot tell.")
    (rescue,) = (q for q in answer_questions(results) if "rescue the chain" in q.statement)
    assert answer(rescue).finding == "These runs cannot test it."
    assert 3 <= len(key_findings(results, [])) <= 5
    assert "miniatures that are given the objects" in Section(
        study.outputs["vector"], results
    ).latex(notice(study))


def test_a_page_gives_the_size_of_each_model(default):
    sizes = (default / "alone.html").read_text().partition("Sizes of the models")[2]
    counts = {record["parameters"] for record in published_at_rhs_1("paper", "film")}
    row = re.search(r"<tr><td>FiLM</td>.*", sizes)[0]
    assert re.findall(r">([\d,]+)<", row) == [f"{counts.pop():,}", "200,000", "64"]
