"""A study's `test_sets` section."""

from collections.abc import Iterable
from pathlib import Path

from sqoop.store.data_digest import digest_of_named_source
from sqoop.store.folders import Store
from sqoop.study.extras import SCENE_KEYS, TestSet
from sqoop.study.fields import (
    Field,
    as_list,
    fields_of,
    is_null,
    mapping,
    pick,
    read_section,
    refuse,
)
from sqoop.study.grid import Row, Study
from sqoop.study.measures import NAME, SEEN_IN_TEST_SET, further_test_of
from sqoop.study.settings import DataSettings

MAX_TEST_SETS = 100
TEST_SET_FIELDS = {key: fields_of(DataSettings)[key] for key in SCENE_KEYS} | {"source": Field("")}


def read_test_sets(raw: object, outputs: Iterable[str], store: Store) -> dict[str, TestSet]:
    """`outputs` has the names of the study's outputs."""
    named = {name: each for name, each in mapping(raw, "test_sets").items() if not is_null(each)}
    if len(named) > MAX_TEST_SETS:
        refuse("test_sets", f"has {len(named):,}, and the limit is {MAX_TEST_SETS}. Remove some.")
    return {name: _read(name, each, list(outputs), store) for name, each in named.items()}


def _read(name: str, raw: object, outputs: list[str], store: Store) -> TestSet:
    path = f"test_sets.{name}"
    if not NAME.fullmatch(name):
        refuse(path, "a name starts with a letter, and has up to 40 letters, digits and _.")
    section = mapping(raw, path, [*TEST_SET_FIELDS, "outputs"])
    listed = as_list(section.pop("outputs", None) or [])
    scored = tuple(pick(word, outputs, f"{path}.outputs") for word in listed)
    changes = read_section(section, TEST_SET_FIELDS, path)
    source = changes.pop("source", "")
    if not (source or changes):
        refuse(path, f"says nothing of its scenes. Give one of {', '.join(TEST_SET_FIELDS)}.")
    if not source:
        return TestSet(changes, outputs=scored)
    for key in changes:
        refuse(f"{path}.{key}", "has no effect on a dataset read from `source`. Remove one.")
    digest = digest_of_named_source(Path(source), store, f"{path}.source")
    return TestSet({}, source, digest, scored)


def check_test_sets(study: Study) -> None:
    """Refuse scenes that cannot exist, and the measure of a run that is not scored on them."""
    for name, test_set in study.test_sets.items():
        path = f"test_sets.{name}"
        for cell in (study.cells[each] for each in study.cells_scored_on[name]):
            scenes = test_set.scenes_for(cell.data)
            scenes.check_scenes(path)
            if scenes.placement == "neighbours" and "distractors" in test_set.changes:
                refuse(
                    f"{path}.distractors", "has no effect when placement is neighbours. Remove it."
                )
    for measure, row, where in measures_in_use(study):
        name = further_test_of(measure)
        if measure.startswith(SEEN_IN_TEST_SET) and not study.test_sets[name].source:
            refuse(where, f"{name} has no `source`, and so asks no seen question. Drop {measure}.")
        if name and row.cell.name not in study.cells_scored_on[name]:
            refuse(where, f"{row.title} is not scored on {name}. Add to test_sets.{name}.outputs.")


def measures_in_use(study: Study) -> list[tuple[str, Row, str]]:
    """Each measure that an output or a question takes of a row, and the key that asks for it."""
    shown = [
        (measure, row, f"outputs.{name}.metrics")
        for name, output in study.outputs.items()
        for measure in output.metrics
        for row in output.rows
    ]
    tests = (test for question in study.questions for test in question.tests)
    return shown + [
        (test.metric, study.outputs[name].rows[index], "questions")
        for test in tests
        for name, index in test.cells
    ]
