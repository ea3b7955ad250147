"""What the kernels share: finding a pixel's neighbours, and products over them.

A feature map is stored as rows of channels. A pixel's *place* is (picture * side + y) * side + x.
In a dense map, a pixel's row is its place. A sparse map has an `index` from places to rows, and
`places` from rows back (see `tables.py`). Kernels take None for both if the map is dense.
"""

import torch
import triton
import triton.language as tl

# For each kernel, the rows of one tile, and Triton's own options. `programs` caps the grid of a
# kernel that loops over its tiles.
TUNING: dict[str, dict[str, int]] = {
    "list": {"BLOCK": 512, "num_warps": 4},
    "patches": {"ROWS": 64, "num_warps": 4, "programs": 528},
    "gathered conv": {"ROWS": 128, "num_warps": 4, "num_stages": 5, "programs": 396},
    "dense conv": {"ROWS": 128, "num_warps": 4, "num_stages": 3, "programs": 396},
    "gathered weight gradient": {"ROWS": 64, "num_warps": 4, "num_stages": 7, "programs": 44},
    "dense weight gradient": {"ROWS": 64, "num_warps": 4, "num_stages": 3, "programs": 22},
    "totals": {"num_warps": 2},
    "norm": {"ROWS": 32, "num_warps": 4, "programs": 528},
    "norm sums": {"ROWS": 32, "num_warps": 4, "programs": 132},
    "join": {"ROWS": 128, "num_warps": 4},
    "module conv": {"ROWS": 128, "num_warps": 4, "num_stages": 3},
    "join backward": {"ROWS": 128, "num_warps": 4, "num_stages": 3},
    "word gradient": {"ROWS": 64, "num_warps": 4, "num_stages": 5},
    "peaks": {"ROWS": 128, "BLOCK": 64, "num_warps": 4, "num_stages": 2},
    "peaks backward": {"ROWS": 128, "BLOCK": 64, "num_warps": 4, "num_stages": 2},
    "peaks gradient": {"ROWS": 128, "BLOCK": 64, "num_warps": 4, "num_stages": 2, "programs": 16},
    "cells": {"ROWS": 128, "num_warps": 8, "num_stages": 1},
    "cells backward": {"ROWS": 128, "num_warps": 8, "num_stages": 1},
    "cells gradient": {"ROWS": 64, "num_warps": 4, "num_stages": 2},
}


def tuned(name: str, rows: int = 0) -> tuple[int, dict[str, int]]:
    """How many programs to launch for at most `rows` rows, and the kernel's options."""
    options = dict(TUNING[name])
    programs = triton.cdiv(rows, options.get("ROWS", 1))
    return min(programs, options.pop("programs", programs)), options


def tuned_for_picture(name: str, batch: int, side: int) -> tuple[int, dict[str, int]]:
    """The same for a dense map, with tiles that each lie within one picture."""
    _, options = tuned(name)
    options["ROWS"] = min(options["ROWS"], side**2)
    return batch * side**2 // options["ROWS"], options


def cast_all(tensors: list[torch.Tensor], dtype: torch.dtype) -> list[torch.Tensor]:
    """Copies in `dtype`, made by one launch."""
    if dtype == torch.float32:
        return tensors
    copies = [torch.empty_like(tensor, dtype=dtype) for tensor in tensors]
    torch._foreach_copy_(copies, tensors)
    return copies


def zeros_for(sizes: list[int], like: torch.Tensor, dtype: torch.dtype) -> list[torch.Tensor]:
    """Flat tensors of zeros, made by one launch. Each starts on a 64-byte boundary."""
    padded = [triton.cdiv(size, 16) * 16 for size in sizes]
    pieces = like.new_zeros(sum(padded), dtype=dtype).split(padded)
    return [piece[:size] for piece, size in zip(pieces, sizes, strict=True)]


@triton.jit
def dot(a, b, acc):
    """acc + a @ b. In fp32 it takes three TF32 products, which keep fp32's precision."""
    if a.dtype == tl.float32:
        acc = tl.dot(a, b, acc, input_precision="tf32x3")
    else:
        acc = tl.dot(a, b, acc)
    return acc


@triton.jit
def relu(x):
    """It keeps NaN, as torch's does, so that a run that diverges is seen to."""
    return tl.maximum(x, 0.0, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def add_to(pointers, values):
    tl.atomic_add(pointers, values, sem="relaxed")


@triton.jit
def row_count(fixed, listed, GROUP: tl.constexpr):
    """A map has `fixed` rows, and GROUP more for each unit that the batch has `listed`."""
    count = fixed
    if listed is not None:
        count += GROUP * tl.load(listed)
    return count


@triton.jit
def place_of(places, rows, count):
    """The place of each of `rows`, or -1 past the map's end."""
    if places is None:
        place = tl.where(rows < count, rows, -1)
    else:
        place = tl.load(places + rows, rows < count, -1)
    return place


@triton.jit
def pixels_of(rows, count, covered, fixed, batch, GROUP: tl.constexpr):
    """How many of the batch's pixels each row stands for, as fp32."""
    pixels = (rows < count).to(tl.int32)
    if covered is not None:
        is_empty = rows < fixed
        pixels = tl.where(is_empty, batch - tl.load(covered + rows // GROUP, is_empty, 0), pixels)
    return pixels.to(tl.float32)


@triton.jit
def neighbours(x, index, place, dy, dx, channels, SIDE: tl.constexpr, WIDTH: tl.constexpr):
    """[rows, channels] of the map `x` at (dy, dx) from each `place`. Zero outside the picture."""
    unsigned = place.to(tl.uint32)  # which divides faster, and makes one comparison test both edges
    row, column = (unsigned // SIDE % SIDE).to(tl.int32) + dy, (unsigned % SIDE).to(tl.int32) + dx
    inside = (place >= 0) & (row.to(tl.uint32) < SIDE) & (column.to(tl.uint32) < SIDE)
    rows = place + (dy * SIDE + dx)
    if index is not None:
        rows = tl.load(index + rows, inside, 0)
    return tl.load(x + rows[:, None] * WIDTH + channels[None, :], inside[:, None], 0.0)


@triton.jit
def convolve(
    x, index, place, w, outputs,
    SIDE: tl.constexpr, KERNEL: tl.constexpr, INPUTS: tl.constexpr, SIGN: tl.constexpr,
    W_TAP: tl.constexpr, W_IN: tl.constexpr, W_OUT: tl.constexpr,
):  # fmt: skip
    """[rows, outputs] in fp32: the sum over taps t of x[place + SIGN * t] @ w[t].

    SIGN is 1 for a convolution, and -1 for its gradient, which also swaps W_IN and W_OUT.
    """
    BLOCK: tl.constexpr = min(INPUTS, 1024 // x.dtype.element_ty.primitive_bitwidth)
    BLOCKS: tl.constexpr = INPUTS // BLOCK
    acc = tl.zeros((place.shape[0], outputs.shape[0]), tl.float32)
    for step in range(KERNEL * KERNEL * BLOCKS):
        tap, inputs = step // BLOCKS, step % BLOCKS * BLOCK + tl.arange(0, BLOCK)
        dy, dx = SIGN * (tap // KERNEL - KERNEL // 2), SIGN * (tap % KERNEL - KERNEL // 2)
        a = neighbours(x, index, place, dy, dx, inputs, SIDE, INPUTS)
        b = tl.load(w + tap * W_TAP + inputs[:, None] * W_IN + outputs[None, :] * W_OUT)
        acc = dot(a, b, acc)
    return acc


@triton.jit
def correlate(
    g, x, index, place, dy, inputs, left, middle, right, SIDE: tl.constexpr, INPUTS: tl.constexpr
):
    """Add a tile's share to the [outputs, inputs] weight gradients of one row of three taps.

    `g` is the [outputs, rows] gradient of the convolution's output at `place`.
    """
    left = dot(g, neighbours(x, index, place, dy, -1, inputs, SIDE, INPUTS), left)
    middle = dot(g, neighbours(x, index, place, dy, 0, inputs, SIDE, INPUTS), middle)
    right = dot(g, neighbours(x, index, place, dy, 1, inputs, SIDE, INPUTS), right)
    return left, middle, right
