"""The table of each kind of output."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqoop.analysis.cells import CELL_COLUMNS, Result, output_results
from sqoop.analysis.inference import Sample
from sqoop.analysis.paper import TRAINING_DETAILS
from sqoop.analysis.records import MISFIT, MISFIT_NOTE, Records, values
from sqoop.exhibits.formats import Table, to_csv
from sqoop.storage import Json
from sqoop.study.grid import Output
from sqoop.study.measures import MEASURES

# The left and right inputs of modules 1, 2 and 3.
LAYOUTS = {
    "Chain-Shortcut": (("stem",), ("X", "stem"), ("Y", "stem")),
    "Chain": (("stem",), ("X",), ("Y",)),
    "Tree": (("stem",), ("stem",), ("X", "Y")),
}


@dataclass(frozen=True)
class Section:
    """An output's numbers. With results, the table has a line for each measure of each cell."""

    output: Output
    results: list[list[Result]]
    table: Table
    replications: Table

    @classmethod
    def of(cls, output: Output, records: Records) -> "Section":
        results = output_results(output, records)
        if output.kind == "protocol":
            table = _protocol(records)
        elif output.kind == "examples":
            table = datasets(records)
        elif output.kind == "layouts":
            header = ["Layout", *(f"Inputs of module {word}" for word in "XYR")]
            table = Table(header, [[name, *map(", ".join, ins)] for name, ins in LAYOUTS.items()])
        else:
            table = Table.of([result_line(result) for row in results for result in row])
        return cls(output, results, table, _replications(output, records))

    @property
    def shows_results(self) -> bool:
        return bool(self.results) and self.output.kind not in ("protocol", "examples", "layouts")

    @property
    def note(self) -> str:
        misfits = any(result.misfit is not None for row in self.results for result in row)
        return MISFIT_NOTE * (misfits and self.shows_results)

    def cell_rows(self) -> list[Json]:
        return [result.columns() for row in self.results for result in row]

    def csv(self) -> str:
        if self.results:
            return to_csv(CELL_COLUMNS, self.cell_rows())
        return to_csv(self.table.header, self.table.records())

    def latex(self, notice: str) -> str:
        output, table = self.output, self.table
        caption = f"{output.title}. {output.caption} {notice} {self.note}".strip()
        if not self.shows_results:
            return table.latex(caption)
        titles = [row.title for row in output.rows]
        if len(output.metrics) > 1:
            return table.latex(caption, titles)
        rows = [[title, *line[1:]] for title, line in zip(titles, table.rows, strict=True)]
        return Table([MEASURES[output.metrics[0]], *table.header[1:]], rows).latex(caption)


def spread(sample: Sample | None, count: bool = False) -> str:
    if sample is None:
        return ""
    text = f"{sample.mean:.2f}" + ("" if sample.sd is None else f" ± {sample.sd:.2f}")
    return f"{text} (n = {sample.n})" if count else text


def misfit_text(error: float | None) -> str:
    return "" if error is None else f"{MISFIT} {error:.1f}% wrong"


def result_line(result: Result) -> dict[str, str]:
    paper, difference = result.paper, result.difference
    runs = f"{result.ours.n if result.ours else 0} of {len(result.row.seeds)}"
    return {
        "Measure": MEASURES[result.metric],
        "Ours": spread(result.ours) or ("n/a" if result.origin else "not run"),
        "Seen pairs": misfit_text(result.misfit),
        "n": runs + f", {result.diverged} diverged" * bool(result.diverged),
        "Origin": result.origin,
        "Published": spread(result.published, count=True),
        "Paper": spread(paper),
        "Paper's n": f"{paper.n}{'+' * (paper.n_basis == 'at_least')}" if paper else "",
        "Verdict": result.verdict if result.compared else "",
        "Difference, 95%": "[{:+.2f}, {:+.2f}]".format(*difference) if difference else "",
    }


def _replications(output: Output, records: Records) -> Table:
    """Runs on new seeds, which never enter a cell's own mean."""
    rows = []
    for row in output.rows:
        if found := records.of(records.replications[row.cell.name], "local"):
            measures = {MEASURES[m]: spread(Sample.of(values(found, m))) for m in output.metrics}
            rows.append({"Cell": row.title, "Runs": str(len(found))} | measures)
    return Table.of(rows)


def datasets(records: Records) -> Table:
    rows = []
    for name, settings in records.study.datasets.items():
        record = records.dataset(settings) or {}
        sizes, accuracy = record.get("examples", {}), record.get("shortcut_accuracy", {})
        cues = {"Y's half alone": "Y_in_favoured_half", "a repeated X or Y": "X_or_Y_repeated"}
        rows.append(
            {"Dataset": name, "Checksum": record.get("checksum", "not run")[:12]}
            | {part.title(): f"{sizes[part]:,}" if sizes else "" for part in ("train", "test")}
            | {
                f"Error (%) from {label}": f"{100 - 100 * accuracy[key]:.1f}" if accuracy else ""
                for label, key in cues.items()
            }
        )
    return Table.of(rows)


def _span(numbers: Sequence[float], style: str) -> str:
    """A setting that may differ by split."""
    return " to ".join(format(n, style) for n in sorted({min(numbers), max(numbers)}))


def _protocol(records: Records) -> Table:
    plain = [row.cell for row in records.study.cell_rows.values() if row.is_plain]
    rows = []
    for name, cell in {cell.model.name: cell for cell in plain}.items():
        alike = [other.training for other in plain if other.model.name == name]
        options, training = {} if cell.model.own_class else cell.model.options, cell.training
        stem = (options["stem_layers"], 2 ** len(options["stem_pools"])) if options else ("", "")
        ours, paper = (*stem, training.steps, training.batch_size), TRAINING_DETAILS.get(name)
        rows.append(
            {
                "Model": cell.model.label,
                "Stem layers": str(stem[0]),
                "Subsampling": str(stem[1]),
                "Steps": _span([t.steps for t in alike], ","),
                "Batch size": _span([t.batch_size for t in alike], "d"),
                "Learning rate": _span([t.lr for t in alike], "g"),
                "Paper": "{} / {} / {:,} / {}".format(*paper) if paper else "",
                "Verdict": ("differs", "same")[ours == paper]
                if paper and records.judges_numbers
                else "",
            }
        )
    return Table.of(rows)
