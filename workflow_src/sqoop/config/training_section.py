"""A study's `training` sections, whose values may depend on the cell."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqoop.storage import Json
from sqoop.study.fields import Field, fields_of, mapping, refuse
from sqoop.study.settings import TrainingSettings

INHERIT = "inherit"  # the value of the section above, whatever the extended study set here
_FIELDS = fields_of(TrainingSettings)
COUNTS_STEPS = ("warmup_steps", "validate_every", "select_from")


@dataclass(frozen=True)
class Share:
    """Of the run's steps."""

    percent: float


def read_training(raw: object, path: str) -> Json:
    """For each key that is set, its value from each rhs up."""
    found: Json = {}
    for key, value in mapping(raw, path, _FIELDS).items():
        where = f"{path}.{key}"
        if isinstance(value, Mapping):
            found[key] = {
                Field(1, 1).read(rhs, f"{where} (a key is an rhs)"): _read(key, v, f"{where}.{rhs}")
                for rhs, v in value.items()
            }
            if 1 not in found[key]:
                refuse(where, "gives values by split, as in {1: 2000, 8: 4000}, but none for 1.")
        elif value != INHERIT:
            found[key] = {1: _read(key, value, where)}
    return found


def _read(key: str, value: object, path: str) -> object:
    if key in COUNTS_STEPS and isinstance(value, str) and value.endswith("%"):
        return Share(Field(0.0, 0, 100).read(value[:-1].strip(), path))
    return _FIELDS[key].read(value, path)


def resolve_training(defaults: TrainingSettings, given: Json, rhs: int) -> TrainingSettings:
    values = {key: by[max(k for k in by if k <= rhs)] for key, by in given.items()}
    steps = values.get("steps", defaults.steps)
    for key, value in values.items():
        if isinstance(value, Share):
            values[key] = _steps_of(value, steps, key)
    return replace(defaults, **values)


def _steps_of(share: Share, steps: int, key: str) -> int:
    """A share is held to the same limits as a number, but less than one step may round up."""
    count, field = round(steps * share.percent / 100), _FIELDS[key]
    path = f"training.{key} ({share.percent:g}% of {steps:,} steps)"
    return field.read(max(count, field.low) if share.percent else count, path)
