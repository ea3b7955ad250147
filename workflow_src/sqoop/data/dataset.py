"""The stored form of a dataset: scenes, a glyph atlas and settings, in one file."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sqoop.errors import SqoopError, suggest
from sqoop.storage import Array, array_digest, expecting_whole, read_arrays, write_arrays
from sqoop.study.settings import RELATIONS, TILE, DataSettings

PARTS = ("train", "val", "val_seen", "test")


@dataclass(frozen=True)
class Scenes:
    """Examples, as uint8 arrays. Objects 0 and 1 are the question's X and Y."""

    symbols: Array  # [n, objects], indices into the alphabet
    centres: Array  # [n, objects, 2], as (x, y) with y growing downwards
    relations: Array  # [n], indices into RELATIONS
    answers: Array  # [n], 1 for yes

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, index: slice | Array) -> "Scenes":
        return Scenes(**{name: array[index] for name, array in vars(self).items()})

    @property
    def checksum(self) -> str:
        return array_digest(vars(self))

    def questions(self) -> Array:
        """[n, 4] rows of X, relation, Y and answer."""
        return np.stack([self.symbols[:, 0], self.relations, self.symbols[:, 1], self.answers], 1)

    def repeats(self) -> Array:
        """For each scene, whether a distractor is a second copy of X or of Y."""
        return (self.symbols[:, 2:, None] == self.symbols[:, None, :2]).any((1, 2))

    def along(self) -> Array:
        """[n, objects] positions along the relation's axis: A R B when B's is the greater."""
        axis = (self.relations // 2)[:, None, None].astype(np.intp)
        sign = np.where(self.relations % 2, -1, 1).astype(np.int16)[:, None]
        return sign * np.take_along_axis(self.centres, axis, 2)[..., 0]

    def truth(self) -> Array:
        """Whether some copy of X stands in the relation to some copy of Y."""
        along = self.along()
        first_x = np.where(self.symbols == self.symbols[:, :1], along, 999).min(1)
        last_y = np.where(self.symbols == self.symbols[:, 1:2], along, -999).max(1)
        return first_x < last_y


@dataclass(frozen=True)
class Dataset:
    settings: DataSettings
    alphabet: str
    atlas: Array  # [symbols, TILE, TILE], the green channel of each glyph
    parts: dict[str, Scenes]

    @property
    def words(self) -> tuple[str, ...]:
        """What the word ids of a question stand for."""
        return (*self.alphabet, *RELATIONS)

    @property
    def image_size(self) -> int:
        return self.settings.image_size

    @cached_property
    def checksum(self) -> str:
        return array_digest(self._arrays())

    def describe(self) -> str:
        return ", ".join(f"{len(scenes):,} {name}" for name, scenes in self.parts.items())

    def part(self, name: str) -> Scenes:
        if name not in self.parts:
            raise SqoopError(f"The dataset has no part {name!r}. {suggest(name, self.parts)}")
        return self.parts[name]

    def training_pairs(self) -> list[str]:
        """The pairs of symbols that `train` asks about, each as X followed by Y."""
        x, y = self.part("train").symbols[:, :2].astype(int).T
        pairs = np.unique(x * 256 + y)
        return ["".join(self.alphabet[symbol] for symbol in divmod(pair, 256)) for pair in pairs]

    def for_training(self) -> "Dataset":
        """With all four parts. The released format has no `val_seen`, so `train` gives some up."""
        train, _, _ = (self.part(name) for name in ("train", "val", "test"))
        if "val_seen" in self.parts:
            return self
        order = random_stream(0).permutation(len(train))
        count = min(1000, max(1, len(train) // 10))
        carved = {"val_seen": train[order[:count]], "train": train[np.sort(order[count:])]}
        return replace(self, parts=self.parts | carved)

    def _arrays(self) -> dict[str, Array]:
        return {"atlas": self.atlas} | {
            f"{part}.{name}": array
            for part, scenes in self.parts.items()
            for name, array in vars(scenes).items()
        }

    def save(self, path: Path) -> None:
        header = {
            "settings": replace(self.settings, source="").to_json(),
            "alphabet": self.alphabet,
        }
        write_arrays(path, "dataset", header, self._arrays())

    @classmethod
    def load(cls, path: Path) -> "Dataset":
        header, arrays = read_arrays(path, "dataset")
        with expecting_whole(path, "dataset"):
            parts = {
                part: Scenes(*(arrays[f"{part}.{field.name}"] for field in fields(Scenes)))
                for part in PARTS
                if f"{part}.answers" in arrays
            }
            settings = DataSettings(**header["settings"])
            return cls(settings, header["alphabet"], arrays["atlas"], parts)


def example_ids(checksum: str, part: str, count: int) -> list[str]:
    """A name for each example of a part. No example of a dataset with another checksum has it."""
    return [f"{part}-{checksum[:10]}-{index}" for index in range(count)]


def random_stream(*key: int) -> np.random.RandomState:
    """NumPy promises that this class, unlike Generator, keeps its streams across versions."""
    return np.random.RandomState(np.random.PCG64(np.random.SeedSequence(key)))


def paste(symbols: Array, centres: Array, atlas: Array, image_size: int) -> Array:
    """[n, size, size] green channels. `drawing` does the same on the training device."""
    pictures = np.zeros((len(symbols), image_size, image_size), np.uint8)
    for index in range(symbols.shape[1]):
        pictures[tile_index(centres[:, index])] += atlas[symbols[:, index]]
    return pictures


def tile_index(centres: Array) -> tuple[Array, Array, Array]:
    """An index that takes from each of n pictures the tile around one of n centres."""
    x, y = centres.astype(np.intp).T[:, :, None, None]
    offsets = np.arange(TILE) - TILE // 2
    return np.arange(len(centres))[:, None, None], y + offsets[:, None], x + offsets
