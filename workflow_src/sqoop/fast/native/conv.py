"""A 3x3 convolution whose weights all examples share."""

from math import ceil
from typing import Any

import torch
from torch import Tensor, nn

from sqoop.fast.native.calls import covers, run

TILES_IN_A_PIECE = 128  # enough to pay for transforming the weights, and few enough for the cache


def examples_in_a_piece(height: int, width: int) -> int:
    tiles = ceil(height / 4) * ceil(width / 4)
    return max(1, TILES_IN_A_PIECE // tiles)


def convolve(x: Tensor, conv: nn.Conv2d, gate: Tensor | None = None, relu: bool = False) -> Tensor:
    """`conv` of [B, H, W, C] maps, whose channels are first multiplied by the [B, C] `gate`."""
    assert covers(x, conv.in_channels, conv.out_channels)
    assert x.shape[3] == conv.in_channels and (gate is None or gate.shape == x.shape[::3])
    return _Convolve.apply(x, gate, conv.weight, conv.bias, relu)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, gate: Tensor | None, weight: Tensor, bias: Tensor | None, relu: bool
    ) -> Tensor:
        taps, y = weight.permute(2, 3, 1, 0).contiguous(), x.new_empty(*x.shape[:3], len(weight))
        pieces = ceil(len(x) / examples_in_a_piece(*x.shape[1:3]))
        ctx.sizes = *x.shape, len(weight), pieces
        run(x.dtype, "conv_forward", *ctx.sizes, x, gate, taps, bias, relu, y)
        ctx.save_for_backward(x, gate, taps, y if relu else None)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, gate, taps, y), (inputs, outputs, pieces) = ctx.saved_tensors, ctx.sizes[3:]
        dx, d_gate = torch.empty_like(x), None if gate is None else torch.empty_like(gate)
        d_both = x.new_empty(9 * inputs + 1, outputs)
        results = dx, d_gate, x.new_empty(pieces, *d_both.shape), d_both
        run(x.dtype, "conv_backward", *ctx.sizes, x, gate, taps, y, dy.contiguous(), *results)
        d_weight = d_both[:-1].view_as(taps).permute(3, 2, 0, 1)
        return dx, d_gate, d_weight, d_both[-1] if ctx.needs_input_grad[3] else None, None
