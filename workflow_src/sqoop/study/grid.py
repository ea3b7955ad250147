"""A resolved study: outputs name rows, and a row is a cell with its seeds."""

from dataclasses import asdict, dataclass
from functools import cached_property

from sqoop.storage import Json
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import DataSettings, Execution

# What an output shows. All have a table; these kinds have a figure too.
FIGURE_KINDS = (
    "error-by-split",
    "layouts",
    "examples",
    "p-tree-curves",
    "kappa-scatter",
    "attention-curves",
)
KINDS = ("table", "protocol", *FIGURE_KINDS)


@dataclass(frozen=True)
class Row:
    cell: Cell
    variant: str
    seeds: tuple[int, ...]

    @property
    def runs(self) -> list[Run]:
        return [Run(self.cell, seed) for seed in self.seeds]

    @property
    def keys(self) -> dict[str, str]:
        """What tells this row from the others of its output, spelt as in tables and selectors."""
        p0 = self.cell.model.options.get("p0")
        return {
            "model": self.cell.model.name,
            "rhs": str(self.cell.data.rhs),
            "p0": "" if p0 is None else str(p0),
            "variant": self.variant,
        }

    @property
    def is_plain(self) -> bool:
        return self.variant in ("", "default")

    @property
    def title(self) -> str:
        keys = self.keys
        p0 = keys["p0"] and f"p0 {keys['p0']}"
        return ", ".join(
            filter(None, [self.cell.model.label, self.variant, f"rhs {keys['rhs']}", p0])
        )

    @property
    def selector(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.keys.items() if value]


@dataclass(frozen=True)
class Output:
    name: str
    kind: str
    title: str
    caption: str
    metrics: tuple[str, ...]
    rows: tuple[Row, ...]

    @property
    def has_figure(self) -> bool:
        return self.kind in FIGURE_KINDS

    @property
    def runs(self) -> list[Run]:
        return [run for row in self.rows for run in row.runs]


@dataclass(frozen=True)
class Margins:
    """How far from the paper's value still counts as reproduced."""

    share: float
    error_min: float
    error_max: float
    loss_min: float
    p_tree: float
    fit: float = 1.0  # from this error on seen pairs up, a cell did not fit them


@dataclass(frozen=True)
class Former:
    """Cells that the study named under release 0.2.0, when `paper` was today's `paper-text`."""

    cells: tuple[str, ...] = ()
    line: str = ""  # what brings them back


@dataclass(frozen=True)
class Study:
    name: str
    arguments: tuple[str, ...]  # what `sqoop rerun` needs to be told to get this study again
    title: str
    protocol: str
    outputs: dict[str, Output]
    execution: Execution
    margins: Margins
    former: Former = Former()

    @property
    def reference(self) -> str:
        """The name or path that it was asked for by."""
        return self.arguments[1] if self.arguments[:1] == ("--study",) else "paper"

    @cached_property
    def rows(self) -> list[Row]:
        return [row for output in self.outputs.values() for row in output.rows]

    @cached_property
    def cells(self) -> dict[str, Cell]:
        return {row.cell.name: row.cell for row in self.rows}

    @cached_property
    def cell_rows(self) -> dict[str, Row]:
        """One row a cell, with the seeds of every output, and its plain name if it has one."""
        merged: dict[str, Row] = {}
        for row in self.rows:
            known = merged.get(row.cell.name, row)
            variant = row.variant and known.variant
            merged[row.cell.name] = Row(
                row.cell, variant, tuple(sorted({*known.seeds, *row.seeds}))
            )
        return merged

    @cached_property
    def runs(self) -> dict[str, Run]:
        """Each run once, however many outputs share it."""
        return {run.name: run for row in self.rows for run in row.runs}

    @cached_property
    def datasets(self) -> dict[str, DataSettings]:
        return {cell.data.name: cell.data for cell in self.cells.values()}

    def to_json(self) -> Json:
        """Everything that decides what the study's pages show."""
        outputs = {
            name: vars(output)
            | {"rows": [vars(row) | {"cell": row.cell.name} for row in output.rows]}
            for name, output in self.outputs.items()
        }
        return {
            "name": self.name,
            "arguments": self.arguments,
            "title": self.title,
            "protocol": self.protocol,
            "margins": asdict(self.margins),
            "former": asdict(self.former),
            "cells": {name: cell.to_json(paths=True) for name, cell in self.cells.items()},
            "outputs": list(outputs.values()),
        }

    @classmethod
    def from_json(cls, content: Json) -> "Study":
        cells = {name: Cell.from_json(cell) for name, cell in content["cells"].items()}
        outputs = {}
        for output in content["outputs"]:
            rows = (Row(cells[r["cell"]], r["variant"], tuple(r["seeds"])) for r in output["rows"])
            tuples = {"rows": tuple(rows), "metrics": tuple(output["metrics"])}
            outputs[output["name"]] = Output(**output | tuples)
        name, title, protocol = (content[key] for key in ("name", "title", "protocol"))
        arguments, margins = tuple(content["arguments"]), Margins(**content["margins"])
        stored = content.get("former")
        former = Former(tuple(stored["cells"]), stored["line"]) if stored else Former()
        return cls(name, arguments, title, protocol, outputs, Execution(), margins, former)
