"""Max pooling, and looking up, of a table's rows."""

from typing import Any

import torch
from torch import Tensor

from sqoop.fast.native.calls import covers, run


def pool(table: Tensor, blocks: Tensor) -> Tensor:
    """For [n, k] row numbers into [rows, C], the [n, C] largest values of each k rows."""
    assert covers(table, table.shape[1]) and blocks.dtype is torch.int32
    return _Pool.apply(table, blocks.contiguous())


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, blocks: Tensor) -> Tensor:
        y = table.new_empty(len(blocks), table.shape[1])
        run(y.dtype, "pool_forward", *blocks.shape, y.shape[1], table, blocks, y)
        ctx.save_for_backward(table, blocks, y)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None]:
        table, blocks, y = ctx.saved_tensors
        d_table, given = torch.empty_like(table), (table, blocks, y, dy.contiguous())
        run(y.dtype, "pool_backward", *blocks.shape, y.shape[1], *given, len(table), d_table)
        return d_table, None
