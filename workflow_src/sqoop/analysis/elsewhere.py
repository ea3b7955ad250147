"""Results made elsewhere: read a file of predictions, and score it on a dataset's test part."""

import csv
from pathlib import Path

import numpy as np
from pandas import DataFrame, Series, read_csv, to_numeric

from sqoop.analysis.integrity import DatasetRecord
from sqoop.data.dataset import example_ids
from sqoop.storage import Array, Json
from sqoop.study.fields import TRUTHS, refuse
from sqoop.study.grid import Row
from sqoop.study.measures import ERROR

ELSEWHERE = "elsewhere"  # the origin of such results
_LOGITS = ["logit_no", "logit_yes"]
_MEANINGS = TRUTHS | {"1": True, "0": False}
_FORM = (
    "Save it as CSV in UTF-8. Its first line must name, once each, the columns id and prediction, "
    "or id, logit_no and logit_yes."
)


def read_predictions(path: Path) -> DataFrame:
    """The file's cells as text, under its headings in lower case, with a `seed` on every line."""
    try:
        cells = read_csv(
            path, sep=None, engine="python", header=None, dtype=str, keep_default_na=False,
            encoding="utf-8-sig", encoding_errors="replace",
        )  # fmt: skip
    except (OSError, ValueError, csv.Error) as error:
        refuse(str(path), f"cannot be read ({error}). {_FORM}")
    cells = cells.fillna("").apply(lambda column: column.str.strip().str.lower())
    lines = cells[1:].set_axis(list(cells.iloc[0]), axis="columns")
    lines = lines.loc[:, lines.columns.isin(["id", "seed", "prediction", *_LOGITS])]
    has_values = "prediction" in lines or set(_LOGITS) <= set(lines)
    if "id" not in lines or not has_values or lines.columns.has_duplicates:
        refuse(str(path), f"lacks a column, or has one twice. {_FORM}")
    return lines if "seed" in lines else lines.assign(seed="0")


def scored(lines: DataFrame, row: Row, dataset: DatasetRecord) -> list[Json]:
    """The measures of each seed in the row's file. Lines on other datasets are passed over."""
    truth, name = dataset.test_questions[3], row.cell.data.name
    ids = example_ids(dataset.checksum, "test", len(truth))
    ours = lines[lines.id.str.startswith(ids[0].removesuffix("0"))]
    if ours.empty:
        refuse(
            row.predictions,
            f"has no prediction for the test part of the dataset {name}, whose ids start with "
            f"{ids[0]}. Make it from results/data/{name}.safetensors, or change the cell's data.",
        )
    found = []
    for seed, run in ours.groupby(_numbers(ours, "seed", row)):
        if len(run) != len(ids) or set(run.id) != set(ids):
            lacking = sorted(set(ids) - set(run.id))
            refuse(
                row.predictions,
                f"has {len(run):,} predictions for the {len(ids):,} test examples of {name}"
                + (f", and none for {lacking[0]}. " if lacking else ". ")
                + "Give each id once, and tell several runs apart by a column `seed`.",
            )
        measures = _measures(run.set_index("id", drop=False).loc[ids], truth, row)
        found.append(measures | {"seed": seed, "origin": ELSEWHERE, "precision": ""})
    return found


def _measures(run: DataFrame, truth: Array, row: Row) -> Json:
    """The error and, from logits, the loss. A `prediction` counts for more than the logits."""
    found = {}
    if set(_LOGITS) <= set(run):
        no, yes = (_numbers(run, column, row).to_numpy() for column in _LOGITS)
        says_yes = yes > no
        found["test_loss"] = np.logaddexp(0, np.where(truth, no - yes, yes - no)).mean()
    if "prediction" in run:
        words = run.prediction.str.replace(r"[.,]0*$", "", regex=True)  # as in "Yes." and "1.0"
        meanings = _known(words.map(_MEANINGS), run, "prediction", "yes, no, 1 or 0", row)
        says_yes = meanings.to_numpy(bool)
    return found | {ERROR: 100 * np.mean(says_yes != truth)}


def _numbers(lines: DataFrame, column: str, row: Row) -> Series:
    """A column of finite numbers, which may have decimal commas."""
    numbers = to_numeric(lines[column].str.replace(",", "."), errors="coerce")
    return _known(numbers.where(np.isfinite(numbers)), lines, column, "a number", row)


def _known(values: Series, lines: DataFrame, column: str, expected: str, row: Row) -> Series:
    """The `values` that were read from a column. The first that could not be read is refused."""
    for _, line in lines[values.isna()].iterrows():
        refuse(row.predictions, f"{line.id} has the {column} {line[column]!r}. Give {expected}.")
    return values
