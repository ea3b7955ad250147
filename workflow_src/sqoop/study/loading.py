"""A study file and overrides in; a checked, resolved study out."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

from sqoop.errors import SqoopError
from sqoop.storage import Json
from sqoop.study.catalogue import P0
from sqoop.study.cells import OWN, CellFactory
from sqoop.study.fields import (
    UNPRINTABLE,
    Field,
    as_list,
    fields_of,
    is_null,
    mapping,
    pick,
    read_label,
    read_section,
    refuse,
)
from sqoop.study.files import MINI, PAPER, PAPER_TEXT, anchor_paths, find_study, merge, read_lineage
from sqoop.study.grid import KINDS, Former, Margins, Output, Row, Study
from sqoop.study.measures import MEASURES
from sqoop.study.protocol import MINIATURE, PROTOCOLS, with_its_protocol
from sqoop.study.runs import FIRST_REPLICATION_SEED
from sqoop.study.settings import Execution
from sqoop.study.syntax import spell

MAX_RUNS = 20_000  # counted once for every output that names them
MAX_VALIDATIONS = 100_000
_SECTIONS = (
    *("title", "protocol", "seeds", "data", "training", "every_model", "models", "variants"),
    *("outputs", "margins", "execution", "study", "extends"),
)
_RULES = ("all", "summary", "generate", "train", "evaluate", "aggregate", "plot", "page")
_TEXT = Field("")
_MARGINS = {
    "share": Field(0.2),
    "error_min": Field(1.0),
    "error_max": Field(5.0),
    "loss_min": Field(0.05),
    "p_tree": Field(0.1),
    "fit": Field(1.0),
}


@dataclass(frozen=True)
class _Source:
    """A study as it was written: its files, the most basic first, and the overrides."""

    name: str
    reference: str
    files: dict[Path, Json]
    overrides: Json

    @classmethod
    def of(cls, reference: str | None, overrides: Mapping[str, Any] | None) -> "_Source":
        over = mapping(overrides, "", _SECTIONS)
        named = [_TEXT.read(over.pop("study"), "study")] if "study" in over else []
        named = [*([] if reference is None else [reference]), *named] or ["paper"]
        if "extends" in over or {"title", "outputs"} <= over.keys():
            refuse("study", "a whole study cannot be laid over another. Use --config study=FILE.")
        reference = named[0]
        name, path = find_study(reference)
        if not path.samefile(find_study(named[-1])[1]):
            refuse("study", f"is given as both {reference!r} and {named[-1]!r}. Give only one.")
        return cls(name, reference, read_lineage(path), anchor_paths(over, Path()))

    def merged(self) -> Json:
        raw: Json = reduce(merge, [*self.files.values(), self.overrides], {})
        return mapping(raw, "", [key for key in _SECTIONS if key != "study"])


def load_factory(reference: str | None, overrides: Json) -> tuple[CellFactory, Execution]:
    """A study's settings without its grid, for one stage by hand."""
    raw = _Source.of(reference, overrides).merged()
    return CellFactory(raw), _read_execution(raw)


def load_study(reference: str | None = None, overrides: Mapping[str, Any] | None = None) -> Study:
    """`reference` is a name in `studies/` or a path. It may also come as the override `study`."""
    source = _Source.of(reference, overrides)
    name, reference, raw = source.name, source.reference, source.merged()
    outputs = _read_outputs(raw)
    if not any(output.rows for output in outputs.values()):
        refuse("outputs", "no output names any cell. Add one, or start with `extends: paper`.")
    margins = {key: field.default for key, field in _MARGINS.items()}
    file_name = name if name == "paper" else UNPRINTABLE.sub("?", Path(reference).stem)
    study = Study(
        name=name,
        arguments=_arguments(reference, overrides or {}),
        title=read_label(raw.get("title", file_name), "title"),
        protocol=pick(raw.get("protocol", "paper"), [*PROTOCOLS, MINIATURE], "protocol"),
        outputs=outputs,
        execution=_read_execution(raw),
        margins=Margins(**margins | read_section(raw.get("margins"), _MARGINS, "margins")),
        former=_former(source, outputs),
    )
    return with_its_protocol(study)


def _read_outputs(raw: Json) -> dict[str, Output]:
    grid = _Grid(CellFactory(raw), _read_seeds(raw.get("seeds", 5), "seeds"))
    return {
        key: grid.output(key, section)
        for key, section in mapping(raw.get("outputs"), "outputs").items()
        if not is_null(section)
    }


def _former(source: _Source, outputs: dict[str, Output]) -> Former:
    """Resolve the study again, with `paper-text` in the place of `paper`."""
    first, heir, *_ = *source.files, None
    if first != PAPER or heir in (PAPER_TEXT, MINI):
        return Former()
    try:
        then = _read_outputs(
            replace(source, files=read_lineage(PAPER_TEXT) | source.files).merged()
        )
    except SqoopError:  # it could not have run
        return Former()
    before, now = ({r.cell.name for o in each.values() for r in o.rows} for each in (then, outputs))
    if heir is None:
        line = "--config study=paper-text"
    elif heir.parent == PAPER_TEXT.parent and heir.stem == "released-code":
        line = "--config every_model='{norm_init: ones}'"
    else:
        line = f"`extends: paper-text` in {heir.name}"
    return Former(tuple(sorted(before - now)), line)


def _arguments(reference: str, overrides: Mapping[str, Any]) -> tuple[str, ...]:
    changes = [
        f"{key}={value if isinstance(value, str) else spell(value)}"
        for key, value in overrides.items()
        if key not in ("study", "title")  # free text would not survive --config, and names no cell
    ]
    path = f"./{reference}" if reference.startswith("-") else reference  # or it is an option
    study = ["--study", path] if reference != "paper" else []
    return (*study, *(["--", "--config", *changes] if changes else []))


def _read_execution(raw: Json) -> Execution:
    return Execution(**read_section(raw.get("execution"), fields_of(Execution), "execution"))


def _read_seeds(raw: object, path: str) -> tuple[int, ...]:
    """A count, or a list of the seeds themselves."""
    if not isinstance(raw, list):
        return tuple(range(Field(1, 1, FIRST_REPLICATION_SEED).read(raw, path)))
    if not raw:
        refuse(path, "is empty. Give a count, or a list of seeds.")
    return Field((), 0, FIRST_REPLICATION_SEED - 1).read(raw, path)


class _Grid:
    def __init__(self, factory: CellFactory, seeds: tuple[int, ...]) -> None:
        self.factory, self.seeds = factory, seeds
        self.runs = 0

    def output(self, name: str, raw: object) -> Output:
        path = f"outputs.{name}"
        if name in _RULES or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", name):
            refuse(path, f"a name has letters, digits and _, and is none of {', '.join(_RULES)}.")
        section = mapping(raw, path, ("kind", "title", "caption", "metrics", "cells"))
        metrics = as_list(section.get("metrics") or "test_error_pct")
        rows: dict[tuple[str, ...], Row] = {}
        for index, group in enumerate(as_list(section.get("cells") or [])):
            for row in self._rows(group, f"{path}.cells[{index}]"):
                key = tuple(row.keys.values())  # a cell named twice gets the seeds of both
                seeds = {*row.seeds, *(rows[key].seeds if key in rows else ())}
                rows[key] = Row(row.cell, row.variant, tuple(sorted(seeds)))
        return Output(
            name=name,
            kind=pick(section.get("kind", "table"), KINDS, f"{path}.kind"),
            title=read_label(section.get("title") or name, f"{path}.title"),
            caption=read_label(section.get("caption") or "", f"{path}.caption").strip(),
            metrics=tuple(dict.fromkeys(pick(m, MEASURES, f"{path}.metrics") for m in metrics)),
            rows=tuple(rows.values()),
        )

    def _rows(self, raw: object, path: str) -> list[Row]:
        """Every combination of the group's models, splits, p0 and variants."""
        factory = self.factory
        group: Json = mapping(raw, path, ("model", "rhs", "p0", "variant", "seeds"))
        if "model" not in group:
            refuse(f"{path}.model", "is missing. Name a model or a list of them.")
        for key in (key for key, value in group.items() if value == []):
            refuse(f"{path}.{key}", "is empty. Give it a value, or remove it.")
        named = [pick(m, [*factory.models, OWN], f"{path}.model") for m in as_list(group["model"])]
        axes: tuple[list[Any], ...] = (
            [m for name in named for m in (factory.own_models if name == OWN else [name])],
            [
                Field(1, 1).read(k, f"{path}.rhs")
                for k in as_list(group.get("rhs", factory.data.rhs))
            ],
            [P0.read(p, f"{path}.p0") for p in as_list(group["p0"])] if "p0" in group else [None],
            [
                pick(v, factory.variants, f"{path}.variant")
                for v in as_list(group.get("variant", ""))
            ],
        )
        seeds = _read_seeds(group["seeds"], f"{path}.seeds") if "seeds" in group else self.seeds
        self.runs += math.prod(map(len, axes)) * len(seeds)
        if self.runs > MAX_RUNS:
            refuse(path, f"brings the study to {self.runs:,} runs; the limit is {MAX_RUNS:,}.")
        rows = []
        for model, rhs, p0, variant in itertools.product(*axes):
            cell = factory.cell(model, rhs, p0, variant, path)
            if cell.training.steps > MAX_VALIDATIONS * cell.training.validate_every:
                refuse("training.validate_every", f"gives over {MAX_VALIDATIONS:,} validations.")
            rows.append(Row(cell, variant, seeds))
        return rows
