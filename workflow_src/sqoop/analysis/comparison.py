"""One model against another: the difference of their errors, and how often one run wins."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from pandas import DataFrame

from sqoop.analysis.inference import Sample, weighted_sum
from sqoop.analysis.results import Results
from sqoop.storage import Array
from sqoop.study.catalogue import BENCHMARK, PAPERS_MODELS
from sqoop.study.grid import Row

_STATISTICS = ["difference", "difference_low", "difference_high", "p_improvement"]


def compare(ours: Array, theirs: Array) -> dict[str, float]:
    """The difference of the mean errors with Welch's 95% interval, which needs two runs of each.

    `p_improvement` is the chance that a run of ours errs less than one of theirs (Agarwal et al.
    2021). A tie counts half.
    """
    a, b, gaps = Sample.of(ours), Sample.of(theirs), ours[:, None] - theirs
    assert a and b
    found = weighted_sum([(1, a), (-1, b)])
    chance = ((gaps < 0) + (gaps == 0) / 2).mean()
    ends = found.interval or (np.nan, np.nan)
    return dict(zip(_STATISTICS, [found.value, *ends, chance], strict=True))


def _plain_rows(results: Results) -> list[Row]:
    rows = results.study.cell_rows | results.study.rows_made_elsewhere
    return [row for row in rows.values() if row.variant in ("", "default")]


def usual_pairs(results: Results) -> list[tuple[str, str]]:
    """Pair each new model that has runs with all others, or else all with the benchmark."""
    rows = [row for row in _plain_rows(results) if len(results.shown(row))]
    models = {row.cell.model.name: row.cell.model for row in rows}
    new = [name for name, model in models.items() if model.is_own or name not in PAPERS_MODELS]
    if new and len(models) > 1:
        return [(a, b) for i, a in enumerate(new) for b in models if b not in new[: i + 1]]
    other = BENCHMARK if BENCHMARK in models else next(iter(models), "")
    return [(name, other) for name in models if name != other]


def comparisons(results: Results, pairs: Iterable[tuple[str, str]]) -> DataFrame:
    """A row for each two cells with runs on the same dataset. Variants are left out."""
    rows = _plain_rows(results)
    errors = {row.cell.name: results.shown(row).test_error_pct.to_numpy() for row in rows}
    rows = sorted((r for r in rows if len(errors[r.cell.name])), key=lambda r: r.cell.data.rhs)
    lines = [
        {"model": a.title_without("rhs"), "against": b.title_without("rhs"), "rhs": a.cell.data.rhs}
        | {"n": len(errors[a.cell.name]), "n_against": len(errors[b.cell.name])}
        | compare(errors[a.cell.name], errors[b.cell.name])
        | {"did_not_fit": results.did_not_fit(a) or results.did_not_fit(b)}
        for ours, theirs in pairs
        for a, b in product(rows, rows)
        if (a.cell.model.name, b.cell.model.name, a.cell.data) == (ours, theirs, b.cell.data)
    ]
    columns = ["model", "against", "rhs", "n", "n_against", *_STATISTICS, "did_not_fit"]
    return DataFrame(lines, columns=columns)
