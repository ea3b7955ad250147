"""What a study asks of stored weights beyond the usual measures: further test sets, and views.

Both are kept in a run's record, each under a key that says what was asked. Asking for another adds
to the record, and trains nothing.
"""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.storage import Json, cached_until_changed, digest, read_json
from sqoop.study.fields import TEXT, pick, refuse, with_tuples
from sqoop.study.settings import ALPHABET, RELATIONS, DataSettings

ENTRIES = ("test_sets", "views")  # of a record
SCENE_KEYS = ("objects", "distractors", "placement", "min_gap", "collision")
MAX_DRAWN_QUESTIONS = 60  # in one `inside` figure, over all its runs
USUAL_VIEW = "usual"  # the key of the view of a seen question and two held-out ones


@dataclass(frozen=True)
class TestSet:
    """A run's own test questions in other scenes, or else the `test` part of a dataset on disk."""

    changes: Json  # of the settings in SCENE_KEYS
    source: str = ""
    source_digest: str = ""
    outputs: tuple[str, ...] = ()  # those whose runs are scored on it; if empty, all

    @property
    def key(self) -> str:
        return digest([self.changes, self.source_digest])[:10]

    def scenes_for(self, data: DataSettings) -> DataSettings:
        """The settings of its scenes, for a run that was trained on `data`."""
        return replace(data, **self.changes)


@dataclass(frozen=True)
class Extras:
    """What is asked of the runs of one cell."""

    test_sets: tuple[TestSet, ...] = ()
    views: tuple[str, ...] = ()  # USUAL_VIEW, or questions such as "A left_of B"

    def __bool__(self) -> bool:
        return bool(self.test_sets or self.views)

    def not_in(self, record: Path) -> "Extras":
        """The test sets and views that the record's file lacks."""
        stored = _stored_keys(record) if self else frozenset()
        test_sets = tuple(each for each in self.test_sets if ("test_sets", each.key) not in stored)
        return Extras(test_sets, tuple(v for v in self.views if ("views", v) not in stored))

    def to_json(self) -> Json:
        return asdict(self)

    @classmethod
    def from_json(cls, content: Json) -> "Extras":
        test_sets = tuple(TestSet(**with_tuples(each)) for each in content.get("test_sets", ()))
        return cls(test_sets, tuple(content.get("views", ())))


NO_EXTRAS = Extras()


@cached_until_changed
def _stored_keys(record: Path) -> frozenset[tuple[str, str]]:
    """The entry and key of each extra in a record. A damaged one is left to its reader."""
    try:
        content = read_json(record, "run-record")
        return frozenset((entry, key) for entry in ENTRIES for key in content.get(entry, ()))
    except (SqoopError, TypeError):
        return frozenset()


def without_extras(record: Json) -> Json:
    return {key: value for key, value in record.items() if key not in ENTRIES}


def with_extras(record: Json, other: Json) -> Json:
    """The record with those test sets and views of `other` that it lacks."""
    return record | {e: other[e] | record.get(e, {}) for e in ENTRIES if other.get(e)}


def check_figure_size(runs: int, questions: int, path: str) -> None:
    """Refuse an `inside` figure that would take minutes to draw. No questions are the usual 3."""
    if (count := runs * (questions or 3)) > MAX_DRAWN_QUESTIONS:
        refuse(
            path,
            f"{questions or 3:,} question(s) for {runs:,} run(s) make {count:,} to draw, and the "
            f"limit is {MAX_DRAWN_QUESTIONS}. Spread the questions or runs over several figures.",
        )


def read_view_question(raw: object, symbols: int, path: str) -> str:
    """A question in the spelling "A left_of B", followed by yes or no if its answer is chosen."""
    text = TEXT.read(raw, path).strip()
    found = re.fullmatch(r"(?i)(?:is\s+)?(\S)\s+(\S.*?)\s+(\w)\s*\??(?:\s+(yes|no))?", text[:80])
    if not found:
        refuse(path, f"{text[:80]!r} is no question. Write one as in: A left_of B")
    x, y, alphabet = found[1].upper(), found[3].upper(), ALPHABET[:symbols]
    for symbol in (symbol for symbol in (x, y) if symbol not in alphabet):
        refuse(path, f"{symbol!r} is none of the {symbols} symbols, {alphabet}.")
    if x == y:
        refuse(path, f"{text!r} compares {x} with itself. Name two different symbols.")
    return " ".join(filter(None, [x, pick(found[2], RELATIONS, path), y, (found[4] or "").lower()]))
