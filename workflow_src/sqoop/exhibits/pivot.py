"""An output's cells as the paper lays them out: a row a model, a column a measure or a split."""

from typing import Any

from pandas import DataFrame, MultiIndex, isna

from sqoop.analysis.cell_table import sample
from sqoop.analysis.results import MISFIT, MIXED
from sqoop.analysis.selection import ERRORS
from sqoop.exhibits.formats import spread, table
from sqoop.study.grid import Output
from sqoop.study.measures import label_of, main_measure

COUNTS = "fitted / succeeded"


def pivot(cells: DataFrame, output: Output) -> DataFrame:
    """Each value is the number of a line of `cells`, or NaN. The index names the rows."""
    one_measure = len(output.metrics) == 1
    usual = output.x if one_measure and cells[output.x].nunique() > 1 else "metric"
    across = output.across or usual
    keys = dict.fromkeys([*output.down, *output.rows[0].keys, *["metric"] * (not one_measure)])
    named = cells.assign(
        model=[row.cell.model.label for row in cells.row], metric=cells.metric.map(label_of)
    )
    short = {key: key.rpartition(".")[2] for key in (*keys, across)}
    short |= {output.x: output.x_label} if output.x_label else {}
    heads = named[across]
    if across not in ("model", "variant", "metric"):
        name = short[across] + (" = " if across == output.x and output.x_label else " ")
        heads = (name + heads).where(heads != "", "baseline")
    labels = named[[key for key in keys if key != across]]
    if output.down:  # each value in the order in which it was listed
        labels = labels.sort_values(
            list(labels)[: len(output.down)],
            key=lambda c: c.map({v: i for i, v in enumerate(c.unique())}),
            kind="stable",
        )
    # Two cells may have the same labels, if a user's model is named like one of ours.
    labels = labels.assign(repeat=labels.assign(head=heads).groupby([*labels, "head"]).cumcount())
    rows = MultiIndex.from_frame(labels)
    numbers = DataFrame({"line": labels.index, "head": heads[labels.index].array}, rows)
    wide = numbers.set_index("head", append=True).line.unstack().reindex(rows.unique())
    wide = wide[list(heads.unique())].droplevel("repeat")
    return wide.rename_axis(index=[short[key] for key in wide.index.names], columns=None)


def row_labels(wide: DataFrame) -> DataFrame:
    return table(wide.index.to_frame(index=False))


def ours(line: Any) -> str:
    """The line's mean and sd, with its number of runs if some are missing."""
    gives_n = line.n < line.wanted
    text = spread(sample(line), gives_n) or ("n/a" if line.runs else "not run")
    diverged = f", {line.diverged:.0f} diverged" * bool(line.diverged)
    return text + MISFIT * line.did_not_fit + MIXED * line.is_mixed + diverged


def counts(line: Any, output: Output) -> str:
    """How many runs fitted / succeeded. Each held-out error has them, or else the first measure."""
    if not line.runs or line.metric not in (*ERRORS.values(), main_measure(output.metrics)):
        return ""
    return f"{line.fitted:.0f} / {line.succeeded:.0f}" + f" of {line.runs:.0f}" * line.seeds_vary


def as_text(wide: DataFrame, cells: DataFrame, output: Output) -> DataFrame:
    """The counts, the user's unfinished cells and the paper's values stand in rows below ours."""
    lines, labels, rows = list(cells.itertuples()), row_labels(wide), []
    for named, numbers in zip(labels.to_dict("records"), wide.to_dict("records"), strict=True):
        found = {head: lines[int(n)] for head, n in numbers.items() if not isna(n)}
        rows.append(named | {head: ours(line) for head, line in found.items()})
        if any((both := {head: counts(line, output) for head, line in found.items()}).values()):
            rows.append(dict.fromkeys(labels.columns[:1], COUNTS) | both)
        for prefix, label in {"own_": "yours so far", "paper_": "in the paper"}.items():
            texts = {h: spread(sample(line, prefix), prefix == "own_") for h, line in found.items()}
            if any(texts.values()):
                rows.append(dict.fromkeys(labels.columns[:1], label) | texts)
    return table(DataFrame(rows, columns=[*labels, *wide]))
