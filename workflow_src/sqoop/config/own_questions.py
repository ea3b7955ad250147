"""A study's own `questions`, each with the tests that answer it."""

import math
import shlex

from sqoop.config.forms import many, section, without_default
from sqoop.config.outputs import MEASURE
from sqoop.errors import SqoopError
from sqoop.storage import Json
from sqoop.study.fields import LABEL, TEXT, Field, read_label, refuse
from sqoop.study.grid import Question, Study, Test
from sqoop.study.measures import ERROR, read_measure
from sqoop.study.selectors import select

_BOUND = without_default(Field(0.0, -math.inf))
_TEST = section({"cell": TEXT, "minus": TEXT, "metric": MEASURE, "above": _BOUND, "below": _BOUND})
QUESTION = section({"ask": LABEL, "tests": many(_TEST, numbered=True)})


def resolve_question(name: str, given: Json, study: Study) -> Question:
    """The question that `QUESTION` read, with its cells found among the study's."""
    path = f"questions.{name}"
    if not given.get("tests"):
        refuse(f"{path}.tests", "is missing. Give at least one.")
    tests = (_test(test, study, f"{path}.tests[{i}]") for i, test in enumerate(given["tests"]))
    return Question(read_label(given.get("ask", name), f"{path}.ask"), tuple(tests))


def _test(test: Json, study: Study, path: str) -> Test:
    above, below = test.get("above"), test.get("below")
    if "cell" not in test or (above is None and below is None):
        refuse(path, "needs a `cell`, and a bound: `above`, `below` or both.")
    if above is not None and below is not None and above >= below:
        refuse(path, f"nothing is both above {above:g} and below {below:g}.")
    cells = tuple(_find(test[k], study, f"{path}.{k}") for k in ("cell", "minus") if k in test)
    metric = read_measure(test.get("metric", ERROR), study.test_sets, f"{path}.metric")
    return Test(cells, metric, above, below)


def _find(text: str, study: Study, path: str) -> tuple[str, int]:
    """The output and the index of the row that `text` names, as it would for `sqoop rerun`."""
    try:
        name, *words = shlex.split(text)
        output, row = select(study, name, words)
    except ValueError:
        refuse(path, "expected an output and selectors, as in: figure3 model=mac rhs=1")
    except SqoopError as error:
        refuse(path, str(error))
    return output.name, output.rows.index(row)
