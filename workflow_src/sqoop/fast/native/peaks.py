"""The largest values and the statistics of a wide 1x1 convolution, without its output."""

from typing import Any

import torch
from torch import Tensor

from sqoop.fast.native.calls import covers, run

_PIECES = 8


def peaks(cells: Tensor, weight: Tensor, measure: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Of z = [B, n, C] `cells` times [wide, C] `weight`: each example's largest z [B, wide].

    Also returns z's mean and variance over the batch, each [wide], which are 0 unless `measure`.
    """
    assert covers(cells, *weight.shape) and cells.shape[2] == weight.shape[1]
    with torch.autocast("cpu", enabled=False):
        return _Peaks.apply(cells, weight.contiguous(), measure)


class _Peaks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, measure: bool) -> tuple[Tensor, Tensor, Tensor]:
        (batch, cells, inputs), rows = x.shape, x.shape[0] * x.shape[1]
        largest, winners = x.new_empty(batch, len(w)), x.new_empty(batch, len(w))
        run(x.dtype, "peaks_forward", *x.shape, len(w), x, w, torch.empty_like(w), largest, winners)
        mean, products = x.new_zeros(inputs), x.new_zeros(inputs, inputs)
        if measure:
            parts = x.new_empty(_PIECES, inputs, inputs)
            run(x.dtype, "moments", rows, inputs, x, _PIECES, parts, mean, products)
        covariance = w @ products / (batch * cells)  # of z with x
        ctx.save_for_backward(x, w, winners, mean, covariance)
        return largest, w @ mean, (covariance * w).sum(1).clamp_min(0)

    @staticmethod
    def backward(
        ctx: Any, d_largest: Tensor, d_mean: Tensor, d_variance: Tensor
    ) -> tuple[Tensor, Tensor, None]:
        x, w, winners, mean, covariance = ctx.saved_tensors
        rows, twice = x.shape[0] * x.shape[1], 2 * d_variance[:, None]
        slope, shift = w.T @ (twice / rows * w), d_mean @ w / rows
        dx, dw, parts = torch.empty_like(x), torch.empty_like(w), w.new_empty(_PIECES, *w.shape)
        given = x, w, winners, d_largest.contiguous(), mean, slope, shift
        run(x.dtype, "peaks_backward", *x.shape, len(w), *given, _PIECES, parts, dx, dw)
        return dx, dw.addr_(d_mean, mean).addcmul_(twice, covariance), None
