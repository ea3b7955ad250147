"""A 1x1 convolution of one or two maps, with its bias and ReLU."""

from typing import Any

import torch
from torch import Tensor

from sqoop.fast.native.calls import covers, run

_PIECES = 16


def join(left: Tensor, right: Tensor | None, weight: Tensor, bias: Tensor) -> Tensor:
    """ReLU([left; right] weight + bias) for [B, H, W, C] maps, or ReLU(left weight + bias).

    `weight` is [channels of the maps given, outputs]. `bias` is [outputs] or [H, W, outputs].
    """
    assert covers(left, left.shape[3], weight.shape[1])
    assert right is None or right.shape == left.shape
    assert len(weight) == left.shape[3] * (1 if right is None else 2)
    return _Join.apply(left, right, weight.contiguous(), bias.contiguous())


class _Join(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor | None, w: Tensor, bias: Tensor) -> Tensor:
        (batch, height, width, inputs), outputs = left.shape, w.shape[1]
        s, stride = left.new_empty(batch, height, width, outputs), outputs if bias.ndim > 1 else 0
        ctx.sizes, ctx.bias = (batch, height * width, inputs, outputs), (bias.shape, stride)
        run(s.dtype, "join_forward", *ctx.sizes, left, right, w, bias, stride, s)
        ctx.save_for_backward(left, right, w, s)
        return s

    @staticmethod
    def backward(ctx: Any, ds: Tensor) -> tuple[Tensor | None, ...]:
        (left, right, w, s), (shape, stride) = ctx.saved_tensors, ctx.bias
        d_maps = torch.empty_like(left), None if right is None else torch.empty_like(right)
        parts = s.new_empty(min(_PIECES, len(s)), w.numel() + shape.numel())
        d_both = torch.empty_like(parts[0])
        given = left, right, w, stride, s, ds.contiguous()
        run(s.dtype, "join_backward", *ctx.sizes, *given, *d_maps, *parts.shape, parts, d_both)
        return *d_maps, d_both[: w.numel()].view_as(w), d_both[w.numel() :].view(shape)
