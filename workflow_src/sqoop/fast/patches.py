"""The stem on a CPU, computing each distinct patch of a batch once.

A picture is black but for a few glyphs, so most of its patches repeat, deep into the stem. A
feature map is held as a table of its distinct vectors and an id for each pixel, while that is
much smaller than the map. Shapes change with every batch, which would not suit a CUDA graph.
"""

from functools import partial

import torch
from torch import Tensor, nn

from sqoop.fast.native.calls import channels_first, channels_last, covers
from sqoop.fast.native.norm import normalise
from sqoop.fast.native.numbering import Numbering, number_patches, number_pixels
from sqoop.fast.native.pool import pool
from sqoop.fast.native.table import convolve_table
from sqoop.fast.parts import Stage, is_stem, stages_of
from sqoop.models.layers import Stem, with_coords

WORTHWHILE = 0.3  # the most distinct vectors a pixel for which a table beats a dense convolution


class DistinctStem(Stem):
    suits = staticmethod(is_stem)

    def forward(self, images: Tensor) -> Tensor:
        stages = stages_of(self)
        weight = stages[0].conv.weight
        if not covers(weight, *(stage.conv.out_channels for stage in stages)):
            return super().forward(images)
        x, blank = images, torch.zeros_like(images[:1])
        if self.coords:
            x, blank = with_coords(x), with_coords(blank)
        x, blank = channels_last(x, weight.dtype), channels_last(blank, weight.dtype)
        colours = None if images.requires_grad else number_pixels(x, blank)
        if colours and _is_worthwhile(colours.keys, colours):
            x, stages = _through_tables(colours, stages)
        for conv, norm, pools in stages:
            # Winograd's rounding breaks the ties between equal pixels that pooling meets. Only the
            # gradient of the images can show that, so then the convolution is torch's.
            convolve = partial(nn.Conv2d.forward, conv) if images.requires_grad else conv
            x = normalise(channels_last(convolve(channels_first(x)), x.dtype), norm, relu=True)
            if pools:
                ids = torch.arange(x.shape[:3].numel(), dtype=torch.int32).view(x.shape[:3])
                x = _look_up(x.flatten(0, 2), ids, side=2)
        return channels_first(x)


def _is_worthwhile(table: Tensor, numbers: Numbering) -> bool:
    return len(table) < WORTHWHILE * numbers.ids.numel()


def _through_tables(numbers: Numbering, stages: list[Stage]) -> tuple[Tensor, list[Stage]]:
    """Take the stages for which a table is worthwhile. Returns [B, H, W, C] maps and the rest."""
    table = numbers.keys
    while stages and _is_worthwhile(table, numbers):
        (conv, norm, pools), stages = stages[0], stages[1:]
        numbers = number_patches(numbers, side=3)
        table = convolve_table(table, conv.weight, numbers.keys)
        table = normalise(table, norm, relu=True, counts=numbers.counts)
        if pools:
            # Pooling leaves a quarter of the pixels, and about as many distinct vectors as before.
            if not stages or len(table) > WORTHWHILE * numbers.ids.numel() / 2:
                return _look_up(table, numbers.ids[1:], side=2), stages
            numbers = number_patches(numbers, side=2)
            table = pool(table, numbers.keys)
    return _look_up(table, numbers.ids[1:], side=1), stages


def _look_up(table: Tensor, ids: Tensor, side: int) -> Tensor:
    """The [B, H, W, C] maps that `ids` spell, max-pooled over squares of `side`."""
    height, width = ids.shape[1] // side * side, ids.shape[2] // side * side
    corners = (ids[:, i:height:side, j:width:side] for i in range(side) for j in range(side))
    blocks = torch.stack(list(corners), -1)
    return pool(table, blocks.flatten(0, 2)).view(*blocks.shape[:3], -1)
