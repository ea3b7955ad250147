"""The table of each kind of output."""

import re
from functools import cached_property
from typing import Any

from pandas import DataFrame, isna

from sqoop.analysis.cell_table import (
    CELL_COLUMNS,
    INTERVAL_COLUMNS,
    axis_columns,
    cells_table,
    sample,
)
from sqoop.analysis.elsewhere import ELSEWHERE
from sqoop.analysis.inference import Sample
from sqoop.analysis.paper import TRAINING_DETAILS
from sqoop.analysis.results import MISFIT, MISFIT_NOTE, MIXED_NOTE, SUCCESS, Results, origins
from sqoop.analysis.selection import late_selection
from sqoop.exhibits import inside_text
from sqoop.exhibits.formats import TEMPLATES, bracketed, span, spread, study_csv, table, to_latex
from sqoop.exhibits.pivot import COUNTS, Pivot, as_text, counts, ours, pivot
from sqoop.study.axes import heading
from sqoop.study.grid import Output
from sqoop.study.measures import is_error, label_of

# The left and right inputs of modules 1, 2 and 3.
LAYOUTS = {
    "Chain-Shortcut": (("stem",), ("X", "stem"), ("Y", "stem")),
    "Chain": (("stem",), ("X",), ("Y",)),
    "Tree": (("stem",), ("stem",), ("X", "Y")),
}


class Section:
    """An output's numbers, with the words that go below them."""

    def __init__(self, output: Output, results: Results) -> None:
        self.output, self.results = output, results
        self.cells = cells_table(results, [output])
        # The lines of its table, which differ from `cells` if it pools an axis.
        self.lines = cells_table(results, [output], pooled=True) if output.pool else self.cells
        self.shows_results = bool(output.rows) and output.kind not in _OF_SETTINGS

    @cached_property
    def table(self) -> DataFrame:
        if self.output.kind in _OF_SETTINGS:
            return _OF_SETTINGS[self.output.kind](self.results)
        return as_text(self.wide, self.output) if self.output.rows else DataFrame()

    @cached_property
    def replications(self) -> DataFrame:
        """Runs on new seeds, which never enter a cell's own mean."""
        runs, titles = self.results.runs, {row.cell.name: row.title for row in self.output.rows}
        return table(
            {"Cell": titles[name], "Runs": str(len(found))}
            | {label_of(m): spread(Sample.of(found[m])) for m in self.output.metrics}
            for name, found in runs[runs.replication & runs.cell.isin(titles)].groupby("cell")
        )

    def csv(self) -> str:
        study, columns = self.results.study, [*CELL_COLUMNS, *axis_columns([self.output])]
        if not self.output.rows:
            return study_csv(study, self.table)
        if self.output.pool:
            columns = [*(name for name in columns if name != self.output.pool), *INTERVAL_COLUMNS]
        return study_csv(study, self.lines, columns)

    def latex(self, notice: str) -> str:
        title = re.sub(r"^(Table|Figure|Appendix) [0-9A-Z]+: ", "", self.output.title)
        footnote = f"{self.footnote} {self.terms}" if self.shows_results else ""
        caption = f"{title[:1].upper()}{title[1:]}. {self.output.caption}".strip()
        remarks = " ".join(f"{footnote} {notice}".split())
        if self.output.remarks:
            return to_latex(self.table, f"{caption} {remarks}".strip(), self.output.name)
        return f"% {remarks}\n{to_latex(self.table, caption, self.output.name)}"

    @cached_property
    def wide(self) -> Pivot:
        return pivot(self.lines, self.output)

    @property
    def footnote(self) -> str:
        """What the table's layout leaves unsaid."""
        cells, metrics = self.lines[self.lines.runs > 0], self.output.metrics
        seeds = " or ".join(map(str, sorted(set(self.cells.wanted) - {0}) or [1]))
        words = ["One seed" if seeds == "1" else f"Mean ± sd over {seeds} seeds"]
        if axis := heading(self.output.pool):
            each = "one run" if seeds == "1" else f"the mean of {seeds} runs"
            words = [f"Mean and 95% interval over n values of {axis}, with {each} for each"]
        if len(metrics) == 1:
            words = [f"{label_of(metrics[0])}: {words[0].lower()}"]
        words[0] += f" ({whose_runs(origins(cells.origin))})." if len(cells) else "."
        if self._has_counts:
            words.append(f"Below a mean is how many of its runs {COUNTS}.")
        if self._has_counts and cells.seeds_vary.any():
            words.append(
                "Where it says of how many, other tables take more or fewer seeds of that cell, "
                "and so have another mean. Claims use all the seeds."
            )
        notes = {MISFIT_NOTE: cells.did_not_fit, MIXED_NOTE: cells.is_mixed}
        return " ".join([*words, *(note for note, marked in notes.items() if marked.any())])

    @property
    def _has_counts(self) -> bool:
        return self.output.counts and bool(self.lines.fitted.notna().any())

    @property
    def terms(self) -> str:
        """What the two counts mean, for a table that is read away from the page."""
        if not self.output.counts:
            return ""
        return (
            f"A run has fitted under {self.results.study.margins.fit:g}% error on seen pairs, and "
            f"succeeds under {SUCCESS}% on held-out ones."
        )

    @property
    def reading(self) -> str:
        """What a reader must know of the figure that its legend does not say."""
        if self.output.kind == "inside":
            return inside_text.READING
        whose = origins(self.lines.origin[self.lines.runs > 0])
        words = [f"Lines and dots are {whose_runs(whose)}, not the paper's."] if whose else []
        errors = any(map(is_error, self.output.metrics))
        if errors and self.output.kind not in ("p-tree-curves", "attention-curves"):
            scale = {"auto": "square-root", "log": "logarithmic"}.get(self.output.y_scale, "linear")
            words.append(
                f"Error has a {scale} scale, and the best shortcut is a rule that never compares "
                "X with Y."
            )
            if late := late_selection(self.results, self.output.rows):
                row, ours, papers = late
                words.append(
                    "Weights are chosen only late in each run (select_from), where the paper takes "
                    f"the best of the whole run. That raises some errors: {row.title} has "
                    f"{ours:.1f}% on the validation set, and {papers:.1f}% by the paper's rule."
                )
        return " ".join(words)


def whose_runs(origin: str) -> str:
    """An origin in words that cannot be taken for the paper's runs."""
    trained = " and ".join(word for word in origin.split(" and ") if word != ELSEWHERE)
    words = ["sqoop's published runs" if trained == "published" else trained and f"{trained} runs"]
    if trained != origin:
        words.append("results made elsewhere")
    return " and ".join(filter(None, words))


def result_line(line: Any) -> dict[str, str]:
    """All that a line of the table of cells says, as text under its headings."""
    paper, runs = sample(line, "paper_"), f"{line.n} of {line.wanted}"
    has_counts = not isna(line.fitted)
    at_least = "+" if line.paper_n_basis == "at_least" else ""
    return {
        "Measure": label_of(line.metric),
        "Ours": spread(sample(line)) or ("n/a" if line.runs else "not run"),
        "Seen pairs": f"{MISFIT} {line.seen:.1f}% wrong" if line.did_not_fit else "",
        "n": f"{runs}, {line.diverged} diverged" if line.diverged else runs,
        COUNTS.capitalize(): f"{line.fitted:.0f} / {line.succeeded:.0f}" if has_counts else "",
        "Origin": line.origin,
        "Precision": line.precision if line.is_mixed else "",
        "Yours so far": spread(sample(line, "own_"), count=True),
        "Published": spread(sample(line, "published_"), count=True),
        "Paper": spread(paper),
        "Paper's n": f"{paper.n}{at_least}" if paper else "",
        "Verdict": line.verdict if line.compared else "",
        "Difference, 95%": bracketed(line.difference_low, line.difference_high),
    }


TEMPLATES.globals |= {"result_line": result_line, "ours": ours, "fit_counts": counts}


def datasets(results: Results) -> DataFrame:
    """A line for each dataset, with its checksum, its sizes and the errors of two shortcuts."""
    cues = {"Y's half alone": "Y_in_favoured_half", "a repeated X or Y": "X_or_Y_repeated"}
    lines = []
    for name, settings in results.study.datasets.items():
        lines.append({"Dataset": name, "Checksum": "not run"})
        if record := results.records.dataset(settings):
            errors = {cue: 100 - 100 * record.shortcut_accuracy[key] for cue, key in cues.items()}
            lines[-1] |= {"Checksum": record.checksum[:12]}
            lines[-1] |= {part.title(): f"{n:,}" for part, n in record.examples.items()}
            lines[-1] |= {f"Error (%) from {cue}": f"{e:.1f}" for cue, e in errors.items()}
    return table(lines)


def _layouts(results: Results) -> DataFrame:
    header = ["Layout", *(f"Inputs of module {word}" for word in "XYR")]
    return DataFrame(
        [[name, *map(", ".join, ins)] for name, ins in LAYOUTS.items()], columns=header
    )


def _protocol(results: Results) -> DataFrame:
    plain = [row.cell for row in results.study.cell_rows.values() if row.is_plain]
    models, lines = {cell.model.name: cell.model for cell in plain}, []
    trainings = DataFrame([vars(cell.training) for cell in plain], [c.model.name for c in plain])
    for name, training in trainings.groupby(level=0, sort=False):
        model, line = models[name], {"Model": models[name].label}
        line["Stem layers"] = str(model.options["stem_layers"]) if model.spec else ""
        line["Subsampling"] = str(2 ** len(model.options["stem_pools"])) if model.spec else ""
        line |= {"Steps": span(training.steps), "Batch size": span(training.batch_size, "d")}
        ours, printed = " / ".join(list(line.values())[1:]), TRAINING_DETAILS.get(name)
        paper = "{} / {} / {:,} / {}".format(*printed) if printed else ""
        line |= {"Learning rate": span(training.lr, "g"), "Paper": paper}
        if paper and results.judges_numbers:
            line["Verdict"] = "same" if ours == paper else "differs"
        lines.append(line)
    return table(lines)


_OF_SETTINGS = {"protocol": _protocol, "examples": datasets, "layouts": _layouts}
