"""An output's cells as the paper lays them out: a row a model, a column a measure or a split."""

from collections import Counter
from typing import Any, NamedTuple

from pandas import DataFrame, isna

from sqoop.analysis.cell_table import sample
from sqoop.analysis.results import MISFIT, MIXED
from sqoop.analysis.selection import ERRORS
from sqoop.exhibits.formats import spread, table
from sqoop.study.axes import heading
from sqoop.study.grid import Output
from sqoop.study.measures import label_of, main_measure

COUNTS = "fitted / succeeded"


class Pivot(NamedTuple):
    labels: DataFrame  # the words at the left of each row
    heads: list[str]  # of the other columns
    rows: list[dict[str, Any]]  # each row's lines of the table of cells, by their head


def pivot(cells: DataFrame, output: Output) -> Pivot:
    """Lay out the lines of `cells` in the rows and columns that the output asks for."""
    one_measure = len(output.metrics) == 1
    usual = output.x if one_measure and cells[output.x].nunique() > 1 else "metric"
    across = output.across or usual
    keys = dict.fromkeys([*output.down, *output.rows[0].keys, *([] if one_measure else ["metric"])])
    down = [key for key in keys if key not in (across, output.pool)]
    short = {key: heading(key) for key in (*keys, across)}
    short |= {output.x: output.x_label} if output.x_label else {}
    name = short[across] + (" = " if across == output.x and output.x_label else " ")
    rows: dict[tuple[str | int, ...], dict[str, Any]] = {}
    heads, repeats = [], Counter[tuple[str, ...]]()
    for line in cells.itertuples():
        words = line.row.keys | {"model": line.row.label, "metric": label_of(line.metric)}
        labels, head = [words[key] for key in down], words[across]
        if across not in ("model", "variant", "metric"):
            head = name + head if head else "baseline"
        # Two cells may have the same labels, if a user's model is named like one of ours.
        repeats[*labels, head] += 1
        rows.setdefault((*labels, repeats[*labels, head]), {})[head] = line
        heads.append(head)
    # The settings that the output puts first keep their values in the order of its listing.
    listed = list(zip(*rows, strict=True))[: len(output.down)]
    order = sorted(rows, key=lambda row: list(map(tuple.index, listed, row)))
    named = DataFrame([row[:-1] for row in order], columns=[short[key] for key in down])
    return Pivot(table(named), list(dict.fromkeys(heads)), [rows[row] for row in order])


def ours(line: Any) -> str:
    """The line's mean and sd with its marks, and with its number of runs if some are missing."""
    text = _pooled(line) if line.row.members else spread(sample(line), line.n < line.wanted)
    text = text or ("n/a" if line.runs else "not run")
    text += (MISFIT if line.did_not_fit else "") + (MIXED if line.is_mixed else "")
    return f"{text}, {line.diverged} diverged" if line.diverged else text


def _pooled(line: Any) -> str:
    """The mean and interval of a row that pools an axis, and its runs if some are missing."""
    if not line.n:
        return ""
    text = f"{line.mean:.2f}"
    text += "" if isna(line.mean_low) else f" [{line.mean_low:.2f}, {line.mean_high:.2f}]"
    lacking = f"; {line.runs} of {line.wanted} runs" if line.runs < line.wanted else ""
    return f"{text} (n = {line.n}{lacking})"


def counts(line: Any, output: Output) -> str:
    """How many runs fitted / succeeded. It is shown for held-out errors and the main measure."""
    is_counted = line.metric in (*ERRORS.values(), main_measure(output.metrics))
    if not (output.counts and is_counted) or isna(line.fitted):
        return ""
    text = f"{line.fitted:.0f} / {line.succeeded:.0f}"
    return f"{text} of {line.runs}" if line.seeds_vary else text


def as_text(wide: Pivot, output: Output) -> DataFrame:
    """The counts, the user's unfinished cells and the paper's values stand in rows below ours."""
    below = {
        COUNTS: lambda line: counts(line, output),
        "yours so far": lambda line: spread(sample(line, "own_"), count=True),
        "in the paper": lambda line: spread(sample(line, "paper_")),
    }
    rows = []
    for named, lines in zip(wide.labels.to_dict("records"), wide.rows, strict=True):
        rows.append(named | {head: ours(line) for head, line in lines.items()})
        for label, spell in below.items():
            if any((texts := {head: spell(line) for head, line in lines.items()}).values()):
                rows.append(dict.fromkeys(wide.labels.columns[:1], label) | texts)
    return table(DataFrame(rows, columns=[*wide.labels, *wide.heads]))
