"""Scenes that no part of a dataset holds: a further test set's, or one for a chosen question."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sqoop.data.dataset import PARTS, Dataset, Scenes, random_stream
from sqoop.data.dataset_sources import open_unchanged
from sqoop.data.generator import illustrate
from sqoop.data.placement import check_room
from sqoop.errors import SqoopError
from sqoop.store.folders import Store
from sqoop.study.extras import TestSet
from sqoop.study.settings import RELATIONS

_STREAM = 1 + len(PARTS)  # the random streams below this one belong to the dataset's own parts


def further_test(test_set: TestSet, own: Dataset) -> tuple[Dataset, Scenes]:
    """The dataset whose glyphs draw a test set, and its scenes, for a run trained on `own`."""
    if test_set.source:
        other = open_unchanged(Path(test_set.source), test_set.source_digest, Store())
        require_alike(other, own.alphabet, own.settings.image_size, test_set.source)
        return other, tested_part(other)
    settings = test_set.scenes_for(own.settings)
    check_room(settings)
    rng = random_stream(settings.seed, settings.rhs, _STREAM)
    return own, illustrate(own.part("test").questions(), settings, rng)


def tested_part(dataset: Dataset) -> Scenes:
    return dataset.part("val" if "test" not in dataset.parts and "val" in dataset.parts else "test")


def require_alike(other: Dataset, alphabet: str, image_size: int, where: str) -> None:
    if (other.alphabet, other.settings.image_size) != (alphabet, image_size):
        raise SqoopError(
            f"{where} has {other.settings.image_size} px pictures of {other.alphabet}, but the "
            f"runs train on {image_size} px pictures of {alphabet}. Name a dataset that matches."
        )


def scene_for(question: str, dataset: Dataset) -> Scenes:
    """One scene for a question such as "A left_of B no": the dataset's first, or else a new one."""
    x, relation, y, *answer = question.split()
    for symbol in (symbol for symbol in (x, y) if symbol not in dataset.alphabet):
        raise SqoopError(f"{symbol!r} is none of the dataset's symbols, {dataset.alphabet}.")
    wanted = [dataset.alphabet.index(x), RELATIONS.index(relation), dataset.alphabet.index(y)]
    wanted += [word == "yes" for word in answer]
    for scenes in (dataset.parts[name] for name in reversed(PARTS) if name in dataset.parts):
        found = np.flatnonzero((scenes.questions()[:, : len(wanted)] == wanted).all(1))
        if len(found):
            return scenes[found[:1]]
    check_room(dataset.settings)
    row = np.array([[*wanted, True][:4]], np.uint8)
    return illustrate(row, dataset.settings, random_stream(*row[0].tolist(), _STREAM))


def seen_and_held_out(dataset: Dataset) -> list[Scenes]:
    """A seen example, then a held-out one with each answer, all chosen without regard to a model.

    They share the first `val_seen` scene without a repeated X or Y in which distractors, put in
    Y's place, make test questions with both answers. If there is none, each has its own scene.
    """
    seen, test = dataset.part("val_seen"), dataset.part("test")
    tested = set(map(tuple, test.questions()[:, :3].tolist()))
    for index in np.flatnonzero(~seen.repeats()):
        scene = seen[index : index + 1]
        twins = (_with_y(scene, other) for other in range(2, scene.symbols.shape[1]))
        held_out = [
            t for t in twins if not t.repeats()[0] and tuple(t.questions()[0, :3]) in tested
        ]
        if len(by_answer := {int(twin.answers[0]): twin for twin in held_out}) == 2:
            return [scene, by_answer[1], by_answer[0]]
    firsts = (np.flatnonzero(test.answers == answer)[:1] for answer in (1, 0))
    return [seen[:1], *(test[first] for first in firsts if len(first))]


def _with_y(scene: Scenes, other: int) -> Scenes:
    """The same picture, with the question asked about object `other` in place of Y."""
    order = np.arange(scene.symbols.shape[1])
    order[[1, other]] = other, 1
    asked = replace(scene, symbols=scene.symbols[:, order], centres=scene.centres[:, order])
    return replace(asked, answers=asked.truth().astype(np.uint8))
