"""The pages of the paper's study, from made-up records whose numbers are known."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from sqoop.analysis.records import Records
from sqoop.exhibits.figures import draw_figure
from sqoop.exhibits.summary import refresh_summary
from sqoop.storage import write_json
from sqoop.study import layout as layout_module
from sqoop.study.layout import Layout
from sqoop.study.loading import load_study
from sqoop.study.selectors import select
from sqoop.study.source import source_digest
from support import read_csv, work, write_study

NASTY = "=1+1 <script>document.title='x'</script> 50% $_$ \\end{table} & `a` *b"


def invent(layout, run, error, origin="local", status="finished"):
    made = {"source": source_digest(run.cell.model), "hardware": "invented", "commit": None}
    segment = {"steps": 10, "seconds": 1, "setup_seconds": 0, "path": "plain", "precision": "fp32"}
    measures = {"test_error_pct": error, "test_loss": 0.05, "p_tree_final": 0.2, "kappa": 0.7}
    record = {
        **{"run": run.name, "seed": run.seed, "status": status, "measures": measures},
        **{"training": [made | segment], "evaluation": made, "dataset": {"checksum": "0"}},
        "curves": {"step": [5, 10], "p_tree": [0.4, 0.2], "attention": [[[0.2, 0.3, 0.5]] * 3] * 2},
    }
    path = (
        layout.run(run).record
        if origin == "local"
        else layout.root / f"published/runs/{run.name}.json"
    )
    write_json(path, "run-record", record)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    study, layout = load_study(), Layout(tmp_path_factory.mktemp("results"))

    def fill(selector, errors, output="table1", **options):
        for run, error in zip(
            select(study, output, selector.split())[1].runs, errors, strict=False
        ):
            invent(layout, run, error, **options)

    fill("model=stochastic-find rhs=1 p0=0.5", [0.5, 0.6, 0.7, 0.8, 0.9])
    fill("model=stochastic-find rhs=1 p0=0.1", [47, 48])
    fill("model=stochastic-find rhs=1 p0=0.1", [10] * 5, origin="published")
    fill("model=stochastic-find rhs=1 p0=0.9", [0.4] * 5, origin="published")
    fill("model=stochastic-find rhs=18 p0=0.9", [0.1] * 5, status="diverged")
    fill("model=stochastic-residual rhs=1 p0=0.5", [1, 2, 3])
    fill("model=mac rhs=1", range(15), "table2")
    fill("model=attention-find rhs=18", [0.1, 0.3], "table2")
    fill("model=chain-residual rhs=2", [40, 44], "figure3", origin="published")
    with pytest.MonkeyPatch.context() as patch:  # keep the real published runs out of it
        patch.setattr(layout_module, "HOME", layout.root)
        shutil.copytree(
            Path(__file__).parents[2] / "results/published/data", layout.root / "published/data"
        )
        return refresh_summary(study, layout), Records(study, layout)


def test_cells_keep_origins_apart_and_get_verdicts(paper):
    rows = read_csv(paper[0].cells)
    assert ",".join(rows[0]).startswith(
        "source,model,rhs,p0,variant,metric,mean,sd,n,origin,paper_mean,paper_sd,verdict"
    )
    cells = {" ".join(filter(None, list(row.values())[:6])): row for row in rows}

    def cell(name, *columns):
        return [cells[name][column] for column in ("mean", "n", "origin", "verdict", *columns)]

    find = "table1 stochastic-find"
    assert cell(f"{find} 1 0.5 test_error_pct", "sd", "paper_mean") == [
        *("0.7", "5", "local", "reproduced", "0.158114", "0.78")
    ]
    assert cell(f"{find} 1 0.5 p_tree_final") == ["0.2", "5", "local", "differs"]
    assert cell(f"{find} 1 0.1 test_error_pct", "published_mean") == [
        "47.5",
        "2",
        "local",
        "partial",
        "10",
    ]
    assert cell(f"{find} 1 0.9 test_error_pct") == ["0.4", "5", "published", "reproduced"]
    assert cell(f"{find} 18 0.9 test_error_pct", "diverged") == [
        "0.1",
        "5",
        "local",
        "inconclusive",
        "5",
    ]
    assert cell(f"{find} 18 0.1 test_error_pct", "paper_mean") == ["", "0", "", "not run", "5.11"]
    # Outputs that share runs each take their own seeds.
    assert cell("figure3 mac 1 test_error_pct")[:2] == ["2", "5"]
    assert cell("table4 mac 1 default test_error_pct")[:2] == ["7", "15"]
    assert [row["origin"] for row in read_csv(paper[0].runs)].count("published") == 12


def test_figure_3_draws_every_run_and_the_shortcut(paper):
    folder, records = paper
    generic, modular = draw_figure(folder.study.outputs["figure3"], records).axes
    for axes, errors in ((generic, [0, 1, 2, 3, 4]), (modular, [40, 44])):
        assert errors in [list(line.get_ydata()) for line in axes.lines]
        (shortcut,) = [line for line in axes.lines if "position alone" in line.get_label()]
        assert shortcut.get_ydata()[0] == pytest.approx(15, abs=1)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    quiet = (
        "headless disable-gpu disable-background-networking disable-component-update disable-sync"
    )
    for flag in [*quiet.split(), *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def test_the_page_is_whole_in_a_browser(paper, browser, tmp_path):
    browser.get(Path(shutil.copy(paper[0].page, tmp_path)).as_uri())  # away from its folder
    images = browser.find_elements(By.TAG_NAME, "img")
    assert len(images) == 7 and all(image.get_property("naturalWidth") > 300 for image in images)
    table = browser.find_element(By.ID, "output-table1").text
    assert "0.70 ± 0.16" in table and "not run" in table and "10.00 ± 0.00 (n = 5)" in table
    assert "73 printed values" in browser.find_element(By.ID, "verdicts").text
    assert not browser.find_elements(By.CLASS_NAME, "notice")
    assert not browser.execute_script("return performance.getEntriesByType('resource')")


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A study that departs from the paper, with a paper's cell and awkward text."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("odd"))
        shown = {"title": NASTY, "caption": NASTY, "kind": "error-by-split"}
        cells = [{"model": "film"}, {"model": "film", "variant": NASTY}]
        outputs = {"main": None, "figure3": shown | {"cells": cells}}
        work(write_study(title=NASTY, variants={NASTY: {"blocks": 1}}, outputs=outputs))
        return refresh_summary(load_study("tiny.yaml"), Layout(Path("results").resolve()))


def test_another_protocol_says_so_everywhere_and_gets_no_verdict(odd):
    assert {(r["n"], r["paper_mean"], r["verdict"]) for r in read_csv(odd.cells)} == {("1", "", "")}
    pages = [
        odd.page,
        odd.table("figure3", "html"),
        odd.table("figure3", "tex"),
        odd.figure("figure3", "svg"),
    ]
    assert all("s protocol: these numbers get no verdict" in page.read_text() for page in pages)


def test_users_text_stays_text_in_html_and_csv(odd, browser):
    assert read_csv(odd.cells)[1]["variant"] == f"'{NASTY}"
    for page in (odd.page, odd.table("figure3", "html")):
        browser.get(page.as_uri())
        assert browser.title == browser.find_element(By.TAG_NAME, "h1").text == NASTY
        assert not browser.find_elements(By.TAG_NAME, "script")


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX"
)
def test_tables_compile_in_latex(odd, paper, tmp_path):
    tables = [odd.table("figure3", "tex"), *paper[0].path.glob("tables/*.tex")]
    body = "\\clearpage\n".join(table.read_text() for table in tables)
    (tmp_path / "all.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}{body}\\end{{document}}"
    )
    subprocess.run(
        ["pdflatex", "-halt-on-error", "all"], cwd=tmp_path, check=True, capture_output=True
    )
    text = subprocess.check_output(["pdftotext", tmp_path / "all.pdf", "-"], text=True)
    assert "<script>" in text and "50%" in text and "\\end{table}" in text


def test_the_summary_is_rebuilt_only_when_something_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study, layout = load_study(write_study()), Layout()
    folder = refresh_summary(study, layout)
    written = folder.page.stat().st_mtime_ns
    assert refresh_summary(study, layout).page.stat().st_mtime_ns == written
    invent(layout, next(iter(study.runs.values())), 12.5)
    assert "12.50" in refresh_summary(study, layout).page.read_text()
    folder.table("main", "tex").unlink()
    assert refresh_summary(study, layout).table("main", "tex").exists()
    assert len(json.loads(folder.snapshot.read_text())["records"]) == 1
