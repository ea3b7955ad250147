"""Settings by dotted key: `data.rhs`, `model.p0`, `training.lr`. Any of them can be an axis."""

from collections.abc import Collection, Mapping
from typing import Any

from sqoop.errors import suggest
from sqoop.study.fields import pick, refuse

# The paper's own axes. Every table has them, under these short names.
STANDING = {"data.rhs": "rhs", "model.p0": "p0"}


def column(key: str) -> str:
    """What tables and selectors call a setting."""
    return STANDING.get(key, key)


def heading(key: str) -> str:
    """What a reader is shown for a setting. Plain "seed" would pass for the seed of a run."""
    return "data seed" if key == "data.seed" else key.rpartition(".")[2]


def dotted(**sections: Mapping[str, Any]) -> dict[str, Any]:
    """The values of several sections in one mapping, under keys such as `data.rhs`."""
    return {f"{name}.{k}": v for name, values in sections.items() for k, v in values.items()}


def keys_named(word: str, keys: Collection[str]) -> list[str]:
    """The keys that `word` could stand for. `data.seed` has no short form, being like `seeds`."""
    exact = [key for key in keys if word in (key, column(key))]
    return exact or [key for key in keys if word == key.partition(".")[2] != "seed"]


def find_axis(word: str, keys: Collection[str], path: str) -> str:
    """The one of `keys` that `word` names. The section may be left out where only one fits."""
    found = keys_named(word, keys)
    if len(found) > 1:
        refuse(path, f"could be {' or '.join(found)}. Spell it out.")
    if not found:
        section = [key for key in keys if key.startswith(f"{word.partition('.')[0]}.")]
        valid = section or ["model", "variant", "seeds", *map(column, keys)]
        refuse(path, f"unknown key. {suggest(word, valid)}")
    return found[0]


def find_column(word: str, columns: Collection[str], path: str) -> str:
    """The column that `word` names: `lr` will do for `training.lr`, and `data.rhs` for `rhs`."""
    short = [key for key in columns if key.partition(".")[2] == word and word not in columns]
    return short[0] if len(short) == 1 else pick(column(word), columns, path)


def spell_value(value: object) -> str:
    """A setting's value as tables and selectors write it."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(spell_value, value))}]"
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
