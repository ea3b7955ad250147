"""A reviewer's jobs, in a real browser, on the page alone and inside Snakemake's report."""

import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pytest
from browsing import DESKTOP, PHONE, assert_sound, box, find, find_all, start_here, text, visit
from selenium.webdriver import ActionChains, Keys

from invented import invent, invent_study, save
from sqoop.config.loading import load_study
from sqoop.exhibits.summary import refresh_summary
from sqoop.store.folders import Store
from sqoop.study.selectors import select
from support import ROOT, planned, read_csv, snakemake, sqoop, wait_for, write_study

COMMAND = "sqoop rerun table1 model=stochastic-find rhs=1 p0=0.5"


def open_a_cell(browser):
    value = find(browser, "#output-table1 .values tbody tr:nth-child(8) a")
    assert text(value) == "0.78 ± 0.50" and COMMAND not in text(find(browser, "#output-table1"))
    value.click()
    return wait_for(lambda: find_all(browser, ":target"), 30)[0]


def svg(image):
    return unquote(image.get_attribute("src").partition(",")[2])


@pytest.mark.parametrize("file", ["alone.html", "report.html"])
def test_a_reader_opens_a_cell_copies_its_command_and_downloads(file, grid, browser, tmp_path):
    visit(browser, grid / file)  # The steps share one visit, since the report is slow to open.
    if file == "report.html":
        start_here(browser)
    cell = open_a_cell(browser)
    assert_opens_on_its_verdict_and_one_mean(browser, cell)
    assert_the_keyboard_copies_the_command(browser)
    assert_files_can_be_taken_away(browser, grid, tmp_path)


def assert_files_can_be_taken_away(page, grid, tmp_path):
    into = {"behavior": "allow", "downloadPath": str(tmp_path)}
    page.execute_cdp_cmd("Browser.setDownloadBehavior", into)
    links = find_all(page, "#output-figure3 .files a, #output-table1 .files a")
    assert list(map(text, links)) == ["SVG", "PDF", "PNG", "CSV", "LaTeX", "CSV", "LaTeX"]
    for name in page.execute_script("return arguments[0].map(a => (a.click(), a.download))", links):
        saved = tmp_path / name
        (original,) = grid.glob(f"results/paper/*/{saved.name}")
        wait_for(lambda s=saved: s.exists() and s.stat().st_size, 60)
        assert saved.read_bytes() == original.read_bytes()


def assert_opens_on_its_verdict_and_one_mean(page, cell):
    said = text(cell)
    assert said.startswith("reproduced Held-out error (%): 0.78 ± 0.50")
    assert 0 <= box(find(cell, ".verdict"))["top"] < page.execute_script("return innerHeight") / 2
    assert "2.18% with the weights best on seen pairs, and 3.78% with the last" in said
    assert said.count("finished, local") == 5 and said.count("wrong in") == 4
    assert len(find_all(cell, ".curves path")) == 4 * 5 and len(find_all(cell, ".shortcut")) == 2
    assert (
        find(page, find(cell, "use").get_dom_attribute("href") + " .trained")
        .get_attribute("d")
        .count("M")
        == 36
    )


def assert_the_keyboard_copies_the_command(page):
    focused = []
    for _ in range(3):  # past the link to its claim
        ActionChains(page).send_keys(Keys.TAB).perform()
        focused.append(text(page.switch_to.active_element))
    assert focused[1:] == [COMMAND, "Copy"]
    ActionChains(page).send_keys(Keys.ENTER).perform()
    assert text(page.switch_to.active_element) == "Copied"
    field = page.execute_script("return document.body.appendChild(document.createElement('input'))")
    field.send_keys(Keys.CONTROL, "v")
    assert field.get_property("value") == COMMAND
    wait_for(lambda: text(find(page, ":target button")) == "Copy", 30)


@pytest.mark.parametrize(
    ("claim", "column", "seeds"),
    [
        (10, "Error of the tree alone (%)", 5),
        (12, "Attention quality, kappa", 10),
        (5, "Held-out error (%)", 15),
    ],
)
def test_a_claim_leads_to_the_evidence_that_it_cites(claim, column, seeds, grid, browser, study):
    visit(browser, grid / "alone.html")
    find(browser, f"#claim-{claim} summary").click()
    observed = text(find(browser, f"#claim-{claim} tbody td:nth-child(3)"))
    find(browser, f"#claim-{claim} tbody a").click()
    cell = find(browser, ":target")
    assert f"a test of claim {claim}" in text(cell)
    title = browser.execute_script("return arguments[0].previousElementSibling", cell)
    assert box(title)["top"] >= box(find(browser, "nav"))["bottom"]
    assert observed in text(cell) and column in map(text, find_all(cell, "th"))
    words = text(find(cell, "pre")).split()
    assert (
        len(select(study, words[2], words[3:])[1].seeds) == len(find_all(cell, "tbody tr")) == seeds
    )


def test_figure_3_says_whose_lines_it_has_and_what_the_others_mean(grid, browser):
    visit(browser, grid / "alone.html")
    said, drawn = text(find(browser, "#lead")), svg(find(browser, "#lead img"))
    assert "local runs, not the paper's" in said and "never compares X with Y" in said
    assert all(f">{key}<" in drawn for key in ("Printed in the paper", "Best shortcut (14%)"))
    assert "Figure 3" not in drawn


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_the_whole_grid_fits_the_window(width, grid, browser):
    assert (grid / "alone.html").stat().st_size < 5e6
    assert "not run" not in {row["verdict"] for row in read_csv(grid / "results/paper/cells.csv")}
    visit(browser, grid / "alone.html", width)
    parts = [part.get_attribute("id") for part in find_all(browser, "body > section")]
    assert parts == [
        "findings",
        "inside",
        "claims",
        "outputs",
        "beyond",
        "departures",
        "provenance",
    ]
    assert len(find_all(browser, ".claim > summary .supported")) == 13
    assert "neural module network (NMN)" in text(find(browser, "h1 + p"))
    assert "GPU hours: 12.00 here" in text(find(browser, "#provenance"))  # 480 times 90 s
    assert "CPU hours: 0.00 here" in text(find(browser, "#provenance"))
    figures = [*map(box, find_all(browser, "img")), box(find(open_a_cell(browser), ".map"))]
    assert len(figures) == 10 and all(f["width"] > 300 and f["right"] <= width for f in figures)
    assert_sound(browser, 500)

    visit(browser, grid / "report.html", width)
    items = browser.execute_script("return Object.values(results).map(r => r.caption)")
    assert len(items) == 27 and all(len(re.sub("<.*?>", "", c).split()) > 9 for c in items)
    assert not any("\\" in caption for caption in items)
    assert "Other" not in browser.execute_script("return Object.keys(categories)")
    assert_sound(browser, 1)
    assert start_here(browser) > 0.6 * width
    # Each of these would be resolved against a megabyte of address, which froze the browser.
    assert (
        not find_all(browser, "image")
        and len(browser.execute_script("return document.baseURI")) < 200
    )
    assert_sound(browser, 500)


def test_the_keyboard_stops_below_the_contents(default, browser):
    visit(browser, default / "alone.html")
    earlier, later = find_all(browser, "#claims summary")[:2]
    browser.execute_script("arguments[0].focus()", later)
    browser.execute_script("scrollBy(0, arguments[0])", box(earlier)["top"] - 2)
    ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
    assert browser.switch_to.active_element == earlier
    assert box(earlier)["top"] >= box(find(browser, "nav"))["bottom"]


def test_the_reports_search_finds_a_title(default, browser):
    visit(browser, default / "report.html")
    find(browser, "nav input").send_keys("Figure 3", Keys.ENTER)
    found = [text(row).strip() for row in find_all(browser, "nav tbody tr")]
    assert found == [f"Figure 3: error by split (figure3.{kind})" for kind in ("html", "png")]


def test_the_page_reads_without_javascript(grid, browser):
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        visit(browser, grid / "alone.html")
        cell = open_a_cell(browser)
        assert COMMAND in text(cell) and not box(find(cell, "button"))["width"]
    finally:
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


def test_a_few_runs_lead_the_page_with_what_is_missing_and_which_diverged(browser, unpublished):
    cells = [{"model": ["tree-residual", "chain-residual"]}]
    outputs = {"main": {"kind": "error-by-split", "cells": cells}}
    study = load_study(write_study(seeds=2, title="A title " * 8, outputs=outputs))
    visit(browser, refresh_summary(study, unpublished).page)
    assert re.search(r"4 of 4 runs are missing: .*\d+ seconds", text(find(browser, ".missing")))
    runs = list(study.runs.values())
    for run, error, status in ((runs[0], 0.5, "finished"), (runs[2], 50, "diverged")):
        save(unpublished, invent(run, {"test_error_pct": error}, status=status))
    visit(browser, refresh_summary(study, unpublished).page, PHONE)
    headline = find(browser, "#findings li")
    assert box(headline)["bottom"] < 600 and box(headline)["right"] <= PHONE
    assert all(words in text(headline) for words in ("0.5%", "50.0%", "a single run"))
    assert text(find(browser, "#so-far")).count("1 of 2") == 2
    assert ">Diverged run<" in svg(find(browser, "#lead img"))
    missing = find(browser, "#output-main .missing")
    assert "2 of 4 runs are missing: about" in text(missing)
    program, *words = shlex.split(text(find(missing, "pre")))
    assert program == "sqoop" and sqoop(*words, "--dry-run") == 0
    assert planned(words[-1], "--config", f"study={words[2]}")["train"] == 2


def test_awkward_names_stay_text_in_both_pages(browser, here):
    names = ["<script>", "=1+1", "a_b%&", "</script><b id=x>{output}"]
    own = {"class": "gated_cnn:GatedCnn", "folder": str(ROOT / "examples")}
    main = {"title": names[3], "kind": "error-by-split", "cells": [{"model": "own"}]}
    models = {name: dict(own) for name in names}
    file = write_study("<script>.yaml", title=names[0], models=models, outputs={"main": main})
    invent_study(load_study(file), Store(), lambda *_: {"test_error_pct": 7}, light=True)
    snakemake("--report", "report.html", "--config", f"study={file}")
    for table in ("cells.csv", "runs.csv", "tables/main.csv", "beyond/selections.csv"):
        found = {row["model"] for row in read_csv(f"results/script/{table}")}
        assert found == {"'=1+1" if name == "=1+1" else name for name in names}
    assert r"a\_b\%\& & 1 &" in Path("results/script/tables/main.tex").read_text()

    visit(browser, here / "report.html", DESKTOP)
    labels = browser.execute_script("return Object.values(results).map(r => r.labels.item)")
    assert names[3] in [label.replace("\N{WORD JOINER}", "") for label in labels]
    start_here(browser)
    assert text(find(browser, "h1")) == names[0]
    cells = find_all(browser, ".cell summary")
    assert [text(cell) for cell in cells] == [f"{name}, rhs 1" for name in names]
    assert len(find_all(browser, "script, #x")) == 1  # the page's own
    cells[1].click()
    command = "sqoop rerun main model==1+1 rhs=1 --study '<script>.yaml'"
    assert command in text(find(browser, "#output-main"))
    assert select(load_study(file), "main", command.split()[3:5])[1].cell.model.name == "=1+1"
    assert_sound(browser, 1)
