"""Read a folder in the released format. It is accepted only if it redraws pixel for pixel."""

from pathlib import Path

import numpy as np

from sqoop.data import released_files as files
from sqoop.data.dataset import Dataset, Scenes, paste, tile_index
from sqoop.data.recovery import recover_scenes
from sqoop.data.released_files import Pictures, Questions, reject
from sqoop.storage import Array
from sqoop.store.data_digest import folder_digest
from sqoop.study.settings import TILE, DataSettings


def import_released(folder: Path) -> Dataset:
    names = files.part_names(folder)
    vocabulary = files.read_vocabulary(folder)
    alphabet = vocabulary.alphabet
    asked = {name: files.read_questions(folder, name, vocabulary) for name in names}
    shown = {name: Pictures(folder, name) for name in names}
    size = shown[names[0]].size
    for name, pictures in shown.items():
        used = np.unique(asked[name].pictures)
        if not np.array_equal(used, np.arange(pictures.count)):
            reject(
                pictures.path,
                f"it holds {pictures.count:,} pictures, but {asked[name].path.name} asks about "
                f"{len(used):,}, numbered {used[0]:,} to {used[-1]:,}",
            )
        if pictures.size != size:
            reject(pictures.path, f"its pictures are {pictures.size} px, and the others {size}")

    listed = {name: folder / f"{name}_scenes.json" for name in names}
    if all(path.exists() for path in listed.values()):
        layouts = [files.read_scenes(listed[name], alphabet, shown[name]) for name in names]
    else:
        layouts = recover_scenes([(shown[name], asked[name]) for name in names], len(alphabet))
        listed = {name: pictures.path for name, pictures in shown.items()}

    atlas = np.zeros((len(alphabet), TILE, TILE), np.uint8)
    parts = {}
    for name, (symbols, centres) in zip(names, layouts, strict=True):
        if centres.min() < TILE // 2 or centres.max() > size - TILE // 2:
            reject(listed[name], "it puts a glyph over the edge of its picture")
        if symbols.shape[1] != layouts[0][0].shape[1]:
            reject(listed[name], "its scenes hold another number of objects than the others")
        _redraw(shown[name], symbols, centres, atlas, listed[name])
        parts[name] = _pose(asked[name], symbols, centres)
    settings = DataSettings(
        rhs=asked["train"].rhs if "train" in asked else 0,
        symbols=len(alphabet),
        objects=layouts[0][0].shape[1],
        image_size=size,
        source_digest=folder_digest(folder),
    )
    return Dataset(settings, alphabet, atlas, parts)


def _redraw(pictures: Pictures, symbols: Array, centres: Array, atlas: Array, source: Path) -> None:
    """Cut the glyphs that `atlas` still lacks out of the pictures, and check every pixel."""
    for rows, greens in pictures.chunks():
        for index in range(symbols.shape[1]):
            tiles = greens[tile_index(centres[rows, index])]
            present, first = np.unique(symbols[rows, index], return_index=True)
            new = ~atlas[present].any((1, 2))
            atlas[present[new]] = tiles[first[new]]
        drawn = paste(symbols[rows], centres[rows], atlas, pictures.size)
        wrong = np.flatnonzero((drawn != greens).any((1, 2)))
        if len(wrong):
            number = rows.start + wrong[0]
            reject(
                source, f"scene {number} does not redraw picture {number} of {pictures.path.name}"
            )


def _pose(questions: Questions, symbols: Array, centres: Array) -> Scenes:
    """Join questions and scenes, with X and Y moved to the front, and check every answer."""
    symbols, centres = (array[questions.pictures].astype(np.uint8) for array in (symbols, centres))
    scenes = Scenes(symbols, centres, questions.relations, questions.answers)
    is_x, is_y = symbols == questions.pairs[:, :1], symbols == questions.pairs[:, 1:]
    _require(questions, is_x.any(1) & is_y.any(1), "names a symbol that is not in its picture")
    _require(questions, ~(is_x & is_y).any(1), "compares a symbol with itself")

    # Of several copies take the outermost, unless the scene already starts with a pair that fits.
    along, rows = scenes.along(), np.arange(len(scenes))
    in_place = is_x[:, 0] & is_y[:, 1] & ((along[:, 0] < along[:, 1]) == scenes.answers)
    rank = np.full(symbols.shape, 2)
    rank[rows, np.where(in_place, 0, np.where(is_x, along, 999).argmin(1))] = 0
    rank[rows, np.where(in_place, 1, np.where(is_y, along, -999).argmax(1))] = 1
    order = rows[:, None], rank.argsort(1, kind="stable")
    scenes = Scenes(symbols[order], centres[order], scenes.relations, scenes.answers)
    _require(questions, scenes.truth() == scenes.answers, "has an answer that its picture denies")
    return scenes


def _require(questions: Questions, holds: Array, cause: str) -> None:
    if not holds.all():
        reject(questions.path, f"question {holds.argmin()} {cause}")
