"""The Residual module, fused."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sqoop.fast.native.calls import covers, run
from sqoop.fast.native.conv import examples_in_a_piece


def residual(
    words: Tensor, left: Tensor, right: Tensor | None, tables: Sequence[Tensor]
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    """Apply the module to [B, H, W, C] maps once for each row of the [rounds, B] `words`.

    Returns each round's output, and the tables again. If a later call is given the returned
    tables, both calls add their gradients into one set of tensors. Otherwise each call fills a new
    set, of 13 MB at the paper's size, and autograd adds those up.
    """
    assert covers(left, left.shape[3])
    assert words.shape[1] == len(left) and left.shape[3] == tables[0].shape[2]
    assert right is None or right.shape == left.shape
    found = _Residual.apply(words, left, right, *tables)
    return found[: len(words)], found[len(words) :]


def _pieces(words: Tensor, vocabulary: int, most: int) -> tuple[Tensor, Tensor, int]:
    """Cut each word's examples into pieces of at most `most`, and list the longest first.

    Returns the `Piece` structs of residual.c, the examples sorted by word, and how many pieces are
    not their word's first.
    """
    counts, pieces, start, spares = np.bincount(words.numpy()).tolist(), [], 0, 0
    if len(counts) > vocabulary:
        raise IndexError(f"The word {len(counts) - 1} is beyond the module's {vocabulary} words.")
    for word, count in enumerate(counts):
        parts = ceil(count / most)
        for part in range(parts):
            first, end = part * count // parts, (part + 1) * count // parts
            pieces.append((word, start + first, end - first, spares if part else -1))
            spares += bool(part)
        start += count
    pieces.sort(key=lambda piece: -piece[2])
    return torch.from_numpy(np.array(pieces)), words.argsort(stable=True), spares


class _Residual(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, words: Tensor, left: Tensor, right: Tensor | None, *tables: Tensor
    ) -> tuple[Tensor, ...]:
        most = examples_in_a_piece(*left.shape[1:3])
        pieces, order, ctx.spares = _pieces(words.flatten(), len(tables[0]), most)
        s, inner = (left.new_empty(len(words), *left.shape) for _ in range(2))
        y = [torch.empty_like(left) for _ in range(len(words))]
        ctx.plan = *left.shape, len(pieces), pieces, order
        run(s.dtype, "residual_forward", *ctx.plan, left, right, tables, s, inner, y)
        ctx.save_for_backward(left, right, s, inner, *tables, *y)
        ctx.set_materialize_grads(False)
        return *y, *tables

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        left, right, s, inner, *rest = ctx.saved_tensors
        tables, y, later = rest[:6], rest[6:], [g for g in gradients[len(s) :] if g is not None]
        dy = [torch.zeros_like(left) if g is None else g.contiguous() for g in gradients[: len(s)]]
        d_tables = later or [torch.empty_like(table) for table in tables]
        spares = [table.new_empty(ctx.spares, *table.shape[1:]) for table in tables]
        d_left, d_right = torch.empty_like(s), None if right is None else torch.empty_like(s)
        given = *ctx.plan, left, right, tables, s, inner, y, dy
        results = len(s), d_left, d_right, len(tables[0]), not later, d_tables, spares
        run(s.dtype, "residual_backward", *given, *results)
        return None, d_left[0], None if d_right is None else d_right[0], *d_tables
