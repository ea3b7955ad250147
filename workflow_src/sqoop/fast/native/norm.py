"""Batch norm, with the ReLU and the skip connection that may follow it."""

from math import ceil
from typing import Any

import torch
from torch import Tensor, nn

from sqoop.fast.native.calls import covers, run

_VALUES_IN_A_PIECE = 2**14


def normalise(
    x: Tensor,
    norm: nn.BatchNorm2d,
    relu: bool = False,
    counts: Tensor | None = None,
    modulation: tuple[Tensor, Tensor] | None = None,
    skip: Tensor | None = None,
) -> Tensor:
    """`norm` of x, whose channels come last. Row r of x stands for `counts[r]` pixels.

    `modulation` is a scale and a shift for each example, both [B, C], for a `norm` that has none.
    """
    assert covers(x, x.shape[-1])
    assert x.shape[-1] == norm.num_features and norm.num_batches_tracked is not None
    gamma, beta = modulation or (norm.weight, norm.bias)
    if gamma is None:
        gamma, beta = x.new_ones(norm.num_features), x.new_zeros(norm.num_features)
    if norm.training:
        norm.num_batches_tracked.add_(1)
    return _Normalise.apply(x, gamma.contiguous(), beta.contiguous(), skip, counts, norm, relu)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        gamma: Tensor,
        beta: Tensor,
        skip: Tensor | None,
        counts: Tensor | None,
        norm: Any,
        relu: bool,
    ) -> Tensor:
        channels, y = x.shape[-1], torch.empty_like(x)
        groups, rows = gamma.numel() // channels, x.numel() // gamma.numel()
        length = max(1, _VALUES_IN_A_PIECE // channels)
        sums = x.new_empty(groups * ceil(rows / length), 2, channels)
        ctx.sizes = groups, rows, channels, length
        ctx.state = relu, norm.training, sums, x.new_empty(2, channels)
        given = x, counts, gamma, beta
        running = float(norm.eps), float(norm.momentum), norm.running_mean, norm.running_var
        run(x.dtype, "norm_forward", *ctx.sizes, *given, *ctx.state, skip, *running, y)
        ctx.save_for_backward(*given)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, counts, gamma, beta = given = ctx.saved_tensors
        pixels = x.numel() // x.shape[-1] if counts is None else int(counts.sum())
        results = torch.empty_like(x), torch.empty_like(gamma), torch.empty_like(beta)
        more = pixels, x.new_empty(2, x.shape[-1]), dy.contiguous()
        run(x.dtype, "norm_backward", *ctx.sizes, *given, *ctx.state, *more, *results)
        return *results, dy if ctx.needs_input_grad[3] else None, None, None, None
