"""A mean is of the runs that it claims, and reaches its files unchanged."""

import csv
import io
from pathlib import Path

import matplotlib
import pytest
from pandas import DataFrame

import sqoop as package
from invented import invent, save
from sqoop.config.loading import load_study
from sqoop.exhibits.formats import to_csv
from sqoop.exhibits.summary import refresh_summary
from sqoop.store.folders import Store
from support import read_csv, write_study

MAIN = {"main": {"kind": "error-by-split", "cells": [{"model": "film"}]}}
QUESTION = {"q": {"ask": "Low?", "tests": [{"cell": "main", "below": 20}]}}


def summary(own, published=0, precisions=("fp32",) * 5):
    """Five seeds, of which the user's err on 40% and the published ones on 10%."""
    study = load_study(write_study(seeds=5, outputs=MAIN, questions=QUESTION))
    for origin, count, error in (("local", own, 40), ("published", published, 10)):
        for run, precision in zip(study.rows[0].runs[:count], precisions, strict=False):
            record = invent(run, {"test_error_pct": error}, light=True)
            record["training"][0]["precision"] = precision
            save(Store(), record, origin)
    return refresh_summary(study, Store())


@pytest.mark.parametrize(
    ("own", "published", "shown", "beside"),
    [
        (1, 5, ("10", "5", "published"), {"own_mean": "40", "own_n": "1", "published_n": ""}),
        (4, 5, ("10", "5", "published"), {"own_mean": "40", "own_n": "4"}),
        (5, 5, ("40", "5", "local"), {"published_mean": "10", "published_n": "5", "own_n": ""}),
        (2, 1, ("40", "2", "local"), {"published_mean": "10", "published_n": "1"}),
    ],
)
def test_published_runs_show_until_the_users_cell_is_fuller(own, published, shown, beside, here):
    folder = summary(own, published)
    (cell,), (question,) = read_csv(folder.cells), read_csv(folder.questions)
    assert (cell["mean"], cell["n"], cell["origin"]) == shown and beside.items() <= cell.items()
    assert (question["value"], question["n"], question["origin"]) == shown
    assert list(package.load_results("tiny.yaml").origin) == [shown[2]] * int(shown[1])
    for path in (folder.table("main", "html"), folder.table("main", "tex")):
        assert ("yours so far" in path.read_text()) == (shown[2] == "published")
    assert ("your runs" in folder.figure("main", "svg").read_text()) == (shown[2] == "published")


@pytest.mark.parametrize(
    ("precisions", "column"),
    [(["bf16", "bf16"], "bf16"), (["fp32", "bf16"], "bf16 and fp32"), (["fp32"] * 2, "fp32")],
)
def test_a_cell_of_two_precisions_is_marked_in_every_format(precisions, column, here):
    folder = summary(2, precisions=precisions)
    assert read_csv(folder.table("main", "csv"))[0]["precision"] == column
    for path in (folder.table("main", "html"), folder.table("main", "tex")):
        assert ("trained in bf16 with" in path.read_text()) == ("and" in column)
    assert ("bf16 and fp32" in folder.figure("main", "svg").read_text()) == ("and" in column)


def test_a_signed_number_in_a_csv_is_a_number_and_a_formula_is_text():
    numbers, formulas = ["-1", "-0.5", "+2", "-1e-05"], ["-1+cmd()", "-", "=1", "@a", "-1\n=2"]
    _, *rows = csv.reader(io.StringIO(to_csv(DataFrame({"value": numbers + formulas}))))
    assert [value for (value,) in rows] == [*numbers, *(f"'{text}" for text in formulas)]


def test_the_users_matplotlib_settings_do_not_reach_a_figure(here):
    figure = Path(summary(2).figure("main", "png"))
    usual = figure.read_bytes()
    figure.unlink()
    own = {"text.usetex": True, "figure.facecolor": "black", "savefig.bbox": "tight"}
    with matplotlib.rc_context(own):
        summary(2)
    assert figure.read_bytes() == usual
