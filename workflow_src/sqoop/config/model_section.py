"""A study's `models` section: built-in models, those `like` them, and classes of the user's own."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sqoop.config.training_section import read_training
from sqoop.errors import suggest
from sqoop.storage import Json
from sqoop.study.catalogue import MODELS, PAPERS_MODELS
from sqoop.study.fields import (
    EMPTY,
    TRUTHS,
    Bare,
    Field,
    as_list,
    as_number,
    is_null,
    mapping,
    pick,
    read_section,
    refuse,
)
from sqoop.study.runs import ModelSettings

OWN = "own"  # in a list of models: all those that the study itself defines
OWN_MODEL_FIELDS = {
    "like": Field("", choices=tuple(MODELS)),
    "class": Field(""),
    "revision": Field(1, 1),
    "folder": Field(""),
}


@dataclass(frozen=True)
class ModelEntry:
    """A model as the study gives it."""

    model: ModelSettings
    training: Json  # as `read_training` returns it, with what the model inherits through `like`
    keys: frozenset[str]  # the dotted keys that its own section sets


def read_models(raw: Json) -> dict[str, ModelEntry]:
    """Every built-in model and every model of the study's own, by name."""
    any_option = {key: f for spec in MODELS.values() for key, f in spec.options.items()}
    shared = read_section(raw.get("every_model"), any_option, "every_model")
    sections = {
        name: mapping(section, f"models.{name}")
        for name, section in mapping(raw.get("models"), "models").items()
    }
    own = {name: section for name, section in sections.items() if _is_own(name, section)}
    built_in = {
        name: _read_built_in(name, {} if name in own else sections.get(name, {}), shared)
        for name in MODELS
    }
    return built_in | {name: _read_own(name, section, built_in) for name, section in own.items()}


def _is_own(name: str, section: Json) -> bool:
    """A user's model keeps its name when a later release builds in another that has it."""
    defines_one = bool(section.keys() & {"class", "like"})
    return name not in MODELS or (defines_one and name not in PAPERS_MODELS)


def built_in_options(name: str, section: Json) -> Json:
    """The options that the model with this section takes from `every_model`."""
    if not _is_own(name, section):
        return dict(MODELS[name].options)
    like = section.get("like")
    return {} if is_null(like) else dict(MODELS[pick(like, MODELS, f"models.{name}.like")].options)


def _split_section(section: Json, path: str) -> tuple[Json, Json, tuple[str, ...]]:
    """A section's options, its `training` and its `same_code`."""
    rest = {key: value for key, value in section.items() if key not in ("training", "same_code")}
    digests = as_list(section.get("same_code") or [])
    same_code = tuple(Field("").read(digest, f"{path}.same_code") for digest in digests)
    return rest, read_training(section.get("training"), f"{path}.training"), same_code


def _dotted(options: Json, training: Json) -> frozenset[str]:
    return frozenset([*(f"model.{k}" for k in options), *(f"training.{k}" for k in training)])


def _read_built_in(name: str, section: Json, shared: Json) -> ModelEntry:
    path, spec = f"models.{name}", MODELS[name]
    for key in section.keys() & {"like", "class"}:
        refuse(
            f"{path}.{key}",
            f"{name} is one of the paper's models. Give yours another name, and `like: {name}`.",
        )
    mapping(section, path, [*spec.options, "training", "same_code"])
    options, training, same_code = _split_section(section, path)
    inherited = {key: value for key, value in shared.items() if key in spec.options}
    model = replace(ModelSettings.of(name, inherited | options, path), same_code=same_code)
    return ModelEntry(model, training, _dotted(options, training))


def _read_own(name: str, section: Json, built_in: dict[str, ModelEntry]) -> ModelEntry:
    path = f"models.{name}"
    given, training, same_code = _split_section(section, path)
    stated = {key: value for key in OWN_MODEL_FIELDS if not is_null(value := given.pop(key, None))}
    about = read_section(stated, OWN_MODEL_FIELDS, path)
    if not about.keys() & {"class", "like"}:
        hint = "A model of your own needs `class`, `like` or both."
        refuse(path, f"unknown model. {suggest(name, MODELS)} {hint}")
    if name == OWN or not (name.strip() and name.isprintable() and len(name) <= 40):
        refuse(path, f"a name has 1 to 40 printable characters, and is not {OWN!r}.")
    target = _read_class(about["class"], f"{path}.class") if "class" in about else ""
    folder, keys = about.get("folder", ""), _dotted(given, training)
    model = ModelSettings(name, {}, about.get("revision", 1), target, folder, same_code)
    if parent := built_in.get(about.get("like", "")):
        like, options = parent.model, parent.model.options
        model = replace(model, options=options, like=like.name, like_revision=like.revision)
        training = parent.training | training
    if not target:
        mapping(given, path, [*model.options, "like", "class", "training"])
    own = {key: read_value(model, key, value, f"{path}.{key}") for key, value in given.items()}
    return ModelEntry(replace(model, options=model.options | own), training, keys)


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
