"""The pages of the paper's study, from made-up records whose numbers are known."""

import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from colorspacious import cspace_convert, deltaE
from matplotlib.colors import to_rgb
from selenium.webdriver.common.by import By

from invented import invent, save
from sqoop.analysis.records import Records
from sqoop.config.loading import load_study
from sqoop.exhibits.colours import GREY
from sqoop.exhibits.figures import draw_figure
from sqoop.exhibits.summary import refresh_summary
from sqoop.store import folders
from sqoop.store.folders import Store
from sqoop.study.catalogue import MODELS
from sqoop.study.grid import KINDS
from sqoop.study.selectors import select
from support import read_csv, results_of, work, write_study

NASTY = "=1+1 <script>document.title='x'</script> 50% $_$ \\end{table} & `a` *b"


def keep(store, run, error, origin="local", status="finished", dataset=None):
    measures = {"test_error_pct": error, "kappa": 0.7}
    measures |= {"p_tree_final": 0.2} if "p0" in run.cell.model.options else {}
    save(store, invent(run, measures, dataset, status), origin)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    study, store = load_study(), Store(tmp_path_factory.mktemp("paper") / "results")
    known = Records(study, store)

    def fill(selector, errors, output="table1", **options):
        for run, error in zip(
            select(study, output, selector.split())[1].runs, errors, strict=False
        ):
            keep(store, run, error, dataset=known.dataset(run.cell.data), **options)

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
        patch.setattr(folders, "HOME", store.root)
        shutil.copytree(
            Path(__file__).parents[2] / "results/published/data", store.root / "published/data"
        )
        return refresh_summary(study, store), results_of(study, store)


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
    assert cell(f"{find} 1 0.1 test_error_pct", "own_mean", "own_n") == [
        *("10", "5", "published", "differs", "47.5", "2")
    ]
    assert cell("table1 stochastic-residual 1 0.5 test_error_pct") == ["2", "3", "local", "partial"]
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


def test_figure_3_draws_every_run(paper):
    folder, results = paper
    generic, modular = draw_figure(folder.study.outputs["figure3"], results).axes
    for axes, errors in ((generic, [0, 1, 2, 3, 4]), (modular, [40, 44])):
        assert errors in [list(line.get_ydata()) for line in axes.lines]
    stars = [line.get_ydata()[0] for line in generic.lines if line.get_marker() == "*"]
    assert stars == [34.73, 13.67, 9.21, 0.53]  # FiLM in the paper's text, and MAC in its Table 2


def test_figures_are_one_column_wide_and_legible_with_no_title(paper):
    folder, _ = paper
    for output in (o for o in folder.study.outputs.values() if o.has_figure):
        root = ElementTree.parse(folder.figure(output.name, "svg")).getroot()
        texts = list(root.iter("{http://www.w3.org/2000/svg}text"))
        sizes = [float(re.search(r"([\d.]+)px", text.get("style"))[1]) for text in texts]
        assert root.get("width") == "237.6pt" and min(sizes) >= 7
        assert not any("Figure" in (text.text or "") for text in texts)
        assert b"/Type3" not in folder.figure(output.name, "pdf").read_bytes()


def test_every_plot_of_error_has_the_best_shortcut_and_no_zero_for_what_was_not_run(paper):
    folder, results = paper
    for name in ("figure3", "figure5", "figure7"):
        for axes in draw_figure(folder.study.outputs[name], results).axes:
            drawn = {line.get_label(): np.asarray(line.get_ydata(), float) for line in axes.lines}
            (shortcut,) = [ys for label, ys in drawn.items() if "Best shortcut" in label]
            assert shortcut[0] == pytest.approx(14.2, abs=0.2)
            zeros = sum((ys == 0).sum() for ys in drawn.values())
            assert zeros == (
                "Generic" in axes.get_title("left") or axes.get_title() == "MAC, rhs 1"
            )
            ours = (line for line in axes.lines if line.get_marker() not in ("*", "None"))
            ran = any(np.isfinite(np.asarray(line.get_ydata(), float)).any() for line in ours)
            assert ran != ("not run" in [text.get_text() for text in axes.texts])
    (legend,) = draw_figure(folder.study.outputs["figure3"], results).subfigs[0].legends
    assert {"RelNet\nnot run", "MAC\nnot run at 2, 4, 8, 18, 35"} < {
        t.get_text() for t in legend.texts
    }


def test_a_model_keeps_its_colour_and_colour_blind_readers_can_tell_them_apart(paper):
    folder, results = paper
    panels = [
        {k.get_label().partition("\n")[0]: k.get_color() for k in part.legends[0].legend_handles}
        for part in draw_figure(folder.study.outputs["figure3"], results).subfigs
    ]
    scatter = draw_figure(folder.study.outputs["figure7"], results).axes[0].lines[0]
    assert scatter.get_color() == panels[0]["MAC"]
    assert panels[0]["NMN-Tree (Residual)"] == panels[1]["NMN-Tree (Residual)"]
    assert len({spec.look.colour for spec in MODELS.values()}) == len(MODELS)
    for panel, kind in itertools.product(panels, ("protanomaly", "deuteranomaly", "tritanomaly")):
        colours = [to_rgb(colour) for colour in panel.values() if colour != GREY]
        eye = {"name": "sRGB1+CVD", "cvd_type": kind, "severity": 100}
        seen = cspace_convert(colours, eye, "sRGB1").clip(0, 1)
        assert min(deltaE(a, b, "sRGB1") for a, b in itertools.combinations(seen, 2)) > 10


def test_the_page_is_whole_in_a_browser(paper, browser, tmp_path):
    browser.switch_to.default_content()
    browser.get(Path(shutil.copy(paper[0].page, tmp_path)).as_uri())  # away from its folder
    images = browser.find_elements(By.TAG_NAME, "img")
    assert len(images) == 7 and all(image.get_property("naturalWidth") > 300 for image in images)
    table = browser.find_element(By.ID, "output-table1").text
    assert "0.70 ± 0.16" in table and "not run" in table and "10.00 ± 0.00" in table
    assert "yours so far 47.50 ± 0.71 (n = 2)" in table
    assert "73 printed values" in browser.find_element(By.ID, "verdicts").text
    assert "contradicted" in browser.find_element(By.ID, "claim-9").text  # every p(tree) is 0.2
    assert "partial" in browser.find_element(By.ID, "claim-10").text
    assert "not run" in browser.find_element(By.ID, "claim-1").text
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
        return refresh_summary(load_study("tiny.yaml"), Store(Path("results").resolve()))


def test_another_protocol_says_so_everywhere_and_gets_no_verdict(odd):
    assert {(r["n"], r["paper_mean"], r["verdict"]) for r in read_csv(odd.cells)} == {("1", "", "")}
    assert not read_csv(odd.claims)
    pages = [
        odd.finding("selections", "html"),
        odd.finding("shortcuts", "tex"),
        odd.page,
        odd.table("figure3", "html"),
        odd.table("figure3", "tex"),
    ]
    assert all("s protocol: these numbers get no verdict" in page.read_text() for page in pages)
    assert "protocol" not in odd.figure("figure3", "svg").read_text()  # its caption says so


def test_users_text_stays_text_in_html_and_csv(odd, browser):
    assert read_csv(odd.cells)[1]["variant"] == f"'{NASTY}"
    for page in (odd.page, odd.table("figure3", "html")):
        browser.get(page.as_uri())
        assert browser.title == browser.find_element(By.TAG_NAME, "h1").text == NASTY
        scripts = browser.find_elements(By.TAG_NAME, "script")
        assert not any("document.title" in script.get_property("text") for script in scripts)


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX"
)
@pytest.mark.parametrize("preamble", ["", r"\usepackage{booktabs}"])
def test_tables_compile_in_latex(preamble, odd, paper, tmp_path):
    if preamble and subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode:
        pytest.skip("needs booktabs")
    tables = [odd.table("figure3", "tex"), *paper[0].path.glob("*/*.tex")]
    body = "\\clearpage\n".join(table.read_text() for table in tables)
    preamble += r"\usepackage{longtable}" if "longtable" in body else ""
    (tmp_path / "all.tex").write_text(
        f"\\documentclass{{article}}{preamble}\\begin{{document}}{body}\\end{{document}}"
    )
    subprocess.run(
        ["pdflatex", "-halt-on-error", "all"], cwd=tmp_path, check=True, capture_output=True
    )
    text = subprocess.check_output(["pdftotext", tmp_path / "all.pdf", "-"], text=True)
    assert "<script>" in text and "50%" in text and "\\end{table}" in text
    assert ": MAC variants" in text and ": Table" not in text
    figure3 = paper[0].table("figure3", "tex").read_text()
    assert all(word in figure3 for word in (r"\label{tab:figure3}", r"\toprule", "rhs 35"))
    assert r"MAC & 2.00 $\pm$ 1.58 & not run & not run &" in figure3
    assert r"in the paper & 34.73 $\pm$ 4.61 &" in figure3
    assert "Float too large" not in (tmp_path / "all.log").read_text("latin-1")
    boxes = subprocess.check_output(["pdftotext", "-bbox", "-f", "2", tmp_path / "all.pdf", "-"])
    edges = [float(x) for x in re.findall(rb'xM(?:in|ax)="(.*?)"', boxes)]
    assert min(edges) > 50 and max(edges) < 560  # points, on a page about 600 wide


@pytest.mark.filterwarnings("error::UserWarning")  # of a missing glyph or a collapsed layout
def test_odd_text_breaks_no_figure_or_table(unpublished):
    text = "C:\\new \\$ $\\beta$ --> ]]> κ ≤ Δ\tand\r\n\r\nmore \\"
    variant = text + " and so on" * 9
    outputs = {
        name: {"kind": kind, "title": text * 40, "cells": [{"model": "film", "variant": variant}]}
        for name, kind in (("main", "error-by-split"), ("scatter", "kappa-scatter"))
    }
    file = write_study("a\\b\x01.yaml", variants={variant: {}}, outputs=outputs)
    folder = refresh_summary(load_study(file), unpublished)
    for name in outputs:
        words = "".join(ElementTree.parse(folder.figure(name, "svg")).getroot().itertext()).split()
        assert "C:\\new \\$ $\\beta$" in " ".join(words)
    tex = folder.table("main", "tex").read_bytes().decode("ascii")
    assert r"$\kappa$ $\leq$ $\Delta$" in tex and "\r" not in tex


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.skipif(not shutil.which("fc-list"), reason="needs fontconfig")
def test_chinese_labels_are_drawn_in_a_font_that_has_them(unpublished):
    if not subprocess.check_output(["fc-list", ":lang=zh"]):
        pytest.skip("needs a Chinese font")
    name = "\u6a21\u578b"
    outputs = {"main": {"kind": "error-by-split", "cells": [{"model": "film", "variant": name}]}}
    study = load_study(write_study(variants={name: {}}, outputs=outputs))
    assert name in refresh_summary(study, unpublished).figure("main", "svg").read_text()


def test_the_summary_is_rebuilt_only_when_something_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study, store = load_study(write_study()), Store()
    folder = refresh_summary(study, store)
    written = folder.page.stat().st_mtime_ns
    assert refresh_summary(study, store).page.stat().st_mtime_ns == written
    keep(store, next(iter(study.runs.values())), 12.5)
    assert "12.50" in refresh_summary(study, store).page.read_text()
    folder.table("main", "tex").unlink()
    assert refresh_summary(study, store).table("main", "tex").exists()
    listed = json.loads(folder.snapshot.read_text())["records"]
    assert [name for name in listed if "/seed" in name] == [f"local/{name}" for name in study.runs]


def test_panels_share_a_scale_that_cuts_off_no_error_bar(unpublished):
    cells = [{"model": ["film", "chain-find"]}]
    outputs = {"main": {"kind": "error-by-split", "cells": cells}}
    study = load_study(write_study(seeds=2, outputs=outputs))
    for run, error in zip(study.runs.values(), (0, 50, 1, 1), strict=True):
        keep(unpublished, run, error)
    first, second = draw_figure(study.outputs["main"], results_of(study, unpublished)).axes
    assert second.get_ylim()[1] == first.get_ylim()[1] > 25 + np.std([0, 50], ddof=1)


def test_every_kind_of_output_builds_with_any_cells_or_none(unpublished):
    cells = {"none": [], "other": [{"model": "film", "variant": "default"}]}
    outputs = {
        f"{kind.replace('-', '_')}_{name}": {"kind": kind, "cells": list(map(dict, named))}
        for kind in KINDS
        for name, named in cells.items()
    }
    outputs["inside_other"]["cells"] = [{"model": "mac"}]  # FiLM has no modules, and is refused
    study = load_study(write_study(outputs=outputs))
    for run in study.runs.values():
        keep(unpublished, run, 12.5)
    folder = refresh_summary(study, unpublished)
    assert len(read_csv(folder.cells)) == len(KINDS) + 1
    assert "FiLM & 3 & 8" in folder.table("protocol_none", "tex").read_text()
