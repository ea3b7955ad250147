"""Typed settings: read one value or one section, or say at which key it is wrong.

Values from files and the command line arrive as text, which each type reads by its own rules.
"""

import dataclasses
import math
import re
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from sqoop.errors import SqoopError, suggest
from sqoop.storage import Json

TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# What XML, and so an SVG figure, cannot hold; and the other control characters.
UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Bare(str):
    """Text without quotes that YAML would take for a number, a truth value or a date."""


class _Empty:
    """What follows `key:` when nothing does. Unlike `null`, it drops nothing that is inherited."""

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "nothing"


EMPTY = _Empty()


def refuse(path: str, problem: str) -> NoReturn:
    raise SqoopError(f"{path}: {problem}")


def join(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def is_null(value: object) -> bool:
    return value in (None, EMPTY, "", "null", "~")


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def with_tuples(content: Any) -> Any:
    """Stored JSON with each list made a tuple again, as the frozen dataclasses hold them."""
    if isinstance(content, dict):
        return {key: with_tuples(value) for key, value in content.items()}
    return tuple(map(with_tuples, content)) if isinstance(content, list) else content


def as_number(value: Any) -> float:
    """The number that `value` spells, or NaN if it spells none. `010` is ten, not octal."""
    if isinstance(value, Bare):
        value = value.replace("_", "")
    try:
        if isinstance(value, str) and re.fullmatch(r"[-+]?(\d+|0[xbo]\w+)", value):
            value = int(value, 10 if value.lstrip("-+").isdecimal() else 0)
            return value if math.isfinite(value) else math.nan
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def one_or_more(schema: Json) -> Json:
    """The JSON schema of a value that fits `schema`, or of a list of such values."""
    return {"anyOf": [schema, {"type": "array", "items": schema}]}


@dataclass(frozen=True)
class Field:
    """A setting's default, which also gives its type, and the values it may take."""

    default: Any
    low: float = 0
    high: float = math.inf
    choices: tuple[str, ...] = ()
    exclusive: bool = False  # the bounds themselves are refused
    is_label: bool = False  # pages and figures show this text, so it must be printable

    @property
    def schema(self) -> Json:
        """The JSON schema of its values."""
        default = self.default
        if isinstance(default, tuple):
            item = dataclasses.replace(self, default=0).schema
            del item["default"]
            return one_or_more(item) | {"default": default}
        if isinstance(default, str):
            text = {"type": ["string", "number"]}
            return {"enum": self.choices, "default": default} if self.choices else text
        if isinstance(default, bool):
            return {"type": "boolean", "default": default}
        low, high = "minimum", "maximum"
        if self.exclusive:
            low, high = "exclusiveMinimum", "exclusiveMaximum"
        bounds = {k: v for k, v in ((low, self.low), (high, self.high)) if math.isfinite(v)}
        kind = "integer" if isinstance(default, int) else "number"
        return {"type": kind, **bounds, "default": default}

    def read(self, value: object, path: str) -> Any:
        """The value in the field's type. If it does not fit, the error names the key's `path`."""
        shown = reprlib.repr(value)
        if isinstance(self.default, tuple):
            item = dataclasses.replace(self, default=0)
            return tuple(sorted({item.read(entry, path) for entry in as_list(value)}))
        if isinstance(self.default, bool):
            if not isinstance(value, str | int) or str(value).lower() not in TRUTHS:
                refuse(path, f"expected true or false, got {shown}.")
            return TRUTHS[str(value).lower()]
        if self.choices:
            return pick(value, self.choices, path)
        if isinstance(self.default, str):
            if isinstance(value, bool) or not isinstance(value, str | int | float):
                refuse(path, f"expected text, got {shown}.")
            if self.is_label and (odd := UNPRINTABLE.search(str(value))):
                refuse(
                    path,
                    f"holds {odd[0]!r}, which cannot be shown. Between double quotes a backslash "
                    "starts an escape, so put text with one in single quotes.",
                )
            return str(value)
        return self._read_number(value, path, shown)

    def _read_number(self, value: Any, path: str, shown: str) -> float:
        whole, number = isinstance(self.default, int), as_number(value)
        if whole and isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.000", value):
            refuse(path, f"{shown} could be {value[:-4]} or {value[:-4]}000. Write one of those.")
        if not math.isfinite(number) or (whole and number % 1):
            refuse(path, f"expected {'a whole number' if whole else 'a number'}, got {shown}.")
        if self.exclusive and not self.low < number < self.high:
            refuse(path, f"must lie strictly between {self.low:,} and {self.high:,}, got {shown}.")
        if number < self.low:
            refuse(path, f"must be at least {self.low:,}, got {shown}.")
        if number > self.high:
            refuse(path, f"must be at most {self.high:,}, got {shown}.")
        return int(number) if whole else float(number)


TEXT, LABEL = Field(""), Field("", is_label=True)
read_label = LABEL.read


def pick(word: object, valid: Iterable[str], path: str) -> str:
    """The entry of `valid` that `word` spells, in any case and with `-`, `_` or space."""

    def plain(text: object) -> str:
        return "".join(c for c in str(text).casefold() if c not in "-_ ")

    names, shown = list(valid), reprlib.repr(word)
    if isinstance(word, str | int | float):
        if word in names:
            return str(word)
        alike = list(dict.fromkeys(name for name in names if plain(name) == plain(word)))
        if len(alike) > 1:
            refuse(path, f"{shown} could be {' or '.join(map(repr, alike))}. Spell it exactly.")
        if alike:
            return alike[0]
    refuse(path, f"unknown value {shown}. {suggest(shown.strip(chr(39)), names)}")


def mapping(raw: object, path: str, keys: Iterable[str] | None = None) -> dict[str, Any]:
    """`raw` as a mapping with no key outside `keys`. An empty section is an empty mapping."""
    if is_null(raw):
        return {}
    if not isinstance(raw, Mapping):
        refuse(path or "top level", f"expected `key: value` pairs, got {reprlib.repr(raw)}.")
    valid = dict.fromkeys(raw if keys is None else keys)
    for key in (key for key in raw if key not in valid):
        refuse(join(path, key), f"unknown key. {suggest(key, valid)}")
    return {str(key): value for key, value in raw.items()}


def read_section(raw: object, fields: Mapping[str, Field], path: str) -> dict[str, Any]:
    """The values that `raw` sets, checked and converted."""
    given = mapping(raw, path, fields)
    return {key: fields[key].read(value, join(path, key)) for key, value in given.items()}


def setting(
    default: Any, low: float = 0, high: float = math.inf, compare: bool = True, **limits: Any
) -> Any:
    """Declare a dataclass attribute that users may set.

    With `compare=False`, its value is no part of the names of datasets and runs.
    """
    field = Field(default, low, high, **limits)
    return dataclasses.field(default=default, compare=compare, metadata={"field": field})


def fields_of(cls: Any) -> dict[str, Field]:
    """The attributes of a dataclass that are declared with `setting`."""
    return {f.name: f.metadata["field"] for f in dataclasses.fields(cls) if "field" in f.metadata}


def changed(values: Any, defaults: Any) -> dict[str, Any]:
    """The attributes in which one dataclass differs from another."""
    return {
        f.name: getattr(values, f.name)
        for f in dataclasses.fields(values)
        if f.compare and getattr(values, f.name) != getattr(defaults, f.name)
    }
