"""Pool each cell's runs, and set them beside the published and the paper's values."""

from typing import Any

from pandas import DataFrame, concat, isna

from sqoop.analysis.inference import Sample
from sqoop.analysis.paper import KEYS, paper_numbers, printed_under
from sqoop.analysis.records import PUBLISHED
from sqoop.analysis.results import (
    Results,
    has_fitted,
    has_succeeded,
    origins,
    place,
    precisions,
    seen_errors,
)
from sqoop.analysis.verdicts import interval, margin, verdict
from sqoop.config.protocol import is_in_the_paper
from sqoop.study.axes import column
from sqoop.study.grid import Output
from sqoop.study.measures import ERROR

CELL_COLUMNS = (
    *KEYS,
    *("mean", "sd", "n", "origin", "paper_mean", "paper_sd", "verdict"),
    *("difference_low", "difference_high", "diverged"),
    *("published_mean", "published_sd", "published_n"),
    *("paper_n", "paper_n_basis", "paper_printed_in"),
    *("did_not_fit", "precision", "own_mean", "own_sd", "own_n"),
    *("fitted", "succeeded"),
)
_JUDGEMENT = ["verdict", "difference_low", "difference_high"]


def cells_table(results: Results, outputs: list[Output]) -> DataFrame:
    """A line for each measure of each row. `compared`: the paper's value is ours to match."""
    wholes = results.study.cell_rows
    # The cells of which some outputs take more seeds than others.
    varying = {r.cell.name for r in results.study.rows if r.seeds != wholes[r.cell.name].seeds}
    lines = [
        {"source": output.name, **row.keys, "metric": metric, "place": place(row), "row": row}
        | {"wanted": len(results.seeds(row))}
        | {"seeds_vary": row.cell.name in varying}
        | {"printed_under": printed_under(output, row, metric)}
        | {"printable": results.is_judged and is_in_the_paper(row)}
        for output in outputs
        for row in output.rows
        for metric in output.metrics
    ]
    columns = [*KEYS, *axis_columns(outputs), "place", "row", "wanted", "printable"]
    columns += ["seeds_vary", "printed_under"]
    cells = DataFrame(lines, columns=columns, dtype=object)
    runs = results.placed.assign(diverged=results.placed.status.eq("diverged"))
    shown, metrics = runs[runs.shown], list({m for output in outputs for m in output.metrics})
    places = shown.groupby("place").agg(
        origin=("origin", origins),
        runs=("run", "size"),
        diverged=("diverged", "sum"),
        precision=("precision", lambda column: " and ".join(precisions(column))),
    )
    beside, is_published = runs[~runs.shown], runs.origin[~runs.shown].eq(PUBLISHED)
    printed = paper_numbers().add_prefix("paper_").reset_index().assign(printable=True)
    printed = printed.astype({"printable": object}).rename(columns={"source": "printed_under"})
    cells = (
        cells.join(places, on="place")
        .join(_fits(shown, metrics, results.study.margins.fit), on=["place", "metric"])
        .join(_pooled(shown, metrics), on=["place", "metric"])
        .join(_pooled(beside[is_published], metrics).add_prefix("published_"), ["place", "metric"])
        .join(_pooled(beside[~is_published], metrics).add_prefix("own_"), ["place", "metric"])
        .merge(printed, "left", on=["printed_under", *KEYS[1:], "printable"])
        .astype({"origin": object, "precision": object})
        .fillna({"origin": "", "precision": "", "n": 0, "runs": 0, "diverged": 0})
    )
    cells["did_not_fit"] = 2 * cells.fitted < cells.runs
    cells["is_mixed"] = cells.precision.str.contains(" and ").astype(bool)
    is_its_own = cells.paper_mean.notna() & cells.printed_under.eq(cells.source)
    cells["compared"] = is_its_own & results.judges_numbers
    judged = [_judge(line, results) for line in cells.itertuples()]
    return cells.join(DataFrame(judged, columns=_JUDGEMENT))


def axis_columns(outputs: list[Output]) -> list[str]:
    return list(dict.fromkeys(column(a) for o in outputs for row in o.rows for a in row.axes))


def _pooled(runs: DataFrame, metrics: list[str]) -> DataFrame:
    values = runs.melt("place", metrics, "metric").dropna().astype({"metric": object})
    return values.groupby(["place", "metric"]).value.agg(mean="mean", sd="std", n="count")


def _fits(runs: DataFrame, metrics: list[str], fit: float) -> DataFrame:
    """For each place and measure, how the weights that the measure describes have fared."""
    lines = concat(
        runs[["place"]].assign(
            metric=metric,
            fitted=has_fitted(runs, fit, metric),
            succeeded=has_succeeded(runs, metric),
            seen=seen_errors(runs, metric),
        )
        for metric in metrics or [ERROR]
    )
    by_line = lines.astype({"metric": object}).groupby(["place", "metric"])
    return by_line.agg({"fitted": "sum", "succeeded": "sum", "seen": "mean"})


def sample(line: Any, prefix: str = "") -> Sample | None:
    """Of one line of the table: ours, or with a prefix such as `paper_` what is beside it."""
    mean, sd, n = (getattr(line, prefix + name) for name in ("mean", "sd", "n"))
    return None if isna(mean) else Sample(mean, None if isna(sd) else sd, int(n))


def _judge(line: Any, results: Results) -> tuple[str, float | None, float | None]:
    ours, paper = sample(line), sample(line, "paper_") if line.compared else None
    low, high = (ours and paper and interval(ours, paper, 0.95)) or (None, None)
    if not line.runs or not results.judges_numbers:
        return "" if line.runs else "not run", low, high
    if line.runs < line.wanted:
        return "partial", low, high
    if ours and paper:
        allowed = margin(line.metric, paper, results.study.margins)
        return verdict(ours, paper, allowed, line.diverged > 0), low, high
    return "inconclusive" if paper else "", low, high
