"""Resolve a study's `data`, `training`, `every_model`, `models` and `variants` into cells.

Later wins: the frozen defaults, the study-wide sections, the model's own section, the variant,
the axes. What is typed on the command line has been laid over the sections by `precedence.py`.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sqoop.errors import suggest
from sqoop.storage import Json
from sqoop.study.axes import column
from sqoop.study.catalogue import MODELS, PAPERS_MODELS
from sqoop.study.data_digest import source_digest
from sqoop.study.fields import (
    EMPTY,
    TRUTHS,
    Bare,
    Field,
    as_list,
    as_number,
    fields_of,
    is_null,
    join,
    mapping,
    read_label,
    read_section,
    refuse,
)
from sqoop.study.layout import Layout
from sqoop.study.runs import Cell, ModelSettings
from sqoop.study.settings import DataSettings
from sqoop.study.training_section import read_training, resolve_training

OWN = "own"  # in a list of models: all those that the study itself defines
DATA_FIELDS = fields_of(DataSettings) | {"source": Field("")}
OWN_MODEL_FIELDS = {"class": Field(""), "revision": Field(1, 1), "folder": Field("")}


@dataclass(frozen=True)
class Variant:
    options: Json
    training: Json

    @property
    def keys(self) -> frozenset[str]:
        """The dotted keys of the settings that it changes."""
        sections = {"model": self.options, "training": self.training}
        return frozenset(f"{name}.{key}" for name, section in sections.items() for key in section)


class CellFactory:
    def __init__(self, raw: Json, layout: Layout) -> None:
        self._layout = layout
        self.data = DataSettings(**read_section(raw.get("data"), DATA_FIELDS, "data"))
        self.training = read_training(raw.get("training"), "training")
        any_option = {key: f for spec in MODELS.values() for key, f in spec.options.items()}
        shared = read_section(raw.get("every_model"), any_option, "every_model")
        sections = mapping(raw.get("models"), "models")
        self.models: dict[str, tuple[ModelSettings, Json]] = {}
        for name in dict.fromkeys([*MODELS, *sections]):
            self.models[name] = _read_model(name, sections.get(name), shared)
        self.options = dict.fromkeys(k for model, _ in self.models.values() for k in model.options)
        self.variants = {"": Variant({}, {}), "default": Variant({}, {})} | {
            read_label(name, "variants"): _read_variant(section, self.options, f"variants.{name}")
            for name, section in mapping(raw.get("variants"), "variants").items()
        }
        self._datasets: dict[DataSettings, DataSettings] = {}

    @property
    def own_models(self) -> list[str]:
        return [name for name, (model, _) in self.models.items() if model.own_class]

    def cell(self, name: str, axes: Json, variant: str = "", path: str = "") -> Cell:
        """`axes` holds settings by dotted key, as they were typed under `path`."""
        (model, training), change = self.models[name], self.variants[variant]
        training, data = self.training | training | change.training, self.data
        options = {
            key: _read_option(model, key, value, f"variants.{variant}.{key}")
            for key, value in change.options.items()
        }
        for dotted, value in axes.items():
            (section, _, key), where = dotted.partition("."), join(path, column(dotted))
            if section == "model":
                options[key] = _read_option(model, key, value, where)
            elif section == "data":
                data = replace(data, **{key: fields_of(DataSettings)[key].read(value, where)})
            else:
                training |= read_training({key: value}, join(path, section))
        model = replace(model, options=model.options | options)
        if data not in self._datasets:
            data.check(join(path, "rhs"))
            self._datasets[data] = _identify(data, self._layout) if data.source else data
        resolved = resolve_training(model.default_training, training, data.rhs)
        cell = Cell(self._datasets[data], model, resolved)
        model.check(cell.input_shape[1])
        return cell


def _read_option(model: ModelSettings, key: str, value: object, path: str) -> object:
    if key not in model.options:
        refuse(path, f"{model.name} has no such option. {suggest(key, model.options)}")
    return model.spec.options[key].read(value, path) if model.spec else own_value(value, path)


def _read_variant(raw: object, options: Json, path: str) -> Variant:
    """Its values are checked when it meets a model, since their types are the model's."""
    section = mapping(raw, path)
    training = read_training(section.pop("training", None), f"{path}.training")
    if any(key not in options for key in section):
        mapping(section, path, [*options, "training"])
    return Variant(section, training)


def _identify(data: DataSettings, layout: Layout) -> DataSettings:
    for key in data.changes.keys() - {"rhs"}:
        refuse(f"data.{key}", "has no effect on a dataset read from data.source. Remove one.")
    source = Path(data.source.replace("{rhs}", str(data.rhs)))
    if not source.exists():
        refuse("data.source", f"{source} does not exist. Name a dataset file or a released folder.")
    return replace(data, source=str(source), source_digest=source_digest(source, layout))


def _read_model(name: str, raw: object, shared: Json) -> tuple[ModelSettings, Json]:
    path = f"models.{name}"
    section = mapping(raw, path)
    training = read_training(section.pop("training", None), f"{path}.training")
    digests = as_list(section.pop("same_code", None) or [])
    same_code = tuple(Field("").read(digest, f"{path}.same_code") for digest in digests)
    # A user's model keeps its name when a later release builds in another that has it.
    if name not in MODELS or ("class" in section and name not in PAPERS_MODELS):
        return replace(_read_own_model(name, section, path), same_code=same_code), training
    spec = MODELS[name]
    mapping(section, path, [*spec.options, "training", "same_code"])
    inherited = {key: value for key, value in shared.items() if key in spec.options}
    return replace(ModelSettings.of(name, inherited | section, path), same_code=same_code), training


def _read_own_model(name: str, section: Json, path: str) -> ModelSettings:
    if "class" not in section:
        refuse(path, f"unknown model. {suggest(name, MODELS)} A model of your own needs `class`.")
    if name == OWN or not (name.strip() and name.isprintable() and len(name) <= 40):
        refuse(path, f"a name has 1 to 40 printable characters, and is not {OWN!r}.")
    target, revision, folder = (
        field.read(section.pop(key, field.default), f"{path}.{key}")
        for key, field in OWN_MODEL_FIELDS.items()
    )
    module, _, cls = target.rpartition(":" if ":" in target else ".")
    if not all(word.isidentifier() for word in [*module.split("."), cls]):
        refuse(f"{path}.class", f"expected module:Class, got {target!r}.")
    options = {key: own_value(value, f"{path}.{key}") for key, value in section.items()}
    return ModelSettings(name, options, revision, f"{module}:{cls}", folder)


def own_value(value: Any, path: str, nested: bool = False) -> object:
    """An option of a user's model. Text that spells a number or a truth value becomes one."""
    if isinstance(value, list | tuple) and not nested:
        return tuple(own_value(entry, path, nested=True) for entry in value)
    if isinstance(value, Bare):
        typed = TRUTHS.get(value.lower(), as_number(value))
        if not math.isfinite(typed):
            refuse(path, f"{value} is no finite number. If it is text, put it in quotes.")
        return typed
    if value is EMPTY:
        return None
    if isinstance(value, str):
        value = None if is_null(value) else {"true": True, "false": False}.get(value.lower(), value)
    for number in (int, float):
        if isinstance(value, str):
            with suppress(ValueError):
                value = number(value)
    infinite = isinstance(value, float) and not math.isfinite(value)
    if infinite or not isinstance(value, str | int | float | None):
        refuse(path, "expected text, a finite number, true or false, or a list of those.")
    return value
