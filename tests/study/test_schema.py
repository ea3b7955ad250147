"""The JSON schema, judged by a validator that is not ours, agrees with our own checks."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from sqoop.config.loading import load_study
from sqoop.errors import SqoopError
from support import ROOT, sqoop

SCHEMA = ROOT / "studies/schema.json"
VALIDATOR = jsonschema.Draft7Validator(json.loads(SCHEMA.read_text()))
STUDIES = [
    ROOT / "config.yaml",
    *sorted(ROOT.glob("studies/*.yaml")),
    *ROOT.glob("examples/*.yaml"),
]


class EditorsLoader(yaml.SafeLoader):
    """Editors read YAML 1.2, in which 1e-4 is a number."""


EditorsLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"\d[\d.]*e-?\d+$"), list("0123456789")
)


def is_valid(text):
    return VALIDATOR.is_valid(yaml.load(text, EditorsLoader))


def test_the_stored_schema_is_the_one_that_the_fields_give(capsys):
    jsonschema.Draft7Validator.check_schema(VALIDATOR.schema)
    assert sqoop("schema") == 0
    assert capsys.readouterr().out == SCHEMA.read_text(), "run: sqoop schema > studies/schema.json"


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.name)
def test_a_shipped_study_names_the_schema_and_fits_it(path):
    text = path.read_text()
    named = re.match(r"# yaml-language-server: \$schema=(\S+)", text)[1]
    assert (path.parent / named).samefile(SCHEMA) and is_valid(text)


@pytest.mark.parametrize(
    ("entry", "accepted"),
    [
        ("training: {lr: 3e-4, steps: {1: 20, 2: 40}, warmup_steps: 10%}", True),
        ("models: {film: {training: {lr: inherit}}}", True),
        ("models: {mine: {class: 'net:Net', anything: [1, 2]}}", True),
        ("outputs: {quick: null, a: {cells: {model: mac, lr: [1e-3], model.cells: 2}}}", True),
        ("seeds: [3, 4]", True),
        ("outputs: {a: {width: 4, x_label: Rate, cells: {model: mac}}}", True),
        ("splits: {s: {pairs: [AB, CD]}}", True),
        ("sedes: 2", False),
        ("seeds: 0", False),
        ("data: {distractors: none}", False),
        ("training: {lr: 0}", False),
        ("training: {steps: 10%}", False),
        ("execution: {device: tpu}", False),
        ("models: {mac: {cels: 3}}", False),
        ("outputs: {a: {kind: pie}}", False),
        ("outputs: {a: {cells: {model: mac, rhs: [0]}}}", False),
        ("outputs: {a: {width: 1}}", False),
        ("variants: {v: {data: {source: elsewhere}}}", False),
        ("splits: {s: {pairs: [AB], test: some}}", False),
        ("test_sets: {far: {objects: 17}}", False),
        ("questions: {q: {tests: {cell: quick, under: 1}}}", False),
    ],
)
def test_the_schema_and_sqoop_accept_the_same_study(here, entry, accepted):
    Path("s.yaml").write_text(text := f"extends: smoke\n{entry}\n")
    assert is_valid(text) == accepted
    if accepted:
        load_study("s.yaml")
    else:
        with pytest.raises(SqoopError):
            load_study("s.yaml")
