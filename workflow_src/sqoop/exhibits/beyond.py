"""The tables of what the paper did not show."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pandas import DataFrame, isna

from sqoop.analysis.cell_table import axis_columns
from sqoop.analysis.comparison import comparisons, usual_pairs
from sqoop.analysis.results import MISFIT, MISFIT_NOTE, Results
from sqoop.analysis.selection import ERRORS, SELECTION_COLUMNS, by_cell, by_settings
from sqoop.analysis.shortcut_table import shortcuts_table
from sqoop.data.shortcuts import SHORTCUTS
from sqoop.exhibits.formats import bracketed, study_csv, table
from sqoop.study.grid import Row

_SELECTIONS = {"val": "Best on held-out", "val_seen": "Best on seen", "last": "Last"}


@dataclass(frozen=True)
class Finding:
    """One further analysis: its table for the page, and the text of its CSV file."""

    title: str
    caption: str
    table: DataFrame
    csv: str
    by_cell: DataFrame | None = None


def shortcuts(results: Results) -> Finding:
    found = shortcuts_table(results.records)
    lines = found.sort_values(["in_study", "distractors"], ascending=[False, True], kind="stable")
    errors = lines.test_error_pct.map(lambda e: "not run" if isna(e) else f"{e:.1f}")
    lines = lines.assign(
        Distractors=lines.distractors + lines.in_study.map({True: " (used)", False: ""}),
        error=errors + lines.best.map(lambda best: " (best)" if best else ""),
    )
    keys = ["Distractors", "rhs", "settings", "dataset", "shortcut"]
    wide = lines.groupby(keys, sort=False).error.first()
    wide = wide.unstack(sort=False).rename(columns=SHORTCUTS).reset_index().astype(str)
    return Finding(
        "Shortcut baselines",
        "Held-out error (%) of rules that never compare X with Y, fitted on train and scored "
        "on test. Chance is 50. Half, position and rank are along the relation's axis; rank is "
        "among all objects. A model near the best rule need not have learnt anything about pairs. "
        "For the distractors modes that the study does not use, rules are fitted on 50,000 "
        "examples at most.",
        table(wide.drop(columns="dataset").rename_axis(columns=None)),
        study_csv(results.study, found),
    )


def selections(results: Results) -> Finding:
    cells, axes = by_cell(results), axis_columns(list(results.study.outputs.values()))
    pooled = by_settings(results)
    pooled = pooled[pooled.n > 0] if pooled.n.any() else pooled
    return Finding(
        "How much the choice of weights flatters a model",
        "The paper reports the weights that do best on a validation set of held-out pairs, so the "
        "choice has seen the test distribution. Here is the mean held-out error (%) of those "
        "weights, of the weights best on seen pairs, and of the last ones, for each model and its "
        "settings over all splits. Flattery is the second minus the first, with its 95% interval.",
        table({"Model": m.label} | _errors(m, m.rows, results) for m in pooled.itertuples()),
        study_csv(results.study, cells, [*SELECTION_COLUMNS, *axes]),
        table(
            {"Cell": cell.row.title} | _errors(cell, [cell.row], results)
            for cell in cells[cells.n > 0].itertuples()
        ),
    )


def _errors(pooled: Any, rows: list[Row], results: Results) -> dict[str, str]:
    line = {"Runs": f"{pooled.n} {pooled.origin}".strip()}
    for selection, label in _SELECTIONS.items():
        line[label] = f"{getattr(pooled, ERRORS[selection]):.2f}" if pooled.n else "not run"
    interval = bracketed(pooled.flattery_low, pooled.flattery_high)
    line["Flattery"] = "" if isna(pooled.flattery) else f"{pooled.flattery:+.2f} {interval}".strip()
    return line | {"Did not fit seen pairs": _misfits(rows, results)}


def _misfits(rows: list[Row], results: Results) -> str:
    """The splits at which most runs did not fit, for each choice of weights if those differ."""
    found = {}
    for selection, label in _SELECTIONS.items():
        unfitted = (row for row in rows if results.did_not_fit(row, ERRORS[selection]))
        if splits := ", ".join(dict.fromkeys(row.keys["rhs"] for row in unfitted)):
            found[label.lower()] = f"at rhs {splits}"
    if len(found) == len(_SELECTIONS) and len(set(found.values())) == 1:
        return found["last"]
    return "; ".join(f"{label} {splits}" for label, splits in found.items())


def models_compared(results: Results, pairs: Iterable[tuple[str, str]] | None = None) -> Finding:
    found = comparisons(results, usual_pairs(results) if pairs is None else pairs)
    return Finding(
        "Model against model",
        "The difference of the mean held-out errors, in points, and the probability that a run of "
        "the model errs less than a run of the other. Brackets hold Welch's 95% interval, "
        "which leaves out zero for about one pair of equal models in twenty. "
        + (MISFIT_NOTE if found.did_not_fit.any() else ""),
        table(map(_comparison, found.itertuples())),
        study_csv(results.study, found),
    )


def _comparison(pair: Any) -> dict[str, str]:
    difference = bracketed(pair.difference_low, pair.difference_high)
    return {
        "Model": pair.model,
        "Against": pair.against,
        "rhs": f"{pair.rhs}{MISFIT}" if pair.did_not_fit else str(pair.rhs),
        "Runs": f"{pair.n}, {pair.n_against}",
        "Difference": f"{pair.difference:+.2f} {difference}".strip(),
        "P(improvement)": f"{pair.p_improvement:.2f}",
    }


FINDINGS: dict[str, Callable[[Results], Finding]] = {
    "comparisons": models_compared,
    "shortcuts": shortcuts,
    "selections": selections,
}
