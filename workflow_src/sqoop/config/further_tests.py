"""A study's `test_sets` section."""

from collections.abc import Collection
from pathlib import Path

from sqoop.config.forms import Form, many, named, section, without_default
from sqoop.storage import Json
from sqoop.store.data_digest import digest_of_named_source
from sqoop.store.folders import Store
from sqoop.study.extras import SCENE_KEYS, TestSet
from sqoop.study.fields import TEXT, fields_of, pick, refuse
from sqoop.study.grid import Study, measures_in_use
from sqoop.study.measures import NAME, SEEN_IN_TEST_SET, further_test_of
from sqoop.study.settings import DataSettings

MAX_TEST_SETS = 100
# A key that is left out has the value of each run's own dataset.
_SCENES = {key: without_default(fields_of(DataSettings)[key]) for key in SCENE_KEYS}
_BY_NAME = named(section({**_SCENES, "source": TEXT, "outputs": many(TEXT)}))
TEST_SETS = Form(_BY_NAME.read, _BY_NAME.schema | {"maxProperties": MAX_TEST_SETS})


def resolve_test_sets(given: Json, outputs: Collection[str], store: Store) -> dict[str, TestSet]:
    """The test sets that `TEST_SETS` read. `outputs` has the names of the study's outputs."""
    if len(given) > MAX_TEST_SETS:
        refuse("test_sets", f"has {len(given):,}, and the limit is {MAX_TEST_SETS}. Remove some.")
    return {name: _test_set(name, each, outputs, store) for name, each in given.items()}


def _test_set(name: str, given: Json, outputs: Collection[str], store: Store) -> TestSet:
    path, source = f"test_sets.{name}", given.get("source", "")
    if not NAME.fullmatch(name):
        refuse(path, "a name starts with a letter, and has up to 40 letters, digits and _.")
    scored = tuple(pick(word, outputs, f"{path}.outputs") for word in given.get("outputs", ()))
    changes = {key: value for key, value in given.items() if key in SCENE_KEYS}
    if not (source or changes):
        refuse(path, f"says nothing of its scenes. Give one of {', '.join(SCENE_KEYS)}, source.")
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
