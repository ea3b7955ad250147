"""Settings by dotted key: `data.rhs`, `model.p0`, `training.lr`. Any of them can be an axis."""

from collections.abc import Collection, Iterable

from sqoop.errors import suggest
from sqoop.study.fields import fields_of, pick, refuse
from sqoop.study.settings import DataSettings, TrainingSettings

# The paper's own axes. Every table has them, under these short names.
STANDING = {"data.rhs": "rhs", "model.p0": "p0"}


def column(key: str) -> str:
    """What tables and selectors call a setting."""
    return STANDING.get(key, key)


def axis_keys(options: Iterable[str]) -> list[str]:
    """The dotted key of every setting, given the names of the models' options."""
    return [
        *(f"data.{key}" for key in fields_of(DataSettings)),
        *(f"model.{key}" for key in options),
        *(f"training.{key}" for key in fields_of(TrainingSettings)),
    ]


def _keys_named(word: str, keys: list[str]) -> list[str]:
    """The keys that `word` could stand for. `data.seed` has no short form, being like `seeds`."""
    exact = [key for key in keys if word in (key, column(key))]
    return exact or [key for key in keys if word == key.partition(".")[2] != "seed"]


def short_names(keys: list[str]) -> dict[str, str]:
    """Every word that names exactly one of `keys`, with that key."""
    words = [*keys, *(key.partition(".")[2] for key in keys)]
    return {word: found[0] for word in words if len(found := _keys_named(word, keys)) == 1}


def find_axis(word: str, options: Iterable[str], path: str) -> str:
    """The dotted key that `word` names. The section may be left out where only one has the key."""
    keys = axis_keys(options)
    found = _keys_named(word, keys)
    if len(found) > 1:
        refuse(path, f"could be {' or '.join(found)}. Spell it out.")
    if not found:
        section = [key for key in keys if key.startswith(f"{word.partition('.')[0]}.")]
        valid = section or ["model", "variant", "seeds", *map(column, keys)]
        refuse(path, f"unknown key. {suggest(word, valid)}")
    return found[0]


def find_column(word: str, columns: Collection[str], path: str) -> str:
    """`lr` will do for `training.lr`, and so will `data.rhs` for `rhs`."""
    short = [key for key in columns if key.partition(".")[2] == word and word not in columns]
    return short[0] if len(short) == 1 else pick(column(word), columns, path)


def spell_value(value: object) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(spell_value, value))}]"
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
