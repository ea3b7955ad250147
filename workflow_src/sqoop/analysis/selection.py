"""How much lower the test error is when the weights are chosen on held-out pairs."""

from collections.abc import Iterable

from pandas import DataFrame, Series

from sqoop.analysis.inference import Sample, weighted_sum
from sqoop.analysis.results import Results, origins, place
from sqoop.study.grid import Row
from sqoop.study.measures import SUFFIXES

ERRORS = {selection: f"test_error_pct{suffix}" for selection, suffix in SUFFIXES.items()}
_POOLED = ["origin", "n", *ERRORS.values(), "flattery", "flattery_low", "flattery_high"]
MISFITS = {selection: f"did_not_fit{suffix}" for selection, suffix in SUFFIXES.items()}
SELECTION_COLUMNS = ("model", "rhs", "p0", "variant", *_POOLED, *MISFITS.values())


def _pooled(runs: DataFrame) -> list[object]:
    """The values of `_POOLED`. A run's flattery is its error by seen pairs minus the paper's."""
    gains = Sample.of(runs[ERRORS["val_seen"]] - runs[ERRORS["val"]])
    flattery = weighted_sum([(1, gains)]) if gains else None
    ends = (flattery and flattery.interval) or (None, None)
    errors = (runs[name].mean() for name in ERRORS.values())
    return [origins(runs.origin), len(runs), *errors, flattery and flattery.value, *ends]


def by_cell(results: Results) -> DataFrame:
    """A line for each cell, with `SELECTION_COLUMNS`, its axes and its `row`."""
    rows = list(results.study.cell_rows.values())
    pooled = DataFrame([_pooled(results.shown(row)) for row in rows], columns=_POOLED)
    cells = DataFrame([row.keys for row in rows]).join(pooled)
    misfits = {MISFITS[s]: [results.did_not_fit(row, ERRORS[s]) for row in rows] for s in ERRORS}
    return cells.assign(**misfits, row=rows)


def by_settings(results: Results) -> DataFrame:
    """A line for each origin of the cells that differ only in their split, with those `rows`."""
    groups: dict[str, dict[str, Row]] = {}
    for row in results.study.cell_rows.values():
        label = row.title_without("rhs", "variant" if row.variant == "default" else "")
        groups.setdefault(label, {})[place(row)] = row
    lines, runs = [], results.placed[results.placed.shown]
    for label, rows in groups.items():
        own = runs[runs.place.isin(rows)]
        for _, group in list(own.groupby("origin")) or [("", own)]:
            lines.append([label, [rows[p] for p in group.place.unique()], *_pooled(group)])
    return DataFrame(lines, columns=["label", "rows", *_POOLED])


def late_selection(results: Results, rows: Iterable[Row]) -> tuple[Row, float, float] | None:
    """The row that `select_from` changes most, with its mean error on `val` and the paper's rule's.

    The paper takes the best validation of the whole run. None if no row would gain a point by that.
    """
    found = []
    for row in rows:
        runs = results.shown(row)
        if row.cell.training.select_from and len(runs):
            lowest = [Series(record.curves["val_error_pct"]).min() for record in runs.record]
            found.append((row, runs.val_error_pct.mean(), Series(lowest).mean()))
    changed = [entry for entry in found if entry[1] - entry[2] >= 1]
    return max(changed, key=lambda entry: entry[1] - entry[2], default=None)
