"""A study's `models` section: built-in models, those `like` them, and classes of the user's own."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from sqoop.config.forms import ANYTHING, Forms, many, optional, read_later, section, without_default
from sqoop.config.training_section import INNER_TRAINING
from sqoop.errors import suggest
from sqoop.storage import Json
from sqoop.study.axes import dotted
from sqoop.study.catalogue import MODELS, PAPERS_MODELS
from sqoop.study.fields import EMPTY, TEXT, TRUTHS, Bare, Field, as_number, is_null, mapping, refuse
from sqoop.study.runs import ModelSettings

OWN = "own"  # in a list of models: all those that the study itself defines
# Every option of any built-in model. Their defaults differ from model to model.
OPTIONS = {key: without_default(f) for spec in MODELS.values() for key, f in spec.options.items()}
_LIKE = without_default(Field("", choices=tuple(MODELS)))
_OF_ANY_MODEL = {"training": INNER_TRAINING, "same_code": many(TEXT)}
_ABOUT: Forms = {"like": _LIKE, "class": TEXT, "revision": Field(1, 1), "folder": TEXT}
_BUILT_IN = {name: section({**spec.options, **_OF_ANY_MODEL}) for name, spec in MODELS.items()}
_OWN_KEYS = {key: optional(form) for key, form in _ABOUT.items()} | _OF_ANY_MODEL
_OWN_MODEL = section(_OWN_KEYS, others=ANYTHING)
# A user's model may have the name of a built-in one that is not from the paper.
_DEFINED = [_OWN_MODEL.schema | {"required": [key]} for key in ("class", "like")]
_BY_NAME = {
    name: read_later(form.schema if name in PAPERS_MODELS else {"anyOf": [form.schema, *_DEFINED]})
    for name, form in _BUILT_IN.items()
}
MODEL_SECTIONS = section(_BY_NAME, others=read_later(_OWN_MODEL.schema))


class ModelEntry(NamedTuple):
    """A model as the study gives it."""

    model: ModelSettings
    training: Json  # as `TRAINING` reads it, with what the model inherits through `like`
    stated: Json  # what its own section sets, by dotted key


def read_models(raw: Json, every_model: Json) -> dict[str, ModelEntry]:
    """Every built-in model and every model of the study's own, by name."""
    sections = {name: mapping(given, f"models.{name}") for name, given in raw.items()}
    own = {name: given for name, given in sections.items() if _is_own(name, given)}
    built_in = {
        name: _read_built_in(name, {} if name in own else sections.get(name, {}), every_model)
        for name in MODELS
    }
    return built_in | {name: _read_own(name, given, built_in) for name, given in own.items()}


def _is_own(name: str, raw: Json) -> bool:
    """A user's model keeps its name when a later release builds in another that has it."""
    defines_one = bool(raw.keys() & {"class", "like"})
    return name not in MODELS or (defines_one and name not in PAPERS_MODELS)


def built_in_options(name: str, raw: Json) -> Json:
    """The options that the model with this section takes from `every_model`."""
    like = raw.get("like") if _is_own(name, raw) else name
    return {} if is_null(like) else MODELS[_LIKE.read(like, f"models.{name}.like")].defaults


def _read_built_in(name: str, raw: Json, every_model: Json) -> ModelEntry:
    path = f"models.{name}"
    for key in raw.keys() & {"like", "class"}:
        refuse(
            f"{path}.{key}",
            f"{name} is one of the paper's models. Give yours another name, and `like: {name}`.",
        )
    options = _BUILT_IN[name].read(raw, path)
    training, same_code = options.pop("training", {}), options.pop("same_code", ())
    inherited = {key: value for key, value in every_model.items() if key in MODELS[name].options}
    model = replace(ModelSettings.of(name, inherited | options, path), same_code=same_code)
    return ModelEntry(model, training, dotted(model=options, training=training))


def _read_own(name: str, raw: Json, built_in: dict[str, ModelEntry]) -> ModelEntry:
    path = f"models.{name}"
    given = _OWN_MODEL.read(raw, path)
    if not given.keys() & {"class", "like"}:
        hint = "A model of your own needs `class`, `like` or both."
        refuse(path, f"unknown model. {suggest(name, MODELS)} {hint}")
    if name == OWN or not (name.strip() and name.isprintable() and len(name) <= 40):
        refuse(path, f"a name has 1 to 40 printable characters, and is not {OWN!r}.")
    target = _read_class(given["class"], f"{path}.class") if "class" in given else ""
    folder, same_code = given.get("folder", ""), given.get("same_code", ())
    model = ModelSettings(name, {}, given.get("revision", 1), target, folder, same_code)
    options = {key: value for key, value in given.items() if key not in _OWN_KEYS}
    training = given.get("training", {})
    stated = dotted(model=options, training=training)
    if parent := built_in.get(given.get("like", "")):
        like, training = parent.model, parent.training | training
        model = replace(model, options=like.options, like=like.name, like_revision=like.revision)
    if not target:
        mapping(options, path, [*model.options, "like", "class", "training"])
    own = {key: read_value(model, key, value, f"{path}.{key}") for key, value in options.items()}
    return ModelEntry(replace(model, options=model.options | own), training, stated)


def _read_class(target: str, path: str) -> str:
    module, _, cls = target.rpartition(":" if ":" in target else ".")
    if not all(word.isidentifier() for word in [*module.split("."), cls]):
        refuse(path, f"expected module:Class, got {target!r}.")
    return f"{module}:{cls}"


def read_value(model: ModelSettings, key: str, value: object, path: str) -> object:
    """The value of an option, which has a type if the option is a built-in model's."""
    field = model.spec.options.get(key) if model.spec else None
    return field.read(value, path) if field else _own_value(value, path)


def _own_value(value: Any, path: str, nested: bool = False) -> object:
    """An option of a user's class. Text that spells a number or a truth value becomes one."""
    if isinstance(value, list | tuple) and not nested:
        return tuple(_own_value(entry, path, nested=True) for entry in value)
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
