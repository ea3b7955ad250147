"""Which pairs a split trains on, and the questions and answers of each part."""

from collections.abc import Iterable

import numpy as np

from sqoop.storage import Array
from sqoop.study.settings import ALPHABET, RELATIONS, DataSettings
from sqoop.study.split_rules import Split

# The training pairs (XY) of the authors' own rhs 1 split.
RELEASED_PAIRS = (
    "0C 13 2J 3K 4S 51 6K 7P 8L 9G AP B0 CS DW ER FK GP HW "
    "IH J3 KY L9 MI N6 OY P4 Q4 R2 ST TU U0 VN W1 X5 Y4 ZM"
)


def split_questions(settings: DataSettings, rng: np.random.RandomState) -> tuple[Array, Array]:
    """The questions that train and those that test, each as [n, 3] rows of X, relation and Y.

    When every question trains, every question is tested.
    """
    split = Split.from_text(settings.split_rules) if settings.split_rules else Split()
    count = settings.symbols
    # Masks of [X, Y, relation]: what trains, and what the rules hold out by symbol or relation.
    trains, named = np.zeros((2, count, count, len(RELATIONS)), bool)
    for pair in split.named_pairs.union(split.pairs or _drawn_pairs(settings, split, rng)):
        trains[_indices(pair)] = True
    for relation, pairs in split.relations.items():
        for pair in pairs:
            named[(*_indices(pair), RELATIONS.index(relation))] = True
    named[list(_indices(split.never_x))] = named[:, list(_indices(split.never_y))] = True
    trains &= ~named
    tests = (named if split.test == "named" else ~trains) & ~np.eye(count, dtype=bool)[..., None]
    return _rows(trains), _rows(tests if tests.any() else trains)


def _drawn_pairs(settings: DataSettings, split: Split, rng: np.random.RandomState) -> list[str]:
    """Pairs that give each symbol `rhs` partners, drawn from the symbols that may be Y."""
    alphabet = ALPHABET[: settings.symbols]
    is_released = (settings.pairs, settings.rhs, alphabet) == ("released", 1, ALPHABET)
    if is_released and not split.never_y:
        return RELEASED_PAIRS.split()
    pairs = []
    for x in alphabet:
        partners = [y for y in alphabet if y != x and y not in split.never_y]
        pairs += [x + y for y in rng.permutation(partners)[: settings.rhs]]
    return pairs


def _indices(symbols: Iterable[str]) -> tuple[int, ...]:
    return tuple(map(ALPHABET.index, symbols))


def _rows(mask: Array) -> Array:
    return np.argwhere(mask)[:, [0, 2, 1]].astype(np.uint8)


def ask(settings: DataSettings, rng: np.random.RandomState) -> dict[str, Array]:
    """For each part, [n, 4] rows of X, relation, Y and answer, in random order."""
    seen, unseen = split_questions(settings, rng)
    repeats = 2 * max(1, settings.train_examples // (2 * len(seen)))
    parts = {
        "train": seen.repeat(repeats, 0),
        "val_seen": _cycle(seen, settings.val_examples, rng),
    }
    if settings.held_out == "all":
        parts["test"] = unseen.repeat(settings.test_per_question, 0)
        parts["val"] = _cycle(unseen, settings.val_examples, rng)
    else:
        pairs = unseen[:: len(RELATIONS), [0, 2]]
        test, val = (
            _any_relation(half.repeat(settings.test_per_question, 0), rng)
            for half in np.array_split(rng.permutation(pairs), 2)
        )
        parts |= {"test": test, "val": np.resize(val, (settings.val_examples, 3))}
    return {name: _with_answers(rows, rng) for name, rows in parts.items()}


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
