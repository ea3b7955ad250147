"""Write a dataset file from the user's own scenes and questions."""

import os
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from sqoop.data.dataset import Dataset, Scenes
from sqoop.data.glyphs import shipped_atlas
from sqoop.errors import SqoopError
from sqoop.study.fields import Field, fields_of, pick, refuse
from sqoop.study.settings import ALPHABET, MAX_EXAMPLES, RELATIONS, TILE, DataSettings
from sqoop.study.split_rules import rhs_of

Object = tuple[str, int, int]  # a symbol, and the x and y of its centre
Example = tuple[Sequence[Object], Sequence[str]]  # a scene, and a question as X, relation and Y
_FORM = 'Write an example as ([("A", 10, 20), ("B", 40, 30)], ("A", "left_of", "B")).'
_FIELDS = fields_of(DataSettings)


def write_dataset(
    path: str | os.PathLike[str],
    *,
    train: Iterable[Example] | None = None,
    val: Iterable[Example] | None = None,
    val_seen: Iterable[Example] | None = None,
    test: Iterable[Example] | None = None,
    symbols: int = 36,
    image_size: int = 64,
) -> None:
    """Write the given parts to a new dataset file. Each answer is worked out from its scene.

    To train on the file, give `train`, and a `val` and a `test` that ask none of its questions.
    A further test set needs only `test`.
    """
    if Path(path).exists():
        raise SqoopError(f"{path} already exists. Name another path, or remove it first.")
    alphabet = ALPHABET[: _FIELDS["symbols"].read(symbols, "symbols")]
    size = _FIELDS["image_size"].read(image_size, "image_size")
    given = {"train": train, "val": val, "val_seen": val_seen, "test": test}
    parts = {n: _part(n, each, alphabet, size) for n, each in given.items() if each is not None}
    if not parts:
        raise SqoopError(f"There is nothing to write. Give some of {', '.join(given)}.")
    counts = {name: scenes.symbols.shape[1] for name, scenes in parts.items()}
    first, objects = next(iter(counts.items()))
    for name in (name for name, count in counts.items() if count != objects):
        refuse(
            name,
            f"its scenes have {counts[name]} objects, and those of {first} have {objects}. Write "
            "it to a file of its own, and name that as a further test set.",
        )
    settings = DataSettings(rhs=0, symbols=len(alphabet), objects=objects, image_size=size)
    dataset = Dataset(settings, alphabet, shipped_atlas()[: len(alphabet)], parts)
    if "train" in parts:
        settings = replace(settings, rhs=rhs_of(dataset.training_pairs()))
    settings = replace(settings, source_digest=dataset.checksum)
    replace(dataset, settings=settings).save(Path(path))


def _part(name: str, examples: Iterable[Example], alphabet: str, size: int) -> Scenes:
    objects: list[list[tuple[int, int, int]]] = []
    relations = []
    for index, example in enumerate(examples):
        where = f"{name}[{index}]"
        if index >= MAX_EXAMPLES:
            refuse(name, f"has over {MAX_EXAMPLES:,} examples. Give fewer.")
        scene, relation = _read_example(example, alphabet, size, where)
        if objects and len(scene) != len(objects[0]):
            refuse(where, f"has {len(scene)} objects. Give it {len(objects[0])}, like the first.")
        objects.append(scene)
        relations.append(relation)
    if not objects:
        refuse(name, "has no example. Give some, or leave it out.")
    table, asked = np.array(objects, np.uint8), np.array(relations, np.uint8)
    scenes = Scenes(table[..., 0], table[..., 1:], asked, np.zeros_like(asked))
    return replace(scenes, answers=scenes.truth().astype(np.uint8))


def _read_example(
    example: Any, alphabet: str, size: int, where: str
) -> tuple[list[tuple[int, int, int]], int]:
    """The objects as (symbol's index, x, y), with X and Y first, and the relation's index."""
    try:
        scene, question = example
        x_word, relation, y_word = question
        listed = [(symbol, x, y) for symbol, x, y in scene]
    except (TypeError, ValueError):
        refuse(where, f"{reprlib.repr(example)} is no scene with a question. {_FORM}")
    _FIELDS["objects"].read(len(listed), f"{where}, its number of objects")
    place = Field(0, TILE // 2, size - TILE // 2)  # so that the glyph's tile is inside the picture
    objects = [
        (
            _index(symbol, alphabet, where),
            place.read(x, f"{where}, x"),
            place.read(y, f"{where}, y"),
        )
        for symbol, x, y in listed
    ]
    for (_, *a), (_, *b) in combinations(objects, 2):
        if max(abs(a[0] - b[0]), abs(a[1] - b[1])) < TILE:
            refuse(
                where, f"the glyphs at {a} and {b} overlap. Set them {TILE} px apart on one axis."
            )
    asked = _index(x_word, alphabet, where), _index(y_word, alphabet, where)
    if asked[0] == asked[1]:
        refuse(where, f"compares {x_word} with itself. Name two different symbols.")
    number = RELATIONS.index(pick(relation, RELATIONS, where))

    def along(each: tuple[int, int, int]) -> int:
        return each[1 + number // 2] * (-1 if number % 2 else 1)

    # Of several copies, the outermost two decide the answer, and so stand for X and Y.
    front = []
    for symbol, outermost in zip(asked, (min, max), strict=True):
        if not (copies := [each for each in objects if each[0] == symbol]):
            refuse(where, f"asks about {alphabet[symbol]}, which is not in its scene. Add it.")
        front.append(outermost(copies, key=along))
    return [*front, *(each for each in objects if each not in front)], number


def _index(symbol: object, alphabet: str, where: str) -> int:
    text = str(symbol).upper()
    if len(text) != 1 or text not in alphabet:
        refuse(where, f"{reprlib.repr(symbol)} is none of the {len(alphabet)} symbols, {alphabet}.")
    return alphabet.index(text)
