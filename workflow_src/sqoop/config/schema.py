"""The JSON schema of a study file, which lets an editor complete and check its keys.

It is made from the same fields that `loading.py` checks a study against. It describes the usual
spelling of each value, and sqoop itself also reads others, such as `1_000` or `yes`.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping

from sqoop.config.cell_factory import DATA_FIELDS
from sqoop.config.further_tests import MAX_TEST_SETS, TEST_SET_FIELDS
from sqoop.config.loading import FILE_KEYS, PROTOCOL
from sqoop.config.model_section import OWN, OWN_MODEL_FIELDS
from sqoop.config.outputs import KIND, METRIC, OUTPUT_KEYS, SEED_COUNT, SEED_LIST, WIDTH
from sqoop.config.own_questions import BOUND, QUESTION_KEYS, TEST_KEYS
from sqoop.config.split_section import SPLIT_KEYS, TESTED
from sqoop.config.training_section import COUNTS_STEPS, INHERIT
from sqoop.storage import Json
from sqoop.study.axes import axis_keys, short_names
from sqoop.study.catalogue import MODELS, PAPERS_MODELS
from sqoop.study.fields import Field, fields_of
from sqoop.study.grid import Margins
from sqoop.study.measures import NAME, ON_TEST_SET, SCALAR, SEEN_IN_TEST_SET
from sqoop.study.settings import RELATIONS, Execution, TrainingSettings

_TEXT = {"type": ["string", "number"]}
_SECTIONS = {
    "data": "properties/data",
    "model": "properties/every_model",
    "training": "definitions/training",
}
_TRAINING = {"$ref": "#/definitions/training"}
_PREFIXES = "|".join(map(re.escape, (SCALAR, ON_TEST_SET, SEEN_IN_TEST_SET)))
_NAMED_MEASURE = f"^({_PREFIXES}){NAME.pattern}$"


def schema_text() -> str:
    """The content of `studies/schema.json`."""
    return json.dumps(study_schema()) + "\n"


def study_schema() -> Json:
    options = _options()
    of_variant = {key: _same_as("model", key) for key in options}
    of_variant |= {"training": _TRAINING, "data": {"$ref": "#/properties/data"}}
    parts = {
        "extends": _one_or_more(_TEXT),
        "settings_from": _one_or_more(_TEXT),
        "protocol": _value(PROTOCOL),
        "seeds": _seeds(),
        "data": _section(_values(DATA_FIELDS)),
        "training": _TRAINING,
        "every_model": _section(options),
        "models": _models(),
        # The options of a user's model are not known here, so a variant may have any key.
        "variants": _named(_section(of_variant, others=True)),
        "splits": _named(_split()),
        "test_sets": _named(_test_set()) | {"maxProperties": MAX_TEST_SETS},
        "outputs": _named(_output(options)),
        "questions": _named(_question()),
        "margins": _section(_values(fields_of(Margins))),
        "execution": _section(_values(fields_of(Execution))),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A sqoop study",
        **_with_keys(FILE_KEYS, parts),
        "definitions": {"training": _training()},
    }


def _value(field: Field) -> Json:
    """The schema of one setting."""
    default = field.default
    if isinstance(default, tuple):
        return _one_or_more(_number("integer", field)) | {"default": list(default)}
    if isinstance(default, bool):
        return {"type": "boolean", "default": default}
    if isinstance(default, str):
        return {"enum": list(field.choices), "default": default} if field.choices else _TEXT
    return _number("integer" if isinstance(default, int) else "number", field) | {
        "default": default
    }


def _number(kind: str, field: Field) -> Json:
    names = ("exclusiveMinimum", "exclusiveMaximum") if field.exclusive else ("minimum", "maximum")
    bounds = zip(names, (field.low, field.high), strict=True)
    return {"type": kind} | {name: bound for name, bound in bounds if math.isfinite(bound)}


def _values(fields: Mapping[str, Field]) -> Json:
    return {key: _value(field) for key, field in fields.items()}


def _without_default(schema: Json) -> Json:
    return {key: value for key, value in schema.items() if key != "default"}


def _one_or_more(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "array", "items": schema}]}


def _section(properties: Json, others: bool | Json = False) -> Json:
    """A mapping with these keys, which may be left empty. `others` is for any other key."""
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": others}


def _with_keys(keys: Iterable[str], schemas: Json) -> Json:
    """A section with the `keys` that sqoop accepts. One that `schemas` lacks holds text."""
    return _section({key: schemas.get(key, _TEXT) for key in keys})


def _named(schema: Json) -> Json:
    """A mapping from names of the user's choice to `schema`."""
    return _section({}, others=schema)


def _seeds() -> Json:
    listed = {"type": "array", "items": _number("integer", SEED_LIST)}
    return {"anyOf": [_number("integer", SEED_COUNT), listed]}


def _options() -> Json:
    """Every option of any built-in model. Defaults differ by model, and so are left out."""
    fields = {key: field for spec in MODELS.values() for key, field in spec.options.items()}
    return {key: _without_default(schema) for key, schema in _values(fields).items()}


def _training() -> Json:
    """Each key takes a value, `inherit`, or values by split. Some take a share of the steps."""
    properties = {}
    for key, field in fields_of(TrainingSettings).items():
        share = [{"type": "string", "pattern": "%$"}] * (key in COUNTS_STEPS)
        forms = [_without_default(_value(field)), *share]
        by_split = {"type": "object", "additionalProperties": {"anyOf": forms}}
        properties[key] = {"anyOf": [*forms, {"const": INHERIT}, by_split]}
    return _section(properties)


def _models() -> Json:
    shared = {"training": _TRAINING, "same_code": _one_or_more(_TEXT)}
    about = _values(OWN_MODEL_FIELDS) | {"like": {"enum": list(MODELS)}}
    own = _section(about | shared, others=True)
    built_in = {name: _section(_values(spec.options) | shared) for name, spec in MODELS.items()}
    # A user's model may have the name of a built-in one that is not from the paper.
    for name in built_in.keys() - set(PAPERS_MODELS):
        built_in[name] = {
            "anyOf": [built_in[name], *(own | {"required": [key]} for key in ("class", "like"))]
        }
    return _section(built_in, others=own)


def _split() -> Json:
    pairs = _one_or_more(_one_or_more(_TEXT))
    parts = {
        "pairs": pairs,
        **dict.fromkeys(("never_x", "never_y"), _one_or_more(_TEXT)),
        "held_out_relations": _section(dict.fromkeys(RELATIONS, pairs)),
        "test": {"enum": list(TESTED)},
    }
    return _with_keys(SPLIT_KEYS, parts)


def _test_set() -> Json:
    """A key that is left out has the value of each run's own dataset, and so no default."""
    keys = {key: _without_default(schema) for key, schema in _values(TEST_SET_FIELDS).items()}
    return _section(keys | {"outputs": _one_or_more(_TEXT)})


def _measure() -> Json:
    return {"anyOf": [_value(METRIC), {"type": "string", "pattern": _NAMED_MEASURE}]}


def _same_as(section: str, key: str) -> Json:
    """A reference to the schema of a setting of `data`, `model` or `training`."""
    return {"$ref": f"#/{_SECTIONS[section]}/properties/{key}"}


def _output(options: Json) -> Json:
    axes = {}
    for word, key in short_names(axis_keys(options)).items():
        section, _, name = key.partition(".")
        axes[word] = _one_or_more(_same_as(section, name))
    model = {"anyOf": [{"enum": [*MODELS, OWN]}, _TEXT]}
    named = {"model": _one_or_more(model), "variant": _one_or_more(_TEXT), "seeds": _seeds()}
    parts = {
        "kind": _value(KIND),
        "metrics": _one_or_more(_measure()),
        "questions": _one_or_more(_TEXT),
        "cells": _one_or_more(_section(named | axes, others=True)),
        "rows": _one_or_more(_TEXT),
        "width": _value(WIDTH),
    }
    return _with_keys(OUTPUT_KEYS, parts)


def _question() -> Json:
    bound = _number("number", BOUND)
    test = _with_keys(TEST_KEYS, {"metric": _measure(), "above": bound, "below": bound})
    return _with_keys(QUESTION_KEYS, {"tests": _one_or_more(test)})
