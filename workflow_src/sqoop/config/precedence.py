"""Settings typed on the command line: they beat the study's files, and must reach some cell."""

from collections.abc import Iterator, Mapping

from sqoop.config.cell_factory import CellFactory
from sqoop.config.model_section import built_in_options
from sqoop.config.study_files import merge
from sqoop.storage import Json
from sqoop.study.axes import dotted
from sqoop.study.fields import is_null, mapping, refuse
from sqoop.study.grid import Row

Key = tuple[str, ...]  # the path of a setting, as in ("models", "mac", "dim")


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


def refuse_unused(typed: Json, factory: CellFactory, listed: list[tuple[Row, set[str]]]) -> None:
    """Refuse the first typed setting that no row takes. `listed` is as a `Grid` collects it."""
    given = set(_keys(typed))
    for key in sorted(given):
        if not any(_reaches(key, given, factory, row, axes) for row, axes in listed):
            refuse(
                ".".join(key),
                "reaches no cell of this study. Either no cell has that model, variant or option, "
                "or each one gets the setting from an axis, a variant or a more specific key. "
                "Remove it, or change the study's outputs.",
            )


def _keys(typed: Json) -> Iterator[Key]:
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


def _reaches(key: Key, given: set[Key], factory: CellFactory, row: Row, axes: set[str]) -> bool:
    """Whether the row takes the typed `key`, and not an axis, a variant or another typed key."""
    section, name, model = key[0], key[-1], row.cell.model
    # A key of four parts names its group third, as in models.mac.training.lr.
    group = key[2] if len(key) == 4 else section if section in ("data", "training") else "model"
    setting = "seeds" if section == "seeds" else f"{group}.{name}"
    if setting in axes:
        return False
    if section == "variants":
        return key[1] == row.variant
    if setting in dotted(**factory.variants[row.variant]):
        return False
    inherits = model.like and setting not in factory.models[model.name].stated
    owners = [model.name, model.like] if inherits else [model.name]  # whose sections could set it
    if section == "models":
        return key[1] in owners
    if section == "every_model":
        return name in model.defaults and all(("models", o, name) not in given for o in owners)
    return all(("models", owner, *key) not in given for owner in owners)
