"""A study's own `questions`, each with the tests that answer it."""

import math
import shlex

from sqoop.errors import SqoopError
from sqoop.study.fields import Field, as_list, is_null, mapping, read_label, refuse
from sqoop.study.grid import Question, Study, Test
from sqoop.study.measures import read_measure
from sqoop.study.selectors import select

QUESTION_KEYS, TEST_KEYS = ("ask", "tests"), ("cell", "minus", "metric", "above", "below")
BOUND = Field(0.0, -math.inf)


def read_questions(raw: object, study: Study) -> tuple[Question, ...]:
    questions = []
    for name, given in mapping(raw, "questions").items():
        if not is_null(given):
            path = f"questions.{name}"
            section = mapping(given, path, QUESTION_KEYS)
            if not section.get("tests"):
                refuse(f"{path}.tests", "is missing. Give at least one.")
            listed = enumerate(as_list(section["tests"]))
            tests = tuple(_read_test(test, study, f"{path}.tests[{i}]") for i, test in listed)
            questions.append(Question(read_label(section.get("ask", name), f"{path}.ask"), tests))
    return tuple(questions)


def _read_test(raw: object, study: Study, path: str) -> Test:
    test = mapping(raw, path, TEST_KEYS)
    above, below = (
        BOUND.read(test[key], f"{path}.{key}") if key in test else None
        for key in ("above", "below")
    )
    if "cell" not in test or (above is None and below is None):
        refuse(path, "needs a `cell`, and a bound: `above`, `below` or both.")
    if above is not None and below is not None and above >= below:
        refuse(path, f"nothing is both above {above:g} and below {below:g}.")
    cells = tuple(_find(test[k], study, f"{path}.{k}") for k in ("cell", "minus") if k in test)
    metric = read_measure(test.get("metric", "test_error_pct"), study.test_sets, f"{path}.metric")
    return Test(cells, metric, above, below)


def _find(raw: object, study: Study, path: str) -> tuple[str, int]:
    """A cell is named as for `sqoop rerun`."""
    try:
        name, *words = shlex.split(Field("").read(raw, path))
        output, row = select(study, name, words)
    except ValueError:
        refuse(path, "expected an output and selectors, as in: figure3 model=mac rhs=1")
    except SqoopError as error:
        refuse(path, str(error))
    return output.name, output.rows.index(row)
