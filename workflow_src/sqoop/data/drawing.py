"""Scenes to batches of pictures or of objects, on whichever device holds the scenes."""

import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sqoop.data.dataset import Dataset, Scenes, example_ids
from sqoop.data.dataset_sources import open_dataset
from sqoop.study.fields import pick
from sqoop.study.settings import INPUTS, TILE

SYMBOL_GAIN = 6  # gives each of 36 one-hot channels about the variance of a position


class Batch(NamedTuple):
    images: Tensor  # [B, 3, size, size] in 0..1, or a grid of objects; channels last
    questions: Tensor  # [B, 3] word ids of X, R, Y
    answers: Tensor  # [B], 1 for yes


def pack(scenes: Scenes, device: torch.device) -> Tensor:
    """One uint8 row an example, so that picking a batch is one gather."""
    places = scenes.centres.reshape(len(scenes), -1)
    rows = np.column_stack([scenes.symbols, places, scenes.relations, scenes.answers])
    return torch.from_numpy(np.ascontiguousarray(rows)).to(device)


def ink(dataset: Dataset, device: torch.device) -> Tensor:
    """The atlas as [symbols, TILE * TILE] values in 0..1."""
    return (torch.tensor(dataset.atlas).flatten(1) / 255).to(device)


def centres(rows: Tensor) -> Tensor:
    """[B, objects, 2] of packed rows, as (x, y)."""
    objects = (rows.shape[1] - 2) // 3
    return rows[:, objects:-2].long().unflatten(1, (objects, 2))


def draw(rows: Tensor, atlas: Tensor, size: int, input: str = "pixels") -> Batch:
    rows = rows.long()
    places = centres(rows)
    symbols = rows[:, : places.shape[1]]
    images = (_pixels if input == "pixels" else _objects)(symbols, places, atlas, size)
    questions = torch.stack([symbols[:, 0], rows[:, -2] + len(atlas), symbols[:, 1]], 1)
    return Batch(images.permute(0, 3, 1, 2), questions, rows[:, -1])


def _pixels(symbols: Tensor, places: Tensor, atlas: Tensor, size: int) -> Tensor:
    x, y = places.unbind(2)
    offsets = torch.arange(TILE, device=x.device) - TILE // 2
    tile = (offsets[:, None] * size + offsets).flatten()
    pixels = ((y * size + x)[:, :, None] + tile).flatten(1)  # [B, objects * TILE * TILE]
    green = atlas.new_zeros(len(x), size * size).scatter_add(1, pixels, atlas[symbols].flatten(1))
    return torch.nn.functional.pad(green.view(-1, size, size, 1), (1, 1))


def _objects(symbols: Tensor, places: Tensor, atlas: Tensor, size: int) -> Tensor:
    """A grid in which an object's row and column count the objects before it, in y and in x.

    Its cell holds its symbol, one-hot, and then its x and y, which run from -2 to 2.
    """
    (batch, side), channels = symbols.shape, len(atlas) + 2
    column, row = (places[:, None] < places[:, :, None]).sum(2).unbind(2)
    x, y = ((places.to(atlas.dtype) - size / 2) / (size / 4)).unbind(2)
    first = (row * side + column) * channels
    index = torch.cat([first + symbols, first + channels - 2, first + channels - 1], 1)
    values = torch.cat([torch.full_like(x, SYMBOL_GAIN), x, y], 1)
    grid = atlas.new_zeros(batch, side * side * channels).scatter_add_(1, index, values)
    return grid.view(batch, side, side, channels)


class Examples(torch.utils.data.Dataset[tuple[Tensor, Tensor, Tensor]]):
    """One part of a dataset as (image, question, answer). `words` spells the question's ids."""

    def __init__(self, dataset: Dataset, part: str, input: str = "pixels") -> None:
        cpu = torch.device("cpu")
        self.words, self._dataset, self._part = dataset.words, dataset, part
        self._rows = pack(dataset.part(part), cpu)
        self._atlas = ink(dataset, cpu)
        self._size, self._input = dataset.settings.image_size, pick(input, INPUTS, "input")

    @cached_property
    def ids(self) -> list[str]:
        """The name of each example, by which a file of predictions refers to it."""
        return example_ids(self._dataset.checksum, self._part, len(self))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, Tensor]:
        rows = self._rows[index][None]
        images, questions, answers = draw(rows, self._atlas, self._size, self._input)
        return images[0].contiguous(), questions[0], answers[0]


def load_dataset(
    path: str | os.PathLike[str], part: str = "train", input: str = "pixels"
) -> Examples:
    """One part of a dataset file, or of a folder in the released format."""
    return Examples(open_dataset(Path(path)), part, input)
