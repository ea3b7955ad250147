"""What leads a page at full size: our runs beside the paper's, in words, dots and a table."""

from dataclasses import dataclass
from typing import Any

from pandas import DataFrame

from sqoop.analysis.agreement import ALIKE, Agreement, agreement
from sqoop.analysis.cell_table import cells_table, sample
from sqoop.analysis.inference import Sample
from sqoop.analysis.paper import in_words
from sqoop.analysis.results import MISFIT, Results, has_fitted
from sqoop.analysis.selection import ERRORS
from sqoop.exhibits.colours import model_look
from sqoop.exhibits.formats import TEMPLATES, counted, spread
from sqoop.exhibits.key_findings import KeyFinding
from sqoop.study.measures import ERROR

_P_TREE = "p_tree_final"
_MOST_NAMED = 6  # A finding names at most this many values, and otherwise only counts them.


def told_apart(line: Any) -> dict[str, str]:
    """For a line of the table of cells, how our mean and spread stand to the paper's."""
    ours, paper = sample(line), sample(line, "paper_")
    found = agreement(ours, paper) if ours and paper and line.compared else None
    return dict(zip(("Our mean", "Our spread"), found or ("", ""), strict=True))


TEMPLATES.globals |= {"told_apart": told_apart}


@dataclass(frozen=True)
class Value:
    """One measure of a cell that has runs."""

    line: Any  # of the table of cells
    runs: DataFrame  # with each run's `seed` and `value`, and whether it has `fitted`
    last: Sample | None  # the error of the last weights, where the paper's rule takes the best
    colour: str

    @property
    def title(self) -> str:
        row = self.line.row
        title = row.title_without("variant") if row.is_plain else row.title
        title += ": final p(tree)" if self.line.metric == _P_TREE else ""
        return f"{title} {MISFIT}" if self.line.did_not_fit else title

    @property
    def paper(self) -> str:
        return spread(sample(self.line, "paper_")) or in_words(self.line.row, self.line.metric)

    @property
    def agreement(self) -> Agreement:
        return Agreement(*told_apart(self.line).values())

    @property
    def has_no_run_near(self) -> bool:
        """Whether every run is over two of the paper's standard deviations from its mean."""
        nearest = (self.runs.value - self.line.paper_mean).abs().min()
        return bool(nearest > 2 * self.line.paper_sd)

    @property
    def columns(self) -> dict[str, str]:
        """Its row of the table, after the title."""
        line = self.line
        found = {"Runs": f"{line.runs} of {line.wanted}", "Ours": spread(sample(line))}
        found |= {"Last step": spread(self.last), "Paper": self.paper} | told_apart(line)
        if self.agreement == (ALIKE, "wider") and self.has_no_run_near:
            found["Our mean"] = "no run near it"
        return found

    @property
    def in_a_sentence(self) -> str:
        line, (mean, width) = self.line, self.agreement
        number = ("{:.2f}" if line.metric == _P_TREE else "{:.1f}%").format
        if width == ALIKE:
            how = "" if mean == ALIKE else f"{mean}, at "
            return f"{self.title} is {how}{number(line.mean)} against {number(line.paper_mean)}."
        ends = f"{number(self.runs.value.min())} to {number(self.runs.value.max())}"
        how = "" if mean == ALIKE else f"is {mean} and "
        text = f"{self.title} {how}has a {width} spread, with runs from {ends}"
        if self.has_no_run_near:
            text += f" and none near the paper's {number(line.paper_mean)}"
        return f"{text}."


def values(results: Results) -> list[Value]:
    """The held-out error of each cell that has runs, then each printed p(tree)."""
    if not results.judges_numbers:
        return []
    best: dict[tuple[str, str], Any] = {}
    for line in cells_table(results, list(results.study.outputs.values())).itertuples():
        is_shown = line.metric == ERROR or (line.metric == _P_TREE and line.compared)
        if is_shown and line.n:
            # Several outputs may show one cell. The one with the verdict has the paper's seeds.
            key = line.row.cell.name, line.metric
            best[key] = max(best.get(key, line), line, key=lambda at: (at.compared, at.runs))
    found = []
    for line in best.values():
        runs = results.shown(line.row)
        fitted = has_fitted(runs, results.study.margins.fit, line.metric)
        dots = DataFrame({"seed": runs.seed, "value": runs[line.metric], "fitted": fitted})
        last = Sample.of(runs[ERRORS["last"]]) if line.metric == ERROR else None
        colour = model_look(line.row.cell.model, results.study).colour
        found.append(Value(line, dots.dropna(), last, colour))
    return sorted(found, key=lambda v: (v.line.metric != ERROR, not in_words(v.line.row, ERROR)))


def findings(shown: list[Value]) -> list[KeyFinding]:
    """One finding for the printed values that ours agree with, and one for the others."""
    tested = [value for value in shown if value.agreement.mean]
    alike = [value for value in tested if set(value.agreement) == {ALIKE}]
    apart = [value for value in tested if set(value.agreement) != {ALIKE}]
    total = f"of {counted(len(tested), 'value')}"
    headlines = {
        f"Our runs cannot be told from the paper's in {len(alike)} {total}.": alike,
        f"Our mean or spread differs from the paper's in {len(apart)} {total}.": apart,
    }
    return [
        KeyFinding(text, " ".join(v.in_a_sentence for v in group if len(group) <= _MOST_NAMED))
        for text, group in headlines.items()
        if group
    ]


def figure(shown: list[Value], width: str = "100%") -> str:
    """An SVG with a strip of dots for each value. Its type keeps its size at any `width`."""
    errors = [value for value in shown if value.line.metric == ERROR]
    top = max([55.0, *(value.runs.value.max() for value in errors)])
    panels = [
        {
            "label": "Held-out error (%), on a square-root scale",
            "values": errors,
            "ticks": [tick for tick in (0, 1, 5, 15, 30, 50, 75, 100) if tick <= top],
            "x": lambda error: _across((max(error, 0) / top) ** 0.5),
        },
        {
            "label": "Final p(tree): 0 is a chain, and 1 a tree",
            "values": [value for value in shown if value.line.metric == _P_TREE],
            "ticks": [0, 0.25, 0.5, 0.75, 1],
            "x": _across,
        },
    ]
    drawn = [panel for panel in panels if panel["values"]]
    return TEMPLATES.get_template("runs.svg").render(panels=drawn, strips=len(shown), width=width)


def _across(share: float) -> str:
    """A place on an axis, in percent of the figure's width."""
    return f"{3 + 94 * min(max(share, 0), 1):.1f}%"
