"""Which pairs a split trains on, and the questions and answers of each part."""

import numpy as np

from sqoop.data.dataset import ALPHABET
from sqoop.storage import Array
from sqoop.study.settings import RELATIONS, DataSettings

# The training pairs (XY) of the authors' own rhs 1 split.
RELEASED_PAIRS = (
    "0C 13 2J 3K 4S 51 6K 7P 8L 9G AP B0 CS DW ER FK GP HW "
    "IH J3 KY L9 MI N6 OY P4 Q4 R2 ST TU U0 VN W1 X5 Y4 ZM"
)


def split_pairs(settings: DataSettings, rng: np.random.RandomState) -> tuple[Array, Array]:
    """The [n, 2] training pairs and test pairs. When every pair trains, every pair is tested."""
    count = settings.symbols
    seen = np.zeros((count, count), bool)
    if (settings.pairs, settings.rhs, count) == ("released", 1, len(ALPHABET)):
        for pair in RELEASED_PAIRS.split():
            seen[ALPHABET.index(pair[0]), ALPHABET.index(pair[1])] = True
    else:
        for x in range(count):
            seen[x, rng.permutation(np.delete(np.arange(count), x))[: settings.rhs]] = True
    unseen = ~seen & ~np.eye(count, dtype=bool)
    return np.argwhere(seen), np.argwhere(unseen if unseen.any() else seen)


def ask(settings: DataSettings, rng: np.random.RandomState) -> dict[str, Array]:
    """For each part, [n, 4] rows of X, relation, Y and answer, in random order."""
    seen, unseen = split_pairs(settings, rng)
    repeats = 2 * (settings.train_examples // (2 * len(RELATIONS) * len(seen)))
    parts = {
        "train": _every_relation(seen).repeat(repeats, 0),
        "val_seen": _cycle(_every_relation(seen), settings.val_examples, rng),
    }
    if settings.held_out == "all":
        parts["test"] = _every_relation(unseen).repeat(settings.test_per_question, 0)
        parts["val"] = _cycle(_every_relation(unseen), settings.val_examples, rng)
    else:
        test, val = (
            _any_relation(half.repeat(settings.test_per_question, 0), rng)
            for half in np.array_split(rng.permutation(unseen), 2)
        )
        parts |= {"test": test, "val": np.resize(val, (settings.val_examples, 3))}
    return {name: _with_answers(rows, rng) for name, rows in parts.items()}


def _every_relation(pairs: Array) -> Array:
    relations = np.tile(np.arange(len(RELATIONS)), len(pairs))
    return np.insert(pairs.repeat(len(RELATIONS), 0), 1, relations, axis=1).astype(np.uint8)


def _any_relation(pairs: Array, rng: np.random.RandomState) -> Array:
    relations = rng.randint(len(RELATIONS), size=len(pairs), dtype=np.uint8)
    return np.insert(pairs, 1, relations, axis=1).astype(np.uint8)


def _cycle(questions: Array, count: int, rng: np.random.RandomState) -> Array:
    """`count` of the questions, as evenly as possible, with the copies of each side by side."""
    picks = np.sort(np.arange(count) % len(questions))
    return rng.permutation(questions)[picks]


def _with_answers(questions: Array, rng: np.random.RandomState) -> Array:
    answers = (np.arange(len(questions)) % 2).astype(np.uint8)
    return np.column_stack([questions, answers])[rng.permutation(len(questions))]
