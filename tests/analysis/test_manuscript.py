"""A sweep's figure and table are fit for a manuscript."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

from invented import invent_study
from sqoop.config.loading import load_study
from sqoop.exhibits import maths
from sqoop.exhibits.beyond import models_compared
from sqoop.exhibits.figures import draw_figure
from sqoop.exhibits.formats import to_latex
from sqoop.exhibits.summary import refresh_summary
from support import ROOT, results_of, write_study

NAME, LABEL = r"NMN $+\lambda H$", r"Width $w_0 \leq 10^{2}$"


@pytest.fixture
def sweep(unpublished):
    own = {"class": "gated_cnn:GatedCnn", "folder": str(ROOT / "examples"), "gain": 1}
    cells = [{"model": "own", "gain": [1, 2, 4]}, {"model": ["film", "chain-find"]}]
    main = {"kind": "by-axis", "title": r"$H(\alpha_i)$ for $5 or $10", "cells": cells}
    outputs = {"main": main | {"x": "gain", "x_label": LABEL}}
    study = load_study(write_study(seeds=2, models={NAME: own}, outputs=outputs))
    invent_study(study, unpublished, lambda row, seed: {"test_error_pct": len(row.title) + seed})
    return study


def test_a_baseline_is_a_level_line_and_a_users_model_is_in_no_family(sweep, unpublished):
    (axes,) = draw_figure(sweep.outputs["main"], results_of(sweep, unpublished)).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["1", "2", "4"]
    film = len("FiLM, rhs 1") + 0.5
    drawn = [(tuple(line.get_xdata()), tuple(line.get_ydata())) for line in axes.lines]
    assert (axes.get_xlim(), (film, film)) in drawn and not axes.get_title("left")


def test_maths_is_typeset_in_every_format_and_prices_stay_text(sweep, unpublished):
    folder = refresh_summary(sweep, unpublished)
    svg, tex = folder.figure("main", "svg").read_text(), folder.table("main", "tex").read_text()
    drawn = re.sub("<!--.*?-->", "", svg)
    assert "\N{GREEK SMALL LETTER LAMDA}" in drawn and "≤" in drawn and "$" not in drawn
    assert r"$H(\alpha_i)$ for \$5 or \$10" in tex and NAME in tex
    assert (
        "H(\N{GREEK SMALL LETTER ALPHA}<sub>i</sub>)</span> for $5 or $10"
        in folder.page.read_text()
    )


TOKENS = [*"ab1^_{} $<%&#", r"\beta", r"\leq", r"\input", "\\", "^{-2}", "_{ab}"]


@given(st.lists(st.sampled_from(TOKENS), max_size=7).map("".join), st.sampled_from(TOKENS[:3]))
def test_whatever_counts_as_maths_parses_and_has_no_markup_of_the_users(inside, first):
    text = f"${first}{inside}$"
    for formula in (piece for piece, is_maths in maths.pieces(text) if is_maths):
        assert not re.search(r"[%&#]|\\input", formula)
        assert maths.has_only_formulas(maths.unbreakable(formula))
        MathTextParser("path").parse(maths.unbreakable(formula))
    assert "<" not in re.sub(r'</?su[bp]>|<span class="maths">|</span>', "", maths.to_html(text))


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX"
)
def test_the_published_comparisons_fit_their_pages(here):
    found = (models_compared(results_of(load_study(name))) for name in ("mini", "beyond"))
    body = "\\clearpage\n".join(to_latex(f.table, f.caption, str(n)) for n, f in enumerate(found))
    Path("all.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{longtable}}\\begin{{document}}{body}\\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "all"], check=True, capture_output=True)
    assert "Float too large" not in Path("all.log").read_text("latin-1")
    boxes = subprocess.check_output(["pdftotext", "-bbox", "all.pdf", "-"], text=True)
    edges = [float(x) for x in re.findall(r'xM(?:in|ax)="(.*?)"', boxes)]
    assert min(edges) > 50 and max(edges) < 560 and "Continued" in boxes
