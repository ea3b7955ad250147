"""Scenes as a reader sees them."""

import numpy as np

from sqoop.analysis.integrity import DatasetRecord
from sqoop.data.dataset import Dataset, Scenes, paste
from sqoop.storage import Array
from sqoop.study.settings import RELATIONS

HasGlyphs = Dataset | DatasetRecord


def pictures(scenes: Scenes, dataset: HasGlyphs) -> Array:
    """[n, size, size, 3], brightened: the models' dim green on black is lost in print."""
    atlas, size = dataset.atlas, dataset.image_size
    bright = (255 * (atlas / max(1, atlas.max())) ** 0.5).astype(np.uint8)
    greens = paste(scenes.symbols, scenes.centres, bright, size)
    return np.pad(greens[..., None], [(0, 0), (0, 0), (0, 0), (1, 1)])


def question(scenes: Scenes, index: int, dataset: HasGlyphs) -> str:
    """A scene's question in words, with its true answer."""
    x, y = (dataset.alphabet[symbol] for symbol in scenes.symbols[index, :2])
    relation = RELATIONS[scenes.relations[index]].replace("_", " ")
    return f"{x} {relation} {y}? {'Yes' if scenes.answers[index] else 'No'}"
