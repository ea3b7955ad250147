"""The keys at the top of a study file. Both its checks and its JSON schema follow from them.

The keys within a section are declared in the file that resolves that section.
"""

import json

from sqoop.config.cell_factory import CELL_KEYS
from sqoop.config.forms import Forms, many, named, section
from sqoop.config.further_tests import TEST_SETS
from sqoop.config.outputs import OUTPUT, SEEDS
from sqoop.config.own_questions import QUESTION
from sqoop.config.protocol import MINIATURE, NONE, PROTOCOLS
from sqoop.config.study_files import PARENTS
from sqoop.study.fields import LABEL, TEXT, Field, fields_of
from sqoop.study.grid import Margins
from sqoop.study.settings import Execution

FILE_KEYS: Forms = {
    "title": LABEL,
    "protocol": Field("paper", choices=(*PROTOCOLS, MINIATURE, NONE)),
    "seeds": SEEDS,
    **CELL_KEYS,
    "test_sets": TEST_SETS,
    "predictions": named(TEXT),
    "outputs": named(OUTPUT),
    "questions": named(QUESTION),
    "margins": section(fields_of(Margins)),
    "execution": section(fields_of(Execution)),
    **dict.fromkeys(PARENTS, many(TEXT)),
}
STUDY_FILE = section(FILE_KEYS)


def schema_text() -> str:
    """The content of `studies/schema.json`, with which an editor completes and checks a study."""
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A sqoop study"}
    return json.dumps(head | STUDY_FILE.schema) + "\n"
