"""Tell seen questions from held-out ones, in scenes that come from disk.

A question is seen if `train` asks the same relation of the same X and Y. So a dataset may hold out
whole pairs, or only some relations of a pair.
"""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from sqoop.data.dataset import Dataset, random_stream
from sqoop.data.questions import split_questions
from sqoop.errors import SqoopError
from sqoop.storage import Array
from sqoop.study.settings import RELATIONS, DataSettings

Asked = Mapping[str, Array]  # for each part, [n, 4] rows of X, relation, Y and answer


def asked_by(dataset: Dataset) -> Asked:
    return {name: scenes.questions() for name, scenes in dataset.parts.items()}


@lru_cache(maxsize=16)
def asked_in(source: str, digest: str) -> tuple[str, Asked]:
    """The alphabet and the questions of a dataset on disk. `digest` keeps the cache up to date."""
    if not (path := Path(source)).is_dir():
        dataset = Dataset.load(path)
        return dataset.alphabet, asked_by(dataset)
    from sqoop.data import released_files as files  # brings in h5py

    vocabulary, asked = files.read_vocabulary(path), {}
    for name in files.part_names(path):
        read = files.read_questions(path, name, vocabulary)
        asked[name] = np.stack(
            [read.pairs[:, 0], read.relations, read.pairs[:, 1], read.answers], 1
        )
    return vocabulary.alphabet, asked


def seen_questions(train: Array, symbols: int) -> Array:
    """An [X, relation, Y] mask of the questions in `train`, whose rows start with those three."""
    seen = np.zeros((symbols, len(RELATIONS), symbols), bool)
    seen[*train.T[:3]] = True
    return seen


@lru_cache(maxsize=256)
def seen_in_training(data: DataSettings) -> Array:
    """The mask of `seen_questions` for the dataset that a study's settings describe."""
    if data.source:
        alphabet, asked = asked_in(data.source, data.source_digest)
        return seen_questions(asked["train"], len(alphabet))
    train, _ = split_questions(data, random_stream(data.seed, data.rhs, 0))
    return seen_questions(train, data.symbols)


def may_be_tested(seen: Array) -> Array:
    """The mask of held-out questions. When all of them train, as at rhs 35, all are tested."""
    trains_all = seen.sum() == len(seen) * len(RELATIONS) * (len(seen) - 1)
    return seen if trains_all else ~seen


def require_held_out(alphabet: str, asked: Asked, where: object) -> None:
    """Refuse parts whose errors would be reported under the wrong name."""
    if "train" not in asked:
        return
    seen = seen_questions(asked["train"], len(alphabet))
    leak = (
        "ask a question that is also in train",
        "They are not held out. Split the examples by pair, and put those about training pairs "
        "in val_seen. `sqoop evaluate` scores a mixed part's seen and held-out pairs apart.",
    )
    stranger = "ask about a pair that is not in train", "Move them to val, or remove them."
    rules = {
        "test": (may_be_tested(seen), *leak),
        "val": (may_be_tested(seen), *leak),
        "val_seen": (np.broadcast_to(seen.any(1, keepdims=True), seen.shape), *stranger),
    }
    for part, (allowed, fault, fix) in rules.items():
        if part in asked and len(wrong := asked[part][~allowed[*asked[part].T[:3]]]):
            x, relation, y, _ = wrong[0]
            raise SqoopError(
                f"{where}: {len(wrong):,} of the {len(asked[part]):,} examples of {part} {fault}, "
                f"such as {alphabet[x]} {RELATIONS[relation]} {alphabet[y]}. {fix}"
            )


@lru_cache(maxsize=256)
def require_source_held_out(data: DataSettings) -> None:
    """The same for a study's `data.source`. A generated dataset is sound by construction."""
    if data.source:
        require_held_out(*asked_in(data.source, data.source_digest), data.source)
