"""Number the distinct pixels of a batch, and the distinct patches of numbered pixels."""

from typing import NamedTuple

import torch
from torch import Tensor

from sqoop.fast.native.calls import Argument, run


class Numbering(NamedTuple):
    ids: Tensor  # [1 + B, H, W], each place's number; the blank picture comes first
    keys: Tensor  # [distinct, length], what each number stands for
    counts: Tensor  # [distinct], how many places of the batch have each number


def number_pixels(pixels: Tensor, blank: Tensor) -> Numbering:
    """For [B, H, W, C] pictures that mostly equal the [1, H, W, C] `blank`. Keys are colours."""
    bits = pixels.view(torch.int32)
    arguments = *bits.shape, blank, pixels
    found = _number("number_pixels", arguments, bits.shape, pixels.dtype)
    return found._replace(keys=found.keys.view(pixels.dtype))


def number_patches(given: Numbering, side: int) -> Numbering:
    """The 3x3 patches of a convolution, or the 2x2 blocks of a pooling. Keys are `given`'s ids.

    In a patch, the id after `given`'s last stands for the padding.
    """
    (pictures, height, width), stride = given.ids.shape, 2 if side == 2 else 1
    arguments = pictures - 1, height, width, side, given.ids, len(given.keys)
    shape = pictures - 1, height // stride, width // stride, side**2
    return _number("number_patches", arguments, shape, given.counts.dtype)


def _number(
    kernel: str, arguments: tuple[Argument, ...], shape: tuple[int, ...], dtype: torch.dtype
) -> Numbering:
    batch, height, width, length = shape
    places = (1 + batch) * height * width
    entries, sizes, ids, keys = (
        torch.empty(size, dtype=torch.int32)
        for size in ((places, 2 + length), 1 + batch, (1 + batch, height, width), (places, length))
    )
    counts, distinct = torch.empty(places, dtype=dtype), torch.empty((), dtype=torch.long)
    run(dtype, kernel, *arguments, entries, sizes, ids, keys, counts, distinct)
    used = int(distinct)
    return Numbering(ids, keys[:used].clone(), counts[:used].clone())
