"""The forms in which a study's keys are declared. A form reads a value, and has its JSON schema.

The schema describes the usual spelling of each value. sqoop also reads others, such as `1_000`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sqoop.storage import Json
from sqoop.study.fields import Field, as_list, is_null, join, mapping, one_or_more

UNSET = object()  # A form reads a value as this if its key should count as not given.


class Form(NamedTuple):
    """Declares a value of any shape, as a `Field` declares a plain setting."""

    read: Callable[[Any, str], Any]  # from a value and the path of its key
    schema: Json


Forms = Mapping[str, Field | Form]


def read_later(schema: Json) -> Form:
    """A value that is passed on as typed, because its meaning depends on other keys."""
    return Form(lambda value, path: value, schema)


ANYTHING = read_later({})


def section(keys: Forms, others: Form | None = None) -> Form:
    """A mapping with some of these `keys`. Any other key is read by `others`, or else refused."""

    def read(raw: object, path: str) -> Json:
        given = mapping(raw, path, None if others else keys)
        found = {
            key: keys.get(key, others or ANYTHING).read(value, join(path, key))
            for key, value in given.items()
        }
        return {key: value for key, value in found.items() if value is not UNSET}

    schema = {
        "type": ["object", "null"],
        "properties": {key: form.schema for key, form in keys.items()},
        "additionalProperties": others.schema if others else False,
    }
    return Form(read, schema)


def optional(form: Field | Form) -> Form:
    """A value that may be `null` or empty, which is the same as leaving out its key."""
    return Form(lambda raw, path: UNSET if is_null(raw) else form.read(raw, path), form.schema)


def named(form: Field | Form) -> Form:
    """A mapping from names of the user's choice to entries. `null` drops an entry."""
    return section({}, optional(form))


def many(form: Field | Form, numbered: bool = False) -> Form:
    """One value or a list of them, read as a tuple. If `numbered`, errors give an entry's index."""

    def read(raw: object, path: str) -> tuple[Any, ...]:
        entries = enumerate(as_list(raw or []))
        return tuple(form.read(each, f"{path}[{i}]" if numbered else path) for i, each in entries)

    return Form(read, one_or_more(form.schema))


def without_default(field: Field) -> Form:
    """The field for a place where its default does not hold, so that editors offer none."""
    return Form(field.read, {k: v for k, v in field.schema.items() if k != "default"})
