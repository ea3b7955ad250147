"""A resolved study: outputs name rows, and a row is a cell with its seeds."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property

from sqoop.storage import Json
from sqoop.study.axes import STANDING, column, heading, spell_value
from sqoop.study.extras import USUAL_VIEW, Extras, TestSet
from sqoop.study.fields import setting, with_tuples
from sqoop.study.measures import ERROR, SCALAR
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import DataSettings, Execution

BY_AXIS_KINDS = ("error-by-split", "by-axis")
# What an output shows. All have a table; these kinds have a figure too.
FIGURE_KINDS = (
    *BY_AXIS_KINDS,
    "learning-curves",
    "layouts",
    "examples",
    "p-tree-curves",
    "kappa-scatter",
    "attention-curves",
    "inside",
)
KINDS = ("table", "protocol", *FIGURE_KINDS)
_SCALES = ("auto", "linear", "log")


@dataclass(frozen=True)
class Row:
    """A cell as one output lists it, with the seeds that it is run for."""

    cell: Cell
    variant: str
    seeds: tuple[int, ...]
    axes: tuple[str, ...] = ()  # the settings that its output lists, besides the standing ones
    is_added: bool = False  # one of those is not at the value that the study would give it
    predictions: str = ""  # the file with its results, if they were made elsewhere; it has no seeds
    members: tuple["Row", ...] = ()  # the rows that it stands for, if it pools an axis

    @cached_property
    def runs(self) -> list[Run]:
        return [Run(self.cell, seed) for seed in self.seeds]

    @cached_property
    def keys(self) -> dict[str, str]:
        """What tells this row from the others of its output, spelt as in tables and selectors."""

        def spelt(keys: Iterable[str]) -> dict[str, str]:
            return {column(key): spell_value(settings.get(key)) for key in keys}

        settings = self.cell.settings
        if self.predictions:  # Nothing is known of its training.
            settings = {key: value for key, value in settings.items() if key.startswith("data.")}
        model = {"model": self.cell.model.name}
        return model | spelt(STANDING) | {"variant": self.variant} | spelt(self.axes)

    @property
    def is_plain(self) -> bool:
        """Whether neither a variant nor an added axis changes its model's settings."""
        return self.variant in ("", "default") and not self.is_added

    @property
    def label(self) -> str:
        """What a reader is shown for its model."""
        return self.cell.model.label + (" (not trained here)" if self.predictions else "")

    @property
    def title(self) -> str:
        return self.title_without()

    def title_without(self, *left_out: str) -> str:
        """The row in words, as in "MAC, rhs 1", without the columns that are `left_out`."""
        named = {"model": self.label, "variant": self.variant}
        axes = {k: v and f"{heading(k)} {v}" for k, v in self.keys.items()}
        words = named | {key: text for key, text in axes.items() if key not in named}
        return ", ".join(text for key, text in words.items() if text and key not in left_out)

    @property
    def selector(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.keys.items() if value]

    def to_json(self) -> Json:
        return {f.name: getattr(self, f.name) for f in fields(self)} | {"cell": self.cell.name}


@dataclass(frozen=True)
class Output:
    """A table, and perhaps a figure. Each `setting` is a key of an output in a study file."""

    name: str
    kind: str = setting("table", choices=KINDS)
    title: str = setting("", is_label=True)
    caption: str = setting("", is_label=True)
    metrics: tuple[str, ...] = (ERROR,)
    rows: tuple[Row, ...] = ()
    x: str = "rhs"  # of its figure
    x_label: str = setting("", is_label=True)  # by default, the name of that setting
    across: str = ""  # what its table's columns are; by default the measures, or splits for one
    down: tuple[str, ...] = ()  # what its table's rows are sorted by first
    width: float = setting(3.3, 2.5, 20)  # of its figure, in inches
    questions: tuple[str, ...] = ()  # that an `inside` figure shows; if empty, the usual ones
    pool: str = ""  # the axis over whose values its table and figure average
    x_scale: str = setting("auto", choices=_SCALES)
    y_scale: str = setting("auto", choices=_SCALES)
    overlay: bool = setting(False)  # all its cells share a panel
    curves: tuple[str, ...] = ()  # that a `learning-curves` figure shows
    counts: bool = setting(True)  # its table says how many runs fitted and succeeded
    remarks: bool = setting(True)  # its LaTeX caption has sqoop's sentences after the study's

    @property
    def shown_rows(self) -> tuple[Row, ...]:
        """The rows of its table, in which those that differ only in the `pool` axis are one."""
        if not self.pool:
            return self.rows
        groups: dict[tuple[str, ...], list[Row]] = {}
        for row in self.rows:
            others = tuple(value for key, value in row.keys.items() if key != self.pool)
            groups.setdefault(others, []).append(row)
        axes = tuple(axis for axis in self.rows[0].axes if axis != self.pool)
        return tuple(
            replace(rows[0], axes=axes, is_added=True, members=tuple(rows))
            for rows in groups.values()
        )

    @property
    def has_figure(self) -> bool:
        return self.kind in FIGURE_KINDS

    @property
    def has_wide_form(self) -> bool:
        """Whether its figure is drawn a second time, for the whole width of the page."""
        return self.kind in BY_AXIS_KINDS

    @property
    def runs(self) -> list[Run]:
        return [run for row in self.rows for run in row.runs]


@dataclass(frozen=True)
class Margins:
    """How far from the paper's value still counts as reproduced."""

    share: float = setting(0.2)
    error_min: float = setting(1.0)
    error_max: float = setting(5.0)
    loss_min: float = setting(0.05)
    p_tree: float = setting(0.1)
    fit: float = setting(5.0)  # a run has fitted if it errs less than this on seen pairs


@dataclass(frozen=True)
class Test:
    """Bounds on a cell's mean, or on its difference from another's."""

    cells: tuple[tuple[str, int], ...]  # each an output's name and the index of a row
    metric: str
    above: float | None
    below: float | None


@dataclass(frozen=True)
class Question:
    ask: str
    tests: tuple[Test, ...]


@dataclass(frozen=True)
class Study:
    name: str
    arguments: tuple[str, ...]  # what `sqoop rerun` needs to be told to get this study again
    title: str
    protocol: str
    outputs: dict[str, Output]
    execution: Execution
    margins: Margins
    questions: tuple[Question, ...] = ()
    test_sets: dict[str, TestSet] = field(default_factory=dict)

    @property
    def reference(self) -> str:
        """The name or path that it was asked for by."""
        return self.arguments[1] if self.arguments[:1] == ("--study",) else "paper"

    @cached_property
    def rows(self) -> list[Row]:
        """The rows that are trained."""
        return [row for row in self.listed_rows if not row.predictions]

    @cached_property
    def listed_rows(self) -> list[Row]:
        return [row for output in self.outputs.values() for row in output.rows]

    @cached_property
    def rows_made_elsewhere(self) -> dict[str, Row]:
        """One row for each cell that has a file of predictions, by the cell's name."""
        return {row.cell.name: row for row in self.listed_rows if row.predictions}

    @cached_property
    def cells(self) -> dict[str, Cell]:
        return {row.cell.name: row.cell for row in self.rows}

    @cached_property
    def cell_rows(self) -> dict[str, Row]:
        """One row a cell, with the seeds of every output, and its plain name if it has one."""
        merged: dict[str, Row] = {}
        for row in self.rows:
            known = merged.get(row.cell.name, row)
            plainer = min(known, row, key=lambda each: (each.is_added, bool(each.variant)))
            merged[row.cell.name] = replace(
                plainer, seeds=tuple(sorted({*known.seeds, *row.seeds}))
            )
        return merged

    @cached_property
    def runs(self) -> dict[str, Run]:
        """Each run once, however many outputs share it."""
        return {run.name: run for row in self.rows for run in row.runs}

    @cached_property
    def datasets(self) -> dict[str, DataSettings]:
        return {row.cell.data.name: row.cell.data for row in self.listed_rows}

    @cached_property
    def cells_scored_on(self) -> dict[str, set[str]]:
        """The names of the cells that are scored on each further test set."""
        return {
            name: self.cells.keys()
            & {row.cell.name for o in each.outputs or self.outputs for row in self.outputs[o].rows}
            for name, each in self.test_sets.items()
        }

    def extras(self, cell: Cell) -> Extras:
        """The further test sets and the views that the study asks of the cell's runs."""
        scored = (
            t for name, t in self.test_sets.items() if cell.name in self.cells_scored_on[name]
        )
        views = (
            view
            for output in self.outputs.values()
            if output.kind == "inside" and any(row.cell == cell for row in output.rows)
            for view in (USUAL_VIEW, *output.questions)
        )
        return Extras(tuple(scored), tuple(dict.fromkeys(views)))

    def datasets_of(self, output: Output) -> list[str]:
        """The names of the datasets whose records an output reads."""
        rows = self.rows if output.kind == "examples" else output.rows
        return list(dict.fromkeys(row.cell.data.name for row in rows))

    def to_json(self) -> Json:
        """Everything that decides what the study's pages show."""
        outputs = self.outputs.values()
        cells = {row.cell.name: row.cell for row in self.listed_rows}
        return {
            "name": self.name,
            "arguments": self.arguments,
            "title": self.title,
            "protocol": self.protocol,
            "margins": asdict(self.margins),
            "device": self.execution.device,
            "questions": list(map(asdict, self.questions)),
            "test_sets": {name: asdict(each) for name, each in self.test_sets.items()},
            "cells": {name: cell.to_json(paths=True) for name, cell in cells.items()},
            "outputs": [vars(o) | {"rows": [row.to_json() for row in o.rows]} for o in outputs],
        }

    @classmethod
    def from_json(cls, content: Json) -> "Study":
        """The study that `to_json` stored. Older releases stored fewer keys."""
        content, outputs = with_tuples(content), {}
        cells = {name: Cell.from_json(cell) for name, cell in content["cells"].items()}
        for output in content["outputs"]:
            rows = tuple(Row(**row | {"cell": cells[row["cell"]]}) for row in output["rows"])
            outputs[output["name"]] = Output(**output | {"rows": rows})
        return cls(
            **{key: content[key] for key in ("name", "arguments", "title", "protocol")},
            outputs=outputs,
            execution=Execution(device=content.get("device", Execution.device)),
            margins=Margins(**content["margins"]),
            questions=tuple(
                Question(each["ask"], tuple(Test(**test) for test in each["tests"]))
                for each in content.get("questions", ())
            ),
            test_sets={key: TestSet(**each) for key, each in content.get("test_sets", {}).items()},
        )


def measures_in_use(study: Study) -> list[tuple[str, Row, str]]:
    """Each measure that an output or a question takes of a row, and the key that asks for it."""
    shown = [
        (measure, row, f"outputs.{name}.metrics")
        for name, output in study.outputs.items()
        for measure in (*output.metrics, *(c for c in output.curves if c.startswith(SCALAR)))
        for row in output.rows
        if not row.predictions
    ]
    return shown + [
        (test.metric, study.outputs[name].rows[index], "questions")
        for question in study.questions
        for test in question.tests
        for name, index in test.cells
        if not study.outputs[name].rows[index].predictions
    ]
