"""Sums of a table's rows, picked by index. Their gradient is such a sum too."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sqoop.storage import Array

BLOCK = 256  # rows of a table that are multiplied at once; kernels then meet only one shape


def sum_rows(table: Tensor, index: Array) -> Tensor:
    """For [n, k] indices into [rows, C], the n sums of k rows."""
    return _SumRows.apply(table, index)


def spread_rows(
    rows: Tensor, index: Array, size: int, weights: Tensor | None = None, at_once: int = 0
) -> Iterator[Tensor]:
    """The transpose of `sum_rows`: add row i to each of the `size` rows that `index[i]` names.

    Sorted, that is an `embedding_bag`, which is several times as quick as `index_add`. The result
    comes `at_once` rows at a time, so that each piece can be used while it is in the cache.
    """
    flat, rows = index.ravel(), rows.contiguous()
    order = _argsort(flat, size)
    sources = torch.from_numpy(order // index.shape[1])
    shares = None if weights is None else weights.flatten()[torch.from_numpy(order)]
    starts = np.concatenate([[0], np.bincount(flat, minlength=size).cumsum()])
    for first in range(0, size, at_once or size):
        bags = starts[first : first + (at_once or size) + 1]
        span = slice(bags[0], bags[-1])
        yield functional.embedding_bag(
            sources[span],
            rows,
            torch.from_numpy(bags[:-1] - bags[0]),
            mode="sum",
            per_sample_weights=None if shares is None else shares[span],
        )


def sum_products(table: Tensor, weight: Tensor, index: Array) -> Tensor:
    """For [n, k] indices and [C, k, outputs] weights: the sum of table[index[:, j]] weight[:, j].

    Each row of the table meets each of the k matrices once, however often it is picked.
    """
    return _SumProducts.apply(table, weight, index)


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
        (of_table,) = spread_rows(_exact(of_sums), ctx.index, ctx.size)
        return of_table.to(of_sums.dtype), None


class _SumProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, weight: Tensor, index: Array) -> Tensor:
        taps, outputs = weight.shape[1:]
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else table.dtype
        table, matrix = table.detach().to(dtype), weight.detach().flatten(1).to(dtype)
        products = table.new_empty(len(table), taps * outputs)
        for some, out in zip(table.split(BLOCK), products.split(BLOCK), strict=True):
            torch.mm(some, matrix, out=out)
        ctx.save_for_backward(table, matrix)
        ctx.index = taps * index + np.arange(taps)
        rows = products.view(-1, outputs)
        return functional.embedding_bag(torch.from_numpy(ctx.index), rows, mode="sum")

    @staticmethod
    def backward(ctx: Any, of_sums: Tensor) -> tuple[Tensor, Tensor, None]:
        (table, matrix), taps = ctx.saved_tensors, ctx.index.shape[1]
        of_table, of_matrix = torch.empty_like(table), _exact(torch.zeros_like(matrix))
        pieces = spread_rows(_exact(of_sums), ctx.index, taps * len(table), at_once=taps * BLOCK)
        for piece, some, out in zip(pieces, table.split(BLOCK), of_table.split(BLOCK), strict=True):
            of_products = piece.view(len(some), -1).to(table.dtype)
            torch.mm(of_products, matrix.T, out=out)
            of_matrix += some.T @ of_products
        return of_table, of_matrix.unflatten(1, (taps, -1)), None


def _exact(tensor: Tensor) -> Tensor:
    """For long sums, which bf16 would spoil."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
