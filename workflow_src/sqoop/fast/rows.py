"""Sums of a table's rows, picked by index. Their gradient is such a sum too."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sqoop.storage import Array


def sum_rows(table: Tensor, index: Array) -> Tensor:
    """For [n, k] indices into [rows, C], the n sums of k rows."""
    return _SumRows.apply(table, index)


def spread_rows(rows: Tensor, index: Array, size: int, weights: Tensor | None = None) -> Tensor:
    """The transpose of `sum_rows`: add row i to each of the `size` rows that `index[i]` names.

    Sorted, that is one `embedding_bag`, which is several times as quick as `index_add`.
    """
    flat = index.ravel()
    order = _argsort(flat, size)
    ends = np.bincount(flat, minlength=size).cumsum()
    return functional.embedding_bag(
        torch.from_numpy(order // index.shape[1]),
        rows.contiguous(),
        torch.from_numpy(np.concatenate([[0], ends[:-1]])),
        mode="sum",
        per_sample_weights=None if weights is None else weights.flatten()[torch.from_numpy(order)],
    )


def _argsort(keys: Array, size: int) -> Array:
    """Stable. NumPy has a radix sort for 16 bits, and sorts packed integers faster than indices."""
    if size <= 2**16:
        return keys.astype(np.uint16).argsort(kind="stable")
    packed = keys.astype(np.int64) << 32 | np.arange(len(keys))
    packed.sort()
    return packed & 2**32 - 1


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Array) -> Tensor:
        ctx.index, ctx.size = index, len(table)
        return functional.embedding_bag(torch.from_numpy(index), table.detach(), mode="sum")

    @staticmethod
    def backward(ctx: Any, of_sums: Tensor) -> tuple[Tensor, None]:
        exact = of_sums.to(torch.promote_types(of_sums.dtype, torch.float32))  # sums can be long
        return spread_rows(exact, ctx.index, ctx.size).to(of_sums.dtype), None
