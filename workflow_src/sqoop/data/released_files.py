"""Readers for each file of the released format. Each names its file when something is wrong."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import h5py
import numpy as np
from PIL import Image

from sqoop.data.dataset import PARTS
from sqoop.data.released import CHUNK, THEIR_RELATIONS
from sqoop.errors import SqoopError
from sqoop.storage import Array
from sqoop.study.settings import ALPHABET, MAX_EXAMPLES, TILE

MAX_IMAGE_SIZE = 256


def reject(path: Path, cause: str) -> NoReturn:
    raise SqoopError(f"{path}: {cause}. Fetch or export the dataset again, all files together.")


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    if not path.is_file():
        reject(path, "the file is missing")
    try:
        yield
    except (OSError, KeyError, ValueError, TypeError, AttributeError, OverflowError) as error:
        reject(path, f"it is cut short or is not a SQOOP {kind} file ({error})")


@dataclass(frozen=True)
class Vocabulary:
    alphabet: str
    symbols: dict[int, int]  # their id -> our index
    relations: dict[int, int]


def read_vocabulary(folder: Path) -> Vocabulary:
    path = folder / "vocab.json"
    with _reading(path, "vocabulary"):
        ids = json.loads(path.read_bytes())["question_token_to_idx"]
        alphabet = "".join(symbol for symbol in ALPHABET if symbol in ids)
        return Vocabulary(
            alphabet,
            {ids[symbol]: index for index, symbol in enumerate(alphabet)},
            {ids[word]: index for index, word in enumerate(THEIR_RELATIONS)},
        )


def part_names(folder: Path) -> list[str]:
    names = [part for part in PARTS if any(folder.glob(f"{part}_[fq]*.h5"))]
    if not names:
        raise SqoopError(
            f"{folder} holds no train_, val_ or test_questions.h5. Name a folder in the released "
            "SQOOP format."
        )
    return names


@dataclass(frozen=True)
class Questions:
    path: Path
    pairs: Array  # [n, 2], X and Y
    relations: Array
    answers: Array
    pictures: Array  # the picture that each question is about

    @property
    def rhs(self) -> int:
        """How many Y an X comes with, on average."""
        pairs = np.unique(self.pairs[:, 0].astype(int) * len(ALPHABET) + self.pairs[:, 1])
        return round(len(pairs) / len(np.unique(self.pairs[:, 0])))


def read_questions(folder: Path, part: str, vocabulary: Vocabulary) -> Questions:
    path = folder / f"{part}_questions.h5"
    with _reading(path, "questions"), h5py.File(path) as file:
        count = len(file["questions"])
        if not 0 < count <= MAX_EXAMPLES:
            reject(path, f"it has {count:,} questions, and 1 to {MAX_EXAMPLES:,} are supported")
        if file["questions"].shape != (count, 3):
            reject(path, "its questions are not three words each")
        for name in ("answers", "image_idxs"):
            if file[name].shape != (count,):
                reject(path, f"it has {count:,} questions but {len(file[name]):,} {name}")
        words, answers, pictures = (
            file[name][:].astype(np.int64) for name in ("questions", "answers", "image_idxs")
        )

    def translate(ids: Array, table: dict[int, int], kind: str) -> Array:
        known, inverse = np.unique(ids, return_inverse=True)
        for word in known:
            if word not in table:
                reject(path, f"word {word} is not a {kind} in vocab.json")
        return np.array([table[word] for word in known], np.uint8)[inverse].reshape(ids.shape)

    if not np.isin(answers, (0, 1)).all():
        reject(path, "it has answers other than 0 and 1")
    pairs = translate(words[:, ::2], vocabulary.symbols, "symbol")
    relations = translate(words[:, 1], vocabulary.relations, "relation")
    return Questions(path, pairs, relations, answers.astype(np.uint8), pictures)


class Pictures:
    def __init__(self, folder: Path, part: str) -> None:
        self.path = folder / f"{part}_features.h5"
        with _reading(self.path, "features"), h5py.File(self.path) as file:
            self.count = len(file["features"])
            if not self.count:
                reject(self.path, "it holds no pictures")
            with Image.open(io.BytesIO(file["features"][0].tobytes()), formats=["PNG"]) as first:
                self.size = first.width
        if not TILE < self.size <= MAX_IMAGE_SIZE:
            reject(self.path, f"its pictures are {self.size} px, not {TILE + 1}-{MAX_IMAGE_SIZE}")

    def chunks(self) -> Iterator[tuple[slice, Array]]:
        """The green channels, [n, size, size], a few thousand at a time."""
        for start in range(0, self.count, CHUNK):
            with _reading(self.path, "features"), h5py.File(self.path) as file:
                files = file["features"][start : start + CHUNK]
                greens = np.stack([self._green(png, i) for i, png in enumerate(files, start)])
            yield slice(start, start + len(greens)), greens

    def _green(self, png: Array, index: int) -> Array:
        with Image.open(io.BytesIO(png.tobytes()), formats=["PNG"]) as image:
            if image.size != (self.size, self.size):
                reject(self.path, f"picture {index} is not {self.size} x {self.size}")
            pixels = np.asarray(image.convert("RGB"))
        if pixels[..., ::2].any():
            reject(self.path, f"picture {index} is not green on black")
        return pixels[..., 1]


def read_scenes(path: Path, alphabet: str, pictures: Pictures) -> tuple[Array, Array]:
    """Symbols [n, objects] and centres [n, objects, 2]."""
    index = {symbol: number for number, symbol in enumerate(alphabet)}

    def compact(thing: dict[str, Any]) -> tuple[int, ...]:  # a million scenes of dicts take GBs
        return index[thing["shape"]], *thing["pos"]

    with _reading(path, "scenes"):
        scenes = np.array(json.loads(path.read_bytes(), object_hook=compact), np.int16)
    if scenes.ndim != 3 or scenes.shape[1] < 2 or scenes.shape[2] != 3:
        reject(path, "it is not a list of scenes with two or more objects each")
    if len(scenes) != pictures.count:
        reject(path, f"it has {len(scenes):,} scenes, but {pictures.path.name} {pictures.count:,}")
    return scenes[..., 0], scenes[..., 1:]
