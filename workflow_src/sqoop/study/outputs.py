"""A study's `outputs`: each group of cells stands for every combination of its axes."""

import itertools
import math
import re
from dataclasses import replace

from sqoop.errors import SqoopError
from sqoop.storage import Json
from sqoop.study.axes import STANDING, find_axis, find_column
from sqoop.study.cell_factory import OWN, CellFactory
from sqoop.study.fields import Field, as_list, is_null, mapping, pick, read_label, refuse
from sqoop.study.grid import KINDS, Output, Row
from sqoop.study.layout import Layout
from sqoop.study.measures import MEASURES
from sqoop.study.precedence import Use
from sqoop.study.runs import FIRST_REPLICATION_SEED

MAX_RUNS = 20_000  # counted once for every output that names them
MAX_VALIDATIONS = 100_000
OUTPUT_KEYS = (
    *("kind", "title", "caption", "metrics", "cells"),
    *("x", "x_label", "rows", "columns", "width"),
)
KIND, METRIC = Field("table", choices=KINDS), Field("test_error_pct", choices=tuple(MEASURES))
WIDTH = Field(Output.width, 2.5, 20)
SEED_COUNT = Field(5, 1, FIRST_REPLICATION_SEED)
SEED_LIST = Field((), 0, FIRST_REPLICATION_SEED - 1)
# Any other rule has a hyphen in its name, which no output can.
_RULES = ("all", "summary", "generate", "train", "evaluate", "aggregate", "plot", "page")


def read_outputs(raw: Json, layout: Layout) -> tuple[dict[str, Output], list[Use]]:
    """The outputs by name, and where each of their rows gets its settings."""
    grid = _Grid(
        CellFactory(raw, layout), _read_seeds(raw.get("seeds", SEED_COUNT.default), "seeds")
    )
    outputs = {
        key: grid.output(key, section)
        for key, section in mapping(raw.get("outputs"), "outputs").items()
        if not is_null(section)
    }
    return outputs, grid.uses


def _read_seeds(raw: object, path: str) -> tuple[int, ...]:
    """A count, or a list of the seeds themselves."""
    if not isinstance(raw, list):
        return tuple(range(SEED_COUNT.read(raw, path)))
    if not raw:
        refuse(path, "is empty. Give a count, or a list of seeds.")
    return SEED_LIST.read(raw, path)


class _Grid:
    def __init__(self, factory: CellFactory, seeds: tuple[int, ...]) -> None:
        self.factory, self.seeds = factory, seeds
        self.runs = 0
        self.uses: list[Use] = []

    def output(self, name: str, raw: object) -> Output:
        path = f"outputs.{name}"
        if name in _RULES or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", name):
            refuse(path, f"a name has letters, digits and _, and is none of {', '.join(_RULES)}.")
        section = mapping(raw, path, OUTPUT_KEYS)
        metrics = as_list(section.get("metrics") or METRIC.default)
        listed = [
            row
            for index, group in enumerate(as_list(section.get("cells") or []))
            for row in self._rows(group, f"{path}.cells[{index}]")
        ]
        axes = tuple(dict.fromkeys(axis for row in listed for axis in row.axes))
        rows: dict[tuple[str, ...], Row] = {}
        for row in (replace(row, axes=axes) for row in listed):
            key = tuple(row.keys.values())  # a cell named twice gets the seeds of both
            seeds = {*row.seeds, *(rows[key].seeds if key in rows else ())}
            rows[key] = replace(row, seeds=tuple(sorted(seeds)))
        first = next(iter(rows.values()), None)

        def axis(word: object, key: str, *also: str) -> str:
            if first is None:
                refuse(f"{path}.{key}", "has no effect on an output without cells. Remove it.")
            return find_column(str(word), [*first.keys, *also], f"{path}.{key}")

        return Output(
            name=name,
            kind=pick(section.get("kind", KIND.default), KINDS, f"{path}.kind"),
            title=read_label(section.get("title") or name, f"{path}.title"),
            caption=read_label(section.get("caption") or "", f"{path}.caption").strip(),
            metrics=tuple(dict.fromkeys(pick(m, MEASURES, f"{path}.metrics") for m in metrics)),
            rows=tuple(rows.values()),
            x=axis(section["x"], "x") if section.get("x") else "rhs",
            x_label=read_label(section.get("x_label") or "", f"{path}.x_label"),
            across=axis(section["columns"], "columns", "metric") if section.get("columns") else "",
            down=tuple(axis(word, "rows", "metric") for word in as_list(section.get("rows") or [])),
            width=WIDTH.read(section.get("width", WIDTH.default), f"{path}.width"),
        )

    def _rows(self, raw: object, path: str) -> list[Row]:
        factory, group = self.factory, mapping(raw, path)
        axes: Json = {}
        for word, value in group.items():
            if value == []:
                refuse(f"{path}.{word}", "is empty. Give it a value, or remove it.")
            if word not in ("model", "variant", "seeds"):
                key = find_axis(word, factory.options, f"{path}.{word}")
                if key in axes:
                    refuse(f"{path}.{word}", f"is {key} a second time. Give all its values once.")
                axes[key] = as_list(value)
        if "model" not in group:
            refuse(f"{path}.model", "is missing. Name a model or a list of them.")
        named = [pick(m, [*factory.models, OWN], f"{path}.model") for m in as_list(group["model"])]
        models = [m for name in named for m in (factory.own_models if name == OWN else [name])]
        given = as_list(group.get("variant", ""))
        variants = [pick(variant, factory.variants, f"{path}.variant") for variant in given]
        seeds = _read_seeds(group["seeds"], f"{path}.seeds") if "seeds" in group else self.seeds
        axes = {key: axes[key] for key in STANDING if key in axes} | axes
        self.runs += math.prod(map(len, [models, variants, seeds, *axes.values()]))
        if self.runs > MAX_RUNS:
            refuse(path, f"brings the study to {self.runs:,} runs; the limit is {MAX_RUNS:,}.")
        rows, own_axes = [], tuple(key for key in axes if key not in STANDING)
        for model, *values, variant in itertools.product(models, *axes.values(), variants):
            chosen = dict(zip(axes, values, strict=True))
            cell = factory.cell(model, chosen, variant, path)
            if cell.training.steps > MAX_VALIDATIONS * cell.training.validate_every:
                refuse("training.validate_every", f"gives over {MAX_VALIDATIONS:,} validations.")
            standing = {key: value for key, value in chosen.items() if key in STANDING}
            try:
                usual = factory.cell(model, standing, variant, path) if own_axes else cell
            except SqoopError:  # only these axes make the cell possible
                usual = None
            rows.append(Row(cell, variant, seeds, own_axes, cell != usual))
            listed = frozenset([*axes, *group.keys() & {"seeds"}])
            self.uses.append(Use(cell.model, variant, factory.variants[variant].keys, listed))
        return rows
