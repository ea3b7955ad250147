"""A 3x3 convolution of a map that is held as a table of its distinct vectors."""

from math import ceil
from typing import Any

import torch
from torch import Tensor

from sqoop.fast.native.calls import covers, run

_PIECES, _FEWEST_ROWS = 16, 192  # the most pieces of the backward pass, and the rows of one


def convolve_table(table: Tensor, weight: Tensor, patches: Tensor) -> Tensor:
    """The output [n, outputs] for each of [n, 9] patches of row numbers into [rows, C]."""
    assert covers(table, len(weight)) and table.shape[1] == weight.shape[1]
    assert covers(table, table.shape[1]) or not table.requires_grad
    return _ConvolveTable.apply(table, weight, patches)


class _ConvolveTable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, weight: Tensor, patches: Tensor) -> Tensor:
        outputs, inputs = weight.shape[:2]
        products = table.new_empty(9, len(table) + 1, outputs)
        y = table.new_empty(len(patches), outputs)
        ctx.sizes, taps = (len(table), len(patches), inputs, outputs), weight.permute(2, 3, 1, 0)
        run(y.dtype, "table_forward", *ctx.sizes, table, patches, taps.contiguous(), products, y)
        ctx.save_for_backward(table, weight, patches)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (table, weight, patches), (rows, count, inputs, outputs) = ctx.saved_tensors, ctx.sizes
        d_table = torch.empty_like(table) if ctx.needs_input_grad[0] else None
        dw = table.new_empty(3, 3, inputs, outputs)
        pieces = min(_PIECES, ceil(rows / _FEWEST_ROWS))
        given = table, patches, weight.permute(2, 3, 0, 1).contiguous(), dy.contiguous()
        room = patches.new_empty(9, rows + 2 + count), pieces, dw.new_empty(pieces, *dw.shape)
        run(dw.dtype, "table_backward", *ctx.sizes, *given, *room, d_table, dw)
        return d_table, dw.permute(3, 2, 0, 1), None
