"""A study's `outputs`: each group of cells stands for every combination of its axes."""

import itertools
import math
import re
from dataclasses import replace
from pathlib import Path

from sqoop.config.cell_factory import AXES, CellFactory
from sqoop.config.forms import ANYTHING, Form, many, optional, read_later, section
from sqoop.config.model_section import OWN
from sqoop.errors import SqoopError
from sqoop.storage import Json
from sqoop.study.axes import STANDING, find_axis, find_column, keys_named
from sqoop.study.catalogue import MODELS
from sqoop.study.extras import check_figure_size, read_view_question
from sqoop.study.fields import (
    TEXT,
    Field,
    as_list,
    as_number,
    fields_of,
    one_or_more,
    pick,
    read_label,
    refuse,
)
from sqoop.study.grid import BY_AXIS_KINDS, Output, Row
from sqoop.study.measures import CURVES, MEASURES, NAMED_MEASURE, SCALAR, read_measure
from sqoop.study.runs import FIRST_REPLICATION_SEED
from sqoop.study.settings import ALPHABET

MAX_RUNS = 20_000  # counted once for every output that names them
MAX_VALIDATIONS = 100_000
_INSIDE_WIDTH = 5.0  # an `inside` figure has four scenes abreast
_SEED_COUNT, _SEED = Field(5, 1, FIRST_REPLICATION_SEED), Field(0, 0, FIRST_REPLICATION_SEED - 1)
# Any other rule has a hyphen in its name, which no output can.
_RULES = ("all", "summary", "generate", "train", "evaluate", "aggregate", "plot", "page")


def _read_seeds(raw: object, path: str) -> tuple[int, ...]:
    """A count, or a list of the seeds themselves."""
    if not isinstance(raw, list):
        return tuple(range(_SEED_COUNT.read(raw, path)))
    if not raw:
        refuse(path, "is empty. Give a count, or a list of seeds.")
    return tuple(sorted({_SEED.read(seed, path) for seed in raw}))


SEEDS = Form(_read_seeds, {"anyOf": [_SEED_COUNT.schema, {"type": "array", "items": _SEED.schema}]})
MEASURE = read_later(
    {"anyOf": [{"enum": list(MEASURES)}, {"type": "string", "pattern": NAMED_MEASURE}]}
)
_GROUP_KEYS = {
    "model": read_later(one_or_more({"anyOf": [{"enum": [*MODELS, OWN]}, TEXT.schema]})),
    "variant": read_later(one_or_more(TEXT.schema)),
    "seeds": SEEDS,
}
# An axis is named by its dotted key, or by the last part where only one section has that.
_AXIS_WORDS = {
    word: read_later(one_or_more(form.schema))
    for key, form in AXES.items()
    for word in (key, key.partition(".")[2])
    if keys_named(word, AXES) == [key]
}
# An option of a user's model can be an axis too, so a group of cells may have any other key.
_GROUP = section(_GROUP_KEYS | _AXIS_WORDS, others=ANYTHING)
OUTPUT = section(
    {key: optional(field) for key, field in fields_of(Output).items()}
    | {"metrics": many(MEASURE), "cells": many(_GROUP, numbered=True), "questions": many(TEXT)}
    | {"x": optional(TEXT), "rows": many(TEXT), "columns": optional(TEXT)}
    | {"pool": optional(TEXT), "curves": many(TEXT)}
)
_OF_MEANS, _OF_PLOTS = ("table", *BY_AXIS_KINDS), (*BY_AXIS_KINDS, "learning-curves")
# The keys that only some kinds of output have a use for.
_KINDS_WITH: Json = dict.fromkeys(("x_scale", "y_scale", "overlay"), _OF_PLOTS)
_KINDS_WITH |= {"pool": _OF_MEANS, "curves": ("learning-curves",)}


def _read_curve(word: str, path: str) -> str:
    return read_measure(word, (), path) if word.startswith(SCALAR) else pick(word, CURVES, path)


def _checked(output: Output, path: str) -> Output:
    """The output, unless it has keys that are each valid but impossible together."""
    for key, kinds in _KINDS_WITH.items():
        if getattr(output, key) != getattr(Output, key) and output.kind not in kinds:
            refuse(f"{path}.{key}", f"is only for the kinds {', '.join(kinds)}. Remove it.")
    for row in output.rows:
        if row.predictions and output.kind not in _OF_MEANS:
            refuse(
                f"{path}.cells",
                f"{row.label} can only be shown by the kinds {', '.join(_OF_MEANS)}. Remove it.",
            )
    if output.pool and output.pool not in output.rows[0].axes:
        refuse(f"{path}.pool", f"{output.pool} cannot be pooled. Name an axis such as data.seed.")
    if output.pool and output.pool in (output.x, output.across, *output.down):
        refuse(f"{path}.pool", f"{output.pool} is also in x, rows or columns. Remove it there.")
    if output.kind in BY_AXIS_KINDS and output.x_scale != "auto":
        least = 0 if output.x_scale == "log" else -math.inf
        for tick in filter(None, (row.keys[output.x] for row in output.rows)):
            if not as_number(tick) >= least:
                refuse(f"{path}.x_scale", f"has no place for {output.x} = {tick}. Remove it.")
    return output


def _view_questions(output: Output, asked: tuple[str, ...], path: str) -> tuple[str, ...]:
    """The questions of an `inside` output, whose models must have modules to look at."""
    where = f"{path}.questions"
    if output.kind != "inside":
        if asked:
            refuse(where, "is only for an output of the kind `inside`. Remove it.")
        return ()
    for row in output.rows:
        row.cell.model.require_modules(f"{path}.cells")
    symbols = min((row.cell.data.symbols for row in output.rows), default=len(ALPHABET))
    questions = tuple(dict.fromkeys(read_view_question(each, symbols, where) for each in asked))
    check_figure_size(len(output.rows), len(questions), where)
    return questions


def _merged(listed: list[Row]) -> tuple[Row, ...]:
    """The rows of all of an output's groups. A cell that is named twice gets the seeds of both."""
    axes = tuple(dict.fromkeys(axis for row in listed for axis in row.axes))
    rows: dict[tuple[str, ...], Row] = {}
    for row in (replace(row, axes=axes) for row in listed):
        key = tuple(row.keys.values())
        rows[key] = replace(row, seeds=tuple(sorted({*row.seeds, *rows.get(key, row).seeds})))
    return tuple(rows.values())


class Grid:
    """Resolves the outputs of a study that `STUDY_FILE` has read, one after the other."""

    def __init__(self, study: Json, factory: CellFactory) -> None:
        self.factory, self.test_sets = factory, study.get("test_sets", {})
        self.seeds: tuple[int, ...] = study.get("seeds", tuple(range(_SEED_COUNT.default)))
        self.predictions: dict[str, str] = study.get("predictions", {})
        for name in self.predictions:
            if read_label(name, "predictions") in (*factory.models, OWN):
                refuse(f"predictions.{name}", "is the name of a model. Choose another.")
        self.runs = 0
        # Each row so far, with the dotted keys that its group lists, and `seeds` if it has its own.
        self.listed: list[tuple[Row, set[str]]] = []

    def output(self, name: str, given: Json) -> Output:
        """The output that `OUTPUT` read, with its groups of cells made into rows."""
        path = f"outputs.{name}"
        if name in _RULES or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", name):
            refuse(path, f"a name has letters, digits and _, and is none of {', '.join(_RULES)}.")
        groups = enumerate(given.get("cells", ()))
        rows = _merged([row for i, g in groups for row in self._rows(g, f"{path}.cells[{i}]")])

        def axis(word: str, key: str, *also: str) -> str:
            if not rows:
                refuse(f"{path}.{key}", "has no effect on an output without cells. Remove it.")
            return find_column(word, [*rows[0].keys, *also], f"{path}.{key}")

        settings: Json = {"title": name} | {k: given[k] for k in fields_of(Output) if k in given}
        if settings.get("kind") == "inside":
            settings.setdefault("width", _INSIDE_WIDTH)
        words = given.get("metrics") or Output.metrics
        measures = (read_measure(word, self.test_sets, f"{path}.metrics") for word in words)
        output = Output(name, rows=rows, metrics=tuple(dict.fromkeys(measures)), **settings)
        output = replace(
            output,
            caption=output.caption.strip(),
            x=axis(given["x"], "x") if "x" in given else output.x,
            across=axis(given["columns"], "columns", "metric") if "columns" in given else "",
            down=tuple(axis(word, "rows", "metric") for word in given.get("rows", ())),
            questions=_view_questions(output, given.get("questions", ()), path),
            pool=axis(given["pool"], "pool") if "pool" in given else "",
            curves=tuple(_read_curve(word, f"{path}.curves") for word in given.get("curves", ())),
        )
        return _checked(output, path)

    def _rows(self, group: Json, path: str) -> list[Row]:
        factory = self.factory
        axes: Json = {}
        for word, value in group.items():
            if value == []:
                refuse(f"{path}.{word}", "is empty. Give it a value, or remove it.")
            if word not in _GROUP_KEYS:
                key = find_axis(word, factory.axes, f"{path}.{word}")
                if key in axes:
                    refuse(f"{path}.{word}", f"is {key} a second time. Give all its values once.")
                axes[key] = as_list(value)
        if "model" not in group:
            refuse(f"{path}.model", "is missing. Name a model or a list of them.")
        known = [*factory.models, *self.predictions, OWN]
        named = [pick(model, known, f"{path}.model") for model in as_list(group["model"])]
        own = [name for name, entry in factory.models.items() if entry.model.is_own]
        models = [model for name in named for model in (own if name == OWN else [name])]
        given = as_list(group.get("variant", ""))
        variants = [pick(variant, factory.variants, f"{path}.variant") for variant in given]
        seeds = group.get("seeds", self.seeds)
        axes = {key: axes[key] for key in STANDING if key in axes} | axes
        self.runs += math.prod(map(len, [models, variants, seeds, *axes.values()]))
        if self.runs > MAX_RUNS:
            refuse(path, f"brings the study to {self.runs:,} runs; the limit is {MAX_RUNS:,}.")
        rows, own_axes = [], tuple(key for key in axes if key not in STANDING)
        for model, *values, variant in itertools.product(models, *axes.values(), variants):
            chosen = dict(zip(axes, values, strict=True))
            if file := self.predictions.get(model):
                if not Path(file).is_file():
                    refuse(f"predictions.{model}", f"{file} is no file. Correct the path.")
                cell = factory.cell_made_elsewhere(model, chosen, path)
                rows.append(Row(cell, "", (), own_axes, predictions=file))
                continue
            cell = factory.cell(model, chosen, variant, path)
            if cell.training.steps > MAX_VALIDATIONS * cell.training.validate_every:
                refuse("training.validate_every", f"gives over {MAX_VALIDATIONS:,} validations.")
            standing = {key: value for key, value in chosen.items() if key in STANDING}
            try:
                usual = factory.cell(model, standing, variant, path) if own_axes else cell
            except SqoopError:  # only these axes make the cell possible
                usual = None
            rows.append(Row(cell, variant, seeds, own_axes, cell != usual))
        own_keys = {*axes, *group.keys() & {"seeds"}}
        self.listed += [(row, own_keys) for row in rows if not row.predictions]
        return rows
