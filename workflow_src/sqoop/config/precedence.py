"""Settings typed on the command line: they beat the study's files, and must reach some cell."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sqoop.config.model_section import built_in_options
from sqoop.config.study_files import merge
from sqoop.storage import Json
from sqoop.study.fields import is_null, mapping, refuse
from sqoop.study.runs import ModelSettings


class Use(NamedTuple):
    """How one row of an output gets its settings."""

    model: ModelSettings
    variant: str
    of_model: frozenset[str]  # the dotted keys that the model's own section sets
    of_variant: frozenset[str]  # the dotted keys that its variant sets
    of_axes: frozenset[str]  # those that its group lists, and `seeds` if the group has its own


def with_typed(raw: Json, typed: Json) -> Json:
    """The study with `typed` laid over it, and over the same keys in its models' sections."""
    training, shared = (mapping(typed.get(key), key) for key in ("training", "every_model"))
    sections = {}
    for name, section in mapping(raw.get("models"), "models").items():
        if isinstance(section, Mapping):
            options = built_in_options(name, dict(section)).keys() & section.keys()
            sections[name] = {k: v for k, v in shared.items() if k in options}
            if isinstance(own := section.get("training"), Mapping):
                sections[name]["training"] = {k: v for k, v in training.items() if k in own}
    return merge(merge(raw, {"models": sections} if sections else {}), typed)


def refuse_unused(typed: Json, uses: list[Use]) -> None:
    """Refuse the first typed setting that no row takes."""
    given = set(_keys(typed))
    for key in sorted(given):
        if not any(_reaches(key, use, given) for use in uses):
            refuse(
                ".".join(key),
                "reaches no cell of this study. Either no cell has that model, variant or option, "
                "or each one gets the setting from an axis, a variant or a more specific key. "
                "Remove it, or change the study's outputs.",
            )


def _keys(typed: Json) -> Iterator[tuple[str, ...]]:
    """The path of each typed setting that is meant for cells."""
    if "seeds" in typed:
        yield ("seeds",)
    for section in ("data", "training", "every_model"):
        yield from ((section, key) for key in mapping(typed.get(section), section))
    for section in ("models", "variants"):
        for name, content in mapping(typed.get(section), section).items():
            for key, value in mapping(content, f"{section}.{name}").items():
                if key == "training" or (key == "data" and isinstance(value, Mapping)):
                    yield from ((section, name, key, inner) for inner in mapping(value, key))
                elif not is_null(value):
                    yield section, name, key


def _reaches(key: tuple[str, ...], use: Use, given: set[tuple[str, ...]]) -> bool:
    section, name, model = key[0], key[-1], use.model
    # A key of four parts names its group third, as in models.mac.training.lr.
    group = key[2] if len(key) == 4 else section if section in ("data", "training") else "model"
    dotted = "seeds" if section == "seeds" else f"{group}.{name}"
    if dotted in use.of_axes:
        return False
    if section == "variants":
        return key[1] == use.variant
    if dotted in use.of_variant:
        return False
    inherits = bool(model.like) and dotted not in use.of_model
    owners = [model.name, *[model.like] * inherits]  # the sections that could set it
    if section == "models":
        return key[1] in owners
    if section == "every_model":
        has_it = name in model.defaults
        return has_it and all(("models", owner, name) not in given for owner in owners)
    return all(("models", owner, *key) not in given for owner in owners)
