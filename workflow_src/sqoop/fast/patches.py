"""The stem on a CPU, computing each distinct patch of a batch once.

A picture is black but for a few glyphs, so most of its patches repeat, deep into the stem. A
feature map is held as a table of its distinct vectors and an id for each pixel, while that is
much smaller than the map. Shapes change with every batch, which would not suit a CUDA graph.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from sqoop.fast.norm import normalise_rows
from sqoop.fast.parts import spell
from sqoop.fast.rows import BLOCK, sum_products, sum_rows
from sqoop.models.layers import Stem, with_coords
from sqoop.storage import Array

WORTHWHILE = 0.6  # the most distinct vectors a pixel for which a table beats a dense convolution
FEWEST_VALUES = 2**20  # in the first layer's output; with fewer, numbering costs more than it saves
_MOST_PIXELS = 2**21 - 2**17  # with padding, three ids must fit one integer


class Map(NamedTuple):
    table: Tensor  # [distinct, C]
    ids: Array  # [B, H, W]

    def dense(self) -> Tensor:
        rows = sum_rows(self.table, self.ids.reshape(-1, 1))
        return rows.view(*self.ids.shape, -1).permute(0, 3, 1, 2)

    @property
    def is_small(self) -> bool:
        return len(self.table) < WORTHWHILE * self.ids.size


class DistinctStem(Stem):
    @staticmethod
    def suits(stem: Stem) -> bool:
        return bool(re.fullmatch("(cnp?r)+", spell(stem)))

    def forward(self, images: Tensor) -> Tensor:
        layers: list[Any] = list(self)
        small = images[:, 0].numel() * layers[0].out_channels < FEWEST_VALUES
        found = None if small or images.requires_grad else _of_pixels(images)
        if found is None:
            return super().forward(images)
        table, ids = _with_coords(found) if self.coords else found
        while layers:
            layer = layers[0]
            if isinstance(layer, nn.Conv2d):
                if not Map(table, ids).is_small:
                    break
                table, ids = _convolve(Map(table, ids), layer.weight)
            elif isinstance(layer, nn.BatchNorm2d):
                table = normalise_rows(layer, table, torch.from_numpy(np.bincount(ids.ravel())))
            elif isinstance(layer, nn.MaxPool2d):
                table, ids = _pool(Map(table, ids))
            else:
                table = table.relu()
            del layers[0]
        x = Map(table, ids).dense()
        for layer in layers:
            x = layer(x)
        return x


def _number(*ids: Array) -> tuple[Array, Array]:
    """Number the tuples that the arrays make. Gives each place's number, and the tuples."""
    base = max(int(each.max()) for each in ids) + 1
    keys = ids[0].astype(np.int64)
    for each in ids[1:]:
        keys *= base
        keys += each
    numbers, distinct = pd.factorize(keys.ravel(), size_hint=2**12)
    return numbers.reshape(keys.shape), np.stack(np.unravel_index(distinct, [base] * len(ids)), 1)


def _of_pixels(images: Tensor) -> Map | None:
    """Black has id 0. None if too little of the pictures is black, or they are too many."""
    pixels = images.permute(0, 2, 3, 1).flatten(0, 2)
    lit = np.unique(np.flatnonzero(pixels.bool().numpy()) // pixels.shape[1])
    if not 0 < len(lit) < WORTHWHILE * len(pixels) or len(pixels) > _MOST_PIXELS:
        return None
    colours, numbers = pixels[lit], np.zeros(len(lit), np.int64)
    for channel in colours.T.double().numpy():
        numbers, _ = _number(numbers, pd.factorize(channel, use_na_sentinel=False)[0])
    table, ids = colours.new_zeros(numbers.max() + 2, colours.shape[1]), np.zeros(len(pixels), int)
    table[numbers + 1], ids[lit] = colours, numbers + 1
    return Map(table, ids.reshape(len(images), *images.shape[2:]))


def _with_coords(pixels: Map) -> Map:
    height, width = pixels.ids.shape[1:]
    coords = with_coords(pixels.table.new_empty(1, 0, height, width))[0].flatten(1).T
    ids, pairs = _number(pixels.ids, np.arange(height * width).reshape(height, width))
    return Map(torch.cat([pixels.table[pairs[:, 0]], coords[pairs[:, 1]]], 1), ids)


def _convolve(x: Map, weight: Tensor) -> Map:
    """Each distinct vector meets the nine taps once, and each distinct patch sums nine products."""
    zero = len(x.table)
    padded = np.pad(x.ids, [(0, 0), (1, 1), (1, 1)], constant_values=zero)
    rows, triples = _number(padded[..., :-2], padded[..., 1:-1], padded[..., 2:])
    ids, columns = _number(rows[:, :-2], rows[:, 1:-1], rows[:, 2:])
    table = functional.pad(x.table, (0, 0, 0, BLOCK - zero % BLOCK))
    patches, taps = triples[columns].reshape(-1, 9), weight.flatten(2)
    if 4 * table.shape[1] < len(
        weight
    ):  # so few channels are cheaper to gather than their products
        gathered = table[torch.from_numpy(patches)].flatten(1)
        return Map(gathered @ taps.mT.flatten(1).T, ids)
    return Map(sum_products(table, taps.permute(1, 2, 0), patches), ids)


def _pool(x: Map) -> Map:
    even = x.ids[:, : x.ids.shape[1] // 2 * 2, : x.ids.shape[2] // 2 * 2]
    rows, pairs = _number(even[..., ::2], even[..., 1::2])
    ids, columns = _number(rows[:, ::2], rows[:, 1::2])
    blocks = sum_rows(x.table, pairs[columns].reshape(-1, 1)).view(len(columns), 4, -1)
    return Map(_Largest.apply(blocks), ids)


class _Largest(torch.autograd.Function):
    """`amax` over the middle axis. Its own gradient goes through booleans, which is slow."""

    @staticmethod
    def forward(ctx: Any, blocks: Tensor) -> Tensor:
        largest = blocks.amax(1)
        ctx.save_for_backward(blocks, largest)
        return largest

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        blocks, largest = ctx.saved_tensors
        winners = blocks.clone().eq_(largest[:, None])
        return winners.mul_((gradient / winners.sum(1))[:, None])
