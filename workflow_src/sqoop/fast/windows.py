"""The first two layers of the stem, computed only where there is something to see.

Away from the glyphs, those layers give in every picture what they give in an empty one. So they run
on one small window around each glyph, and on windows that tile a single empty picture. Batch norm
counts each window's pixel as often as the batch has it, which makes the result, its gradients and
the running statistics those of the dense layers. A *cell* is the 2x2 pixels that pooling joins.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sqoop.fast.norm import exact_product, fold, scale_and_shift
from sqoop.fast.parts import spell
from sqoop.models.layers import Stem, with_coords
from sqoop.study.settings import TILE

REACH = 2  # how many pixels two 3x3 convolutions carry ink
CELLS = (TILE + 2 * REACH) // 2 + 1  # the side of a window, wherever its glyph falls on the cells


class Glyphs(NamedTuple):
    """Pictures that are black but for green ink in the tiles around `centres`."""

    images: Tensor  # [B, 3, size, size]
    centres: Tensor  # [B, objects, 2], as (x, y)


def is_sparse(size: int, objects: int) -> bool:
    """Whether windows fit such pictures, and add up to little enough of them to save time."""
    return size % 2 == 0 and objects * (2 * CELLS / size) ** 2 < 0.6


class WindowedStem(Stem):
    @staticmethod
    def suits(stem: Stem) -> bool:
        first: Any = stem[0]
        return spell(stem).startswith("cnrcnpr") and first.in_channels == 3 + 2 * stem.coords

    def forward(self, images: Tensor | Glyphs) -> Tensor:
        if not isinstance(images, Glyphs):
            return super().forward(images)
        layers: list[Any] = list(self)
        x, convs, norms = images.images, (layers[0], layers[3]), (layers[1], layers[4])
        if not (all(n.training for n in norms) and is_sparse(x.shape[-1], images.centres.shape[1])):
            return super().forward(x)
        extra = with_coords(x[:1, :0]) if self.coords else x[:1, :0]
        x = two_layers(images, extra[0], convs, norms)
        for layer in layers[7:]:
            x = layer(x)
        return x


class Windows(NamedTuple):
    pictures: Tensor  # [N], which picture each is cut from; the empty one comes after the batch
    corners: Tensor  # [N, 2], the row and column of its first cell
    counts: Tensor  # [N, CELLS, CELLS], how many cells of the batch each of its cells stands for
    places: Tensor  # [N * CELLS * CELLS], the same cells as indices into [picture, row, column]


def cut_windows(centres: Tensor, side: int) -> Windows:
    """Place a window on each glyph of the batch, and then enough to tile one empty picture.

    `centres` is [B, objects, 2] in pixels, and `side` is the side of a picture in cells. A cell
    that several windows of one picture cover counts only in the first of them.
    """
    batch, objects, device = *centres.shape[:2], centres.device
    own = ((centres.flip(-1) - TILE // 2 - REACH) // 2).clamp(0, side - CELLS)
    starts = torch.arange(0, side, CELLS, device=device)
    # The last tile is moved back inside the picture. `clamp_max` would do the same, but on an
    # `arange` inside a fused `cat` it crashes torch's compiler for a GPU.
    starts = starts.where(starts < side - CELLS, side - CELLS)
    tiling = torch.stack(torch.meshgrid(starts, starts, indexing="ij"), -1).flatten(0, 1)
    (own_places, own_first), (tile_places, tile_first) = (
        _claim(corners, side) for corners in (own, tiling[None])
    )
    # [B, objects, side, 2]: whether each window covers each row and each column of cells.
    covered = _contains(own[:, :, None], torch.arange(side, device=device)[:, None])
    # [side, side]: how many pictures have no window on each cell, and so look empty there.
    bare = batch - (covered[..., None, 0] & covered[:, :, None, :, 1]).any(1).sum(0)
    numbers = torch.arange(batch, device=device)
    pictures = torch.cat(
        [numbers.repeat_interleave(objects), numbers.new_full((len(tiling),), batch)]
    )
    first = torch.cat([own_first.flatten(0, 1), tile_first[0]])
    places = pictures[:, None, None] * side**2 + torch.cat(
        [own_places.flatten(0, 1), tile_places[0]]
    )
    counts = torch.cat(
        [own_first.flatten(0, 1).long(), tile_first[0] * bare.flatten()[tile_places[0]]]
    )
    nowhere = (batch + 1) * side**2  # the index, past all pictures, of a cell that does not count
    corners = torch.cat([own.flatten(0, 1), tiling])
    return Windows(pictures, corners, counts, places.where(first, nowhere).flatten())


def _contains(corners: Tensor, coordinates: Tensor) -> Tensor:
    """Whether the window that starts at `corners` covers the row or column `coordinates`."""
    return (corners <= coordinates) & (coordinates < corners + CELLS)


def _claim(corners: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Give each cell of a picture to the first of its windows that covers it.

    `corners` is [pictures, windows, 2]. Returns two [pictures, windows, CELLS, CELLS] tensors: each
    cell's index in its picture, and whether this window is the first to cover it.
    """
    lines = corners[:, :, None] + torch.arange(CELLS, device=corners.device)[:, None]
    # [pictures, window, other, CELLS, 2]: whether the other window covers this one's row or column.
    inside = _contains(corners[:, None, :, None], lines[:, :, None])
    order = torch.arange(corners.shape[1], device=corners.device)
    earlier = (order < order[:, None])[:, :, None, None]
    taken = (inside[..., None, 0] & inside[:, :, :, None, :, 1] & earlier).any(2)
    return lines[..., None, 0] * side + lines[:, :, None, :, 1], ~taken


def two_layers(
    glyphs: Glyphs,
    extra: Tensor,
    convs: tuple[nn.Conv2d, nn.Conv2d],
    norms: tuple[nn.BatchNorm2d, nn.BatchNorm2d],
) -> Tensor:
    """conv, BN, ReLU, conv, BN, pool, ReLU in training, on [red, green, blue, `extra`] channels.

    `extra` is [channels, size, size], the same in every picture.
    """
    batch, size = len(glyphs.images), glyphs.images.shape[-1]
    windows, pixels = cut_windows(glyphs.centres, size // 2), batch * size**2
    counts = (
        windows.counts.repeat_interleave(2, 1).repeat_interleave(2, 2).to(norms[0].weight.dtype)
    )
    hidden = _first_layer(
        _patches(glyphs.images[:, 1], extra, windows), counts, convs[0], norms[0], pixels
    )

    # Pooling commutes with a rising BN, so each falling channel is turned over until after it.
    sign = 1 - 2 * (norms[1].weight < 0).to(counts.dtype)
    raw = functional.conv2d(hidden.permute(0, 3, 1, 2), convs[1].weight * sign[:, None, None, None])
    values, shares = raw.permute(0, 2, 3, 1).flatten(0, 2), counts.view(-1, 1) / pixels
    mean = (values * shares).sum(0)
    variance = ((values - mean).square() * shares).sum(0)
    scale, shift = scale_and_shift(norms[1], mean * sign, variance, pixels)
    pooled = functional.max_pool2d(raw, 2).permute(0, 2, 3, 1).flatten(0, 2)
    cells = torch.addcmul(shift, pooled, scale * sign).relu().to(raw.dtype)
    return _assemble(cells, windows.places, batch, glyphs.centres.shape[1], size // 2)


def _patches(green: Tensor, extra: Tensor, windows: Windows) -> Tensor:
    """[N, feature, row, column]: each window with a rim of one pixel, as 3x3 patches and then a 1.

    Outside the picture all are zero, which makes the first layer's output the second one's padding.
    """
    side = 2 * CELLS + 2
    lines = 2 * windows.corners[:, None] + torch.arange(side + 2, device=green.device)[:, None]
    rows, columns = lines[..., None, 0], lines[:, None, :, 1]
    ink = functional.pad(green, (2, 2, 2, 2, 0, 1))[windows.pictures[:, None, None], rows, columns]
    planes = functional.pad(torch.cat([extra, torch.ones_like(green[:1])]), (2, 2, 2, 2))
    shared = planes[:, rows, columns].transpose(0, 1)
    crop, inside = torch.cat([ink[:, None], shared[:, :-1]], 1), shared[:, -1:, 1:-1, 1:-1]
    shifts = [crop[..., i : i + side, j : j + side] for i in range(3) for j in range(3)]
    return torch.cat([*shifts, inside], 1) * inside


def _first_layer(
    patches: Tensor, counts: Tensor, conv: nn.Conv2d, norm: nn.BatchNorm2d, pixels: int
) -> Tensor:
    """conv, BN and ReLU on the windows, as [N, row, column, channel].

    It is one matrix product, because batch norm's statistics follow from those of the patches.
    """
    lit = torch.cat([conv.weight[:, 1:2], conv.weight[:, 3:]], 1)  # red and blue are always zero
    inner, shares = patches[:, :-1, 1:-1, 1:-1].flatten(2), counts.flatten(1)[:, None] / pixels
    mean = (inner * shares).sum((0, 2))
    centred = inner - mean[:, None]
    covariance = exact_product(centred * shares, centred.mT).sum(0)
    weight, bias = fold(lit.permute(0, 2, 3, 1).flatten(1), norm, mean, covariance, pixels)
    spare = (0, -patches.shape[1] % 8)  # a GPU's matrix units want multiples of 8
    weight = functional.pad(torch.cat([weight, bias[:, None]], 1), spare)
    rows = functional.pad(patches.permute(0, 2, 3, 1).flatten(0, 2), spare)
    return (rows @ weight.T).relu_().view(len(patches), *patches.shape[2:], -1)


def _assemble(cells: Tensor, places: Tensor, batch: int, objects: int, side: int) -> Tensor:
    """Turn the windows' [N * CELLS * CELLS, C] cells into whole [B, C, side, side] maps.

    Each map starts as a copy of the empty picture, and its own cells are written over that.
    """
    own, area = batch * objects * CELLS**2, side**2
    mine, tiles = cells.split([own, len(cells) - own])
    empty = cells.new_zeros(area + 1, cells.shape[1]).index_put(
        (places[own:] - batch * area,), tiles
    )
    dense = empty[:area].repeat(batch + 1, 1)  # the last copy takes the cells that overlap
    dense.index_put_((places[:own].clamp_max(batch * area),), mine)
    return dense[: batch * area].view(batch, side, side, -1).permute(0, 3, 1, 2)
