"""Pool each cell's runs, and set them beside the published and the paper's values."""

from typing import Any

from pandas import DataFrame, isna

from sqoop.analysis.inference import Sample, mean_interval
from sqoop.analysis.paper import KEYS, printed_beside
from sqoop.analysis.results import (
    Results,
    has_fitted,
    has_succeeded,
    origins,
    precisions,
    seen_errors,
)
from sqoop.analysis.verdicts import interval, margin, verdict
from sqoop.config.protocol import is_in_the_paper
from sqoop.storage import Json
from sqoop.study.axes import column
from sqoop.study.grid import Output, Row
from sqoop.study.measures import limits

CELL_COLUMNS = (
    *KEYS,
    *("mean", "sd", "n", "origin", "paper_mean", "paper_sd", "verdict"),
    *("difference_low", "difference_high", "diverged"),
    *("published_mean", "published_sd", "published_n"),
    *("paper_n", "paper_n_basis", "paper_printed_in"),
    *("did_not_fit", "precision", "own_mean", "own_sd", "own_n"),
    *("fitted", "succeeded"),
)
INTERVAL_COLUMNS = ("mean_low", "mean_high")  # of a row that pools an axis
# The further columns, which are not written to a CSV file.
_HIDDEN = ("row", "runs", "wanted", "seen", "is_mixed", "seeds_vary", "printed_under", "compared")


def cells_table(results: Results, outputs: list[Output], pooled: bool = False) -> DataFrame:
    """A line for each measure of each row of the outputs, with `CELL_COLUMNS` and some more.

    A line is `compared` if its verdict is on the paper's value. Its `seeds_vary` if some outputs
    take more seeds of its cell than others. With `pooled`, the rows are each output's `shown_rows`.
    """
    wholes = results.study.cell_rows
    varying = {r.cell.name for r in results.study.rows if r.seeds != wholes[r.cell.name].seeds}
    lines = [
        _line(results, output, row, metric)
        | {"seeds_vary": not row.members and row.cell.name in varying}
        for output in outputs
        for row in (output.shown_rows if pooled else output.rows)
        for metric in output.metrics
    ]
    columns = [*CELL_COLUMNS, *axis_columns(outputs), *INTERVAL_COLUMNS, *_HIDDEN]
    return DataFrame(lines, columns=columns).astype({"compared": bool})


def axis_columns(outputs: list[Output]) -> list[str]:
    """The names of the columns for the settings that the outputs sweep."""
    return list(dict.fromkeys(column(a) for o in outputs for row in o.rows for a in row.axes))


def sample(line: Any, prefix: str = "") -> Sample | None:
    """Our sample in one line of the table or, with a prefix such as `paper_`, the one beside it."""
    mean, sd, n = (getattr(line, prefix + name) for name in ("mean", "sd", "n"))
    return None if isna(mean) else Sample(mean, None if isna(sd) else sd, int(n))


def _line(results: Results, output: Output, row: Row, metric: str) -> Json:
    runs, wanted = results.shown(row), len(results.seeds(row))
    line: Json = {"source": output.name, **row.keys, "metric": metric, "row": row}
    line |= {"runs": len(runs), "wanted": wanted, "n": 0, "origin": origins(runs.origin)}
    line["diverged"] = list(runs.status).count("diverged")
    line["precision"] = " and ".join(precisions(runs.precision))
    line |= {"is_mixed": results.is_mixed(row), "did_not_fit": results.did_not_fit(row, metric)}
    if len(runs) and not row.predictions:
        line["fitted"] = has_fitted(runs, results.study.margins.fit, metric).sum()
        line["succeeded"] = has_succeeded(runs, metric).sum()
        line["seen"] = seen_errors(runs, metric).mean()
    own, published = results.beside(row), results.beside(row, published=True)
    pools = {"": results.values(row, metric), "own_": own[metric], "published_": published[metric]}
    samples = {prefix: Sample.of(values) for prefix, values in pools.items()}
    if row.members and samples[""] and (ends := mean_interval(samples[""], *limits(metric))):
        line |= dict(zip(INTERVAL_COLUMNS, ends, strict=True))
    for prefix, found in samples.items():
        line |= {prefix + key: value for key, value in vars(found).items()} if found else {}
    if results.is_judged and is_in_the_paper(row):
        line |= printed_beside(output, row, metric)
    line["compared"] = results.judges_numbers and line.get("printed_under") == output.name
    return line | _judgement(line, samples[""], results)


def _judgement(line: Json, ours: Sample | None, results: Results) -> Json:
    word, ends = "inconclusive" if line["compared"] else "", None
    if ours and line["compared"]:
        paper = Sample(line["paper_mean"], line["paper_sd"], line["paper_n"])
        allowed = margin(line["metric"], paper, results.study.margins)
        word = verdict(ours, paper, allowed, line["diverged"] > 0)
        ends = interval(ours, paper, 0.95)
    if not line["runs"]:
        word = "not run"
    elif results.judges_numbers and line["runs"] < line["wanted"]:
        word = "partial"
    low, high = ends or (None, None)
    return {"verdict": word, "difference_low": low, "difference_high": high}
