"""Settings in, dataset out."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sqoop.data import glyphs
from sqoop.data.dataset import PARTS, Dataset, Scenes, random_stream
from sqoop.data.placement import check_room, orient, place
from sqoop.data.questions import ask, split_questions
from sqoop.storage import Array
from sqoop.study.settings import ALPHABET, DataSettings


def generate(
    settings: DataSettings, font: Path | None = None, atlas: Array | None = None
) -> Dataset:
    """The glyphs are those of `atlas`, or of `font`, or else the shipped ones."""
    settings.check()
    check_room(settings)
    own_glyphs = atlas is not None or font is not None
    if atlas is None:
        atlas = glyphs.render_atlas(font) if font else glyphs.shipped_atlas()
    questions = _questions(settings)
    parts = {name: _part(name, questions[name], settings) for name in PARTS}
    dataset = Dataset(settings, ALPHABET[: settings.symbols], atlas[: settings.symbols], parts)
    if own_glyphs:  # the settings no longer say what is in it
        return replace(dataset, settings=replace(settings, source_digest=dataset.checksum))
    return dataset


def generate_part(settings: DataSettings, name: str) -> Scenes:
    """One part of `generate(settings)`, without the time that the others take."""
    return _part(name, _questions(settings)[name], settings)


def training_pairs(settings: DataSettings) -> list[str]:
    """As `generate(settings).training_pairs()`, without making the dataset."""
    seen, _ = split_questions(settings, random_stream(settings.seed, settings.rhs, 0))
    return list(dict.fromkeys(ALPHABET[x] + ALPHABET[y] for x, _, y in seen))


def _questions(settings: DataSettings) -> dict[str, Array]:
    return ask(settings, random_stream(settings.seed, settings.rhs, 0))


def _part(name: str, questions: Array, settings: DataSettings) -> Scenes:
    rng = random_stream(settings.seed, settings.rhs, 1 + PARTS.index(name))
    return illustrate(questions, settings, rng)


def illustrate(questions: Array, settings: DataSettings, rng: np.random.RandomState) -> Scenes:
    """A scene for each row of X, relation, Y and answer."""
    x, relations, y, answers = (column.copy() for column in questions.T)
    shape = (len(questions), settings.objects)
    scenes = Scenes(np.empty(shape, np.uint8), np.empty((*shape, 2), np.uint8), relations, answers)
    for answer in (True, False):
        rows = np.flatnonzero(answers == answer)
        while len(rows):  # only `appendix` can draw a copy of X or Y that spoils a "no"
            positions = place(settings, len(rows), answer, rng)
            scenes.centres[rows] = orient(positions, relations[rows], settings)
            scenes.symbols[rows] = _cast(x[rows], y[rows], answer, settings, rng)
            rows = rows[scenes[rows].truth() != answer]
    return scenes


def _cast(
    x: Array, y: Array, answer: bool, settings: DataSettings, rng: np.random.RandomState
) -> Array:
    """[n, objects] symbols: X, Y, then the distractors."""
    columns = [x, y]
    mode = "distinct" if settings.placement == "neighbours" else settings.distractors
    for index in range(2, settings.objects):
        if mode == "distinct" or (mode == "released" and not answer):
            barred = [np.minimum(x, y), np.maximum(x, y)]
        elif mode == "appendix" and not answer and index < 4:
            barred = [x if index == 2 else y]
        else:
            barred = []
        drawn = rng.randint(settings.symbols - len(barred), size=len(x), dtype=np.uint8)
        for symbol in barred:  # in rising order, so each shift steps over one barred symbol
            drawn += drawn >= symbol
        columns.append(drawn)
    return np.stack(columns, 1)
