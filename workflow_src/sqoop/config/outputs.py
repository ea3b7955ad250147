"""A study's `outputs`: each group of cells stands for every combination of its axes."""

import itertools
import math
import re
from dataclasses import replace

from sqoop.config.cell_factory import CellFactory
from sqoop.config.model_section import OWN
from sqoop.config.precedence import Use
from sqoop.errors import SqoopError
from sqoop.storage import Json
from sqoop.store.folders import Store
from sqoop.study.axes import STANDING, find_axis, find_column
from sqoop.study.extras import check_figure_size, read_view_question
from sqoop.study.fields import Field, as_list, is_null, mapping, pick, read_label, refuse
from sqoop.study.grid import KINDS, Output, Row
from sqoop.study.measures import MEASURES, read_measure
from sqoop.study.runs import FIRST_REPLICATION_SEED
from sqoop.study.settings import ALPHABET

MAX_RUNS = 20_000  # counted once for every output that names them
MAX_VALIDATIONS = 100_000
OUTPUT_KEYS = (
    *("kind", "title", "caption", "metrics", "cells"),
    *("x", "x_label", "rows", "columns", "width", "questions"),
)
KIND, METRIC = Field("table", choices=KINDS), Field("test_error_pct", choices=tuple(MEASURES))
WIDTH = Field(Output.width, 2.5, 20)
_INSIDE_WIDTH = 5.0  # an `inside` figure has four scenes abreast
SEED_COUNT = Field(5, 1, FIRST_REPLICATION_SEED)
SEED_LIST = Field((), 0, FIRST_REPLICATION_SEED - 1)
# Any other rule has a hyphen in its name, which no output can.
_RULES = ("all", "summary", "generate", "train", "evaluate", "aggregate", "plot", "page")


def output_names(raw: Json) -> list[str]:
    return [
        key for key, each in mapping(raw.get("outputs"), "outputs").items() if not is_null(each)
    ]


def read_outputs(
    raw: Json, store: Store, test_sets: list[str]
) -> tuple[dict[str, Output], list[Use]]:
    """The outputs by name, and where each of their rows gets its settings."""
    factory = CellFactory(raw, store)
    grid = _Grid(factory, _read_seeds(raw.get("seeds", SEED_COUNT.default), "seeds"), test_sets)
    sections = mapping(raw.get("outputs"), "outputs")
    return {key: grid.output(key, sections[key]) for key in output_names(raw)}, grid.uses


def _read_seeds(raw: object, path: str) -> tuple[int, ...]:
    """A count, or a list of the seeds themselves."""
    if not isinstance(raw, list):
        return tuple(range(SEED_COUNT.read(raw, path)))
    if not raw:
        refuse(path, "is empty. Give a count, or a list of seeds.")
    return SEED_LIST.read(raw, path)


def _read_view_questions(raw: object, kind: str, rows: list[Row], path: str) -> tuple[str, ...]:
    """The questions of an `inside` output, whose models must have modules to look at."""
    if kind != "inside":
        if not is_null(raw):
            refuse(f"{path}.questions", "is only for an output of the kind `inside`. Remove it.")
        return ()
    for row in rows:
        row.cell.model.require_modules(f"{path}.cells")
    symbols = min((row.cell.data.symbols for row in rows), default=len(ALPHABET))
    asked = (read_view_question(each, symbols, f"{path}.questions") for each in as_list(raw or []))
    questions = tuple(dict.fromkeys(asked))
    check_figure_size(len(rows), len(questions), f"{path}.questions")
    return questions


class _Grid:
    def __init__(self, factory: CellFactory, seeds: tuple[int, ...], test_sets: list[str]) -> None:
        self.factory, self.seeds, self.test_sets = factory, seeds, test_sets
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

        kind = pick(section.get("kind", KIND.default), KINDS, f"{path}.kind")
        measures = (read_measure(word, self.test_sets, f"{path}.metrics") for word in metrics)
        width = section.get("width", _INSIDE_WIDTH if kind == "inside" else WIDTH.default)
        return Output(
            name=name,
            kind=kind,
            title=read_label(section.get("title") or name, f"{path}.title"),
            caption=read_label(section.get("caption") or "", f"{path}.caption").strip(),
            metrics=tuple(dict.fromkeys(measures)),
            rows=tuple(rows.values()),
            x=axis(section["x"], "x") if section.get("x") else "rhs",
            x_label=read_label(section.get("x_label") or "", f"{path}.x_label"),
            across=axis(section["columns"], "columns", "metric") if section.get("columns") else "",
            down=tuple(axis(word, "rows", "metric") for word in as_list(section.get("rows") or [])),
            width=WIDTH.read(width, f"{path}.width"),
            questions=_read_view_questions(section.get("questions"), kind, [*rows.values()], path),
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
            of_model, of_variant = factory.models[model].keys, factory.variants[variant].keys
            self.uses.append(Use(cell.model, variant, of_model, of_variant, listed))
        return rows
