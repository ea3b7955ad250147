"""Sparse maps: only the pixels that ink has reached get a row of their own.

Everywhere else, a picture's features are those of an empty picture. So a map is stored as the empty
picture's rows, followed by the batch's own. The empty picture is number `batch`. How many own rows
there are is known only on the device, so tensors have room for all, and kernels loop over those in
use.

In the backward pass, an empty row holds the sum of the gradients of all the pixels that it stands
for.
"""

from dataclasses import dataclass

import torch
import triton
import triton.language as tl
from torch import Tensor

from sqoop.fast.gpu.tiles import tuned


@dataclass(frozen=True)
class Table:
    """Where the rows of one map lie. A dense map has only the first two fields."""

    batch: int
    side: int
    index: Tensor | None = None  # [(batch + 1) * side * side], the row of each place
    places: Tensor | None = None  # the place of each row
    listed: Tensor | None = None  # [1], how many units have rows of their own
    covered: Tensor | None = None  # for each unit of a picture, how many pictures have their own
    group: int = 1  # rows a unit. Before pooling, a unit is the 2x2 pixels that are pooled

    @property
    def fixed(self) -> int:
        """The rows that are there whatever the batch shows."""
        return self.side**2 * (self.batch if self.index is None else 1)

    @property
    def capacity(self) -> int:
        return self.side**2 * (self.batch + (self.index is not None))

    def new(self, width: int, like: Tensor, dtype: torch.dtype) -> Tensor:
        return like.new_empty(self.side**2 * (self.batch + 1), width, dtype=dtype)


def list_rows(lit: Tensor, pools: bool, counters: Tensor) -> tuple[Table, Table, Tensor]:
    """The tables of a 3x3 layer's output before and after its pooling, and where that is lit.

    `lit` is [batch, side, side, channels], and is zero where the input is the empty picture's.
    `counters` is 16 + side * side zeros, in int32.
    """
    batch, side, _, channels = lit.shape
    units = side // 2 if pools else side
    listed, covered = counters[:1], counters[16:]

    def table(side: int, group: int) -> Table:
        index, places = counters.new_empty(2, (batch + 1) * side**2)
        return Table(batch, side, index, places, listed, covered, group)

    after = table(units, 1)
    before = table(side, 4) if pools else after
    reached = lit.new_empty(batch, units, units, 1, dtype=torch.int8)
    _, options = tuned("list")
    _list[triton.cdiv(units**2, options["BLOCK"]), batch + 1](
        lit, reached, after.index, after.places, before.index, before.places, listed, covered,
        batch, side, channels, 2 if pools else 1, **options,
    )  # fmt: skip
    return before, after, reached


@triton.jit
def _list(
    lit, reached, index, places, fine_index, fine_places, listed, covered, batch,
    SIDE: tl.constexpr, CHANNELS: tl.constexpr, POOL: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    UNITS: tl.constexpr = SIDE // POOL
    picture, unit = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    exists = unit < UNITS * UNITS
    top, left = unit // UNITS * POOL, unit % UNITS * POOL
    is_own = unit < 0
    for dy in tl.static_range(-1, POOL + 1):
        for dx in tl.static_range(-1, POOL + 1):
            y, x = top + dy, left + dx
            inside = exists & (picture < batch) & (y >= 0) & (y < SIDE) & (x >= 0) & (x < SIDE)
            for channel in tl.static_range(CHANNELS):
                at = ((picture * SIDE + y) * SIDE + x) * CHANNELS + channel
                is_own |= tl.load(lit + at, inside, 0) != 0
    own = is_own.to(tl.int32)
    first = UNITS * UNITS + tl.atomic_add(listed, tl.sum(own), sem="relaxed")
    row = tl.where(is_own, first + tl.cumsum(own) - 1, unit)
    place, has_row = picture * UNITS * UNITS + unit, is_own | (exists & (picture == batch))
    tl.store(reached + place, own.to(tl.int8), exists & (picture < batch))
    tl.store(index + place, row, exists)
    tl.store(places + row, place, has_row)
    tl.atomic_add(covered + unit, own, is_own, sem="relaxed")
    if POOL == 2:
        for k in tl.static_range(4):
            fine = (picture * SIDE + top + k // 2) * SIDE + left + k % 2
            tl.store(fine_index + fine, 4 * row + k, exists)
            tl.store(fine_places + 4 * row + k, fine, has_row)


def add_own_rows(gradient: Tensor, table: Table, sign: int) -> None:
    """Add to each empty row, or take from it, the own rows at the same pixel of every picture.

    After adding, the empty picture holds the whole batch's gradient. A convolution is linear, so
    its backward pass then gives the whole batch's gradient for its input, and taking the own rows
    from that leaves the empty ones' share. A dense map's total goes into a picture after its last.
    """
    _, options = tuned("totals")
    _add_own_rows[table.side**2, gradient.shape[1] // min(64, gradient.shape[1])](
        gradient, table.index, table.batch, sign, table.side**2, gradient.shape[1],
        triton.next_power_of_2(table.batch), **options,
    )  # fmt: skip


@triton.jit
def _add_own_rows(
    gradient, index, batch,
    SIGN: tl.constexpr, AREA: tl.constexpr, WIDTH: tl.constexpr, PICTURES: tl.constexpr,
):  # fmt: skip
    BLOCK: tl.constexpr = min(WIDTH, 64)
    pictures, channels = tl.arange(0, PICTURES), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    rows, target = pictures * AREA + tl.program_id(0), batch * AREA + tl.program_id(0)
    is_own, total = pictures < batch, tl.zeros((BLOCK,), tl.float32)
    if index is not None:
        rows, target = tl.load(index + rows, is_own, 0), tl.load(index + target)
        is_own = rows >= AREA
        total = tl.load(gradient + target * WIDTH + channels).to(tl.float32)
    own = tl.load(gradient + rows[:, None] * WIDTH + channels[None, :], is_own[:, None], 0.0)
    total += SIGN * tl.sum(own.to(tl.float32), 0)
    tl.store(gradient + target * WIDTH + channels, total.to(gradient.dtype.element_ty))
