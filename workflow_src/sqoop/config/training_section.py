"""A study's `training` sections, whose values may depend on the cell."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from sqoop.config.forms import UNSET, Form, section, without_default
from sqoop.storage import Json
from sqoop.study.fields import Field, fields_of, refuse
from sqoop.study.settings import TrainingSettings

INHERIT = "inherit"  # the value of the section above, whatever the extended study set here
_FIELDS = fields_of(TrainingSettings)
_COUNTS_STEPS = ("warmup_steps", "validate_every", "select_from")


class Share(NamedTuple):
    """A number of steps that is given as a share of the run's steps."""

    percent: float


def _by_split(key: str) -> Form:
    """A value, `inherit`, or values by split. It is read as the value from each rhs up."""

    def read_one(value: object, path: str) -> object:
        if key in _COUNTS_STEPS and isinstance(value, str) and value.endswith("%"):
            return Share(Field(0.0, 0, 100).read(value[:-1].strip(), path))
        return _FIELDS[key].read(value, path)

    def read(value: object, path: str) -> object:
        if not isinstance(value, Mapping):
            return UNSET if value == INHERIT else {1: read_one(value, path)}
        found = {
            Field(1, 1).read(rhs, f"{path} (a key is an rhs)"): read_one(each, f"{path}.{rhs}")
            for rhs, each in value.items()
        }
        if 1 not in found:
            refuse(path, "gives values by split, as in {1: 2000, 8: 4000}, but none for 1.")
        return found

    one = [without_default(_FIELDS[key]).schema]
    if key in _COUNTS_STEPS:
        one.append({"type": "string", "pattern": "%$"})
    several = {"type": "object", "additionalProperties": {"anyOf": one}}
    return Form(read, {"anyOf": [*one, {"const": INHERIT}, several]})


TRAINING_KEYS = {key: _by_split(key) for key in _FIELDS}
TRAINING = section(TRAINING_KEYS)
read_training = TRAINING.read
# The section of a model or a variant. Its schema refers to the study-wide one, to stay short.
INNER_TRAINING = Form(read_training, {"$ref": "#/properties/training"})


def resolve_training(defaults: TrainingSettings, given: Json, rhs: int) -> TrainingSettings:
    """The settings for one split. A share has the limits of a number, but may round up to 1."""
    values = {key: by[max(k for k in by if k <= rhs)] for key, by in given.items()}
    steps = values.get("steps", defaults.steps)
    for key, share in values.items():
        if isinstance(share, Share):
            count, field = round(steps * share.percent / 100), _FIELDS[key]
            path = f"training.{key} ({share.percent:g}% of {steps:,} steps)"
            values[key] = field.read(max(count, field.low) if share.percent else count, path)
    return replace(defaults, **values)
