"""Batch norm from its statistics alone: folded into the layer before it, or over weighted rows."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sqoop.models.layers import BatchNorm, remember


def exact_product(left: Tensor, right: Tensor) -> Tensor:
    """A batched matrix product that stays in fp32, since statistics are never taken in bf16.

    Autocast leaves operations in place alone. Switching it off here would have the same effect,
    but keep the compiled step out of torch's cache.
    """
    return left.new_zeros(*left.shape[:2], right.shape[2]).baddbmm_(left, right, beta=0)


def scale_and_shift(
    norm: nn.BatchNorm2d, mean: Tensor, variance: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """What `norm` does to a training batch with these statistics. Updates its running ones."""
    remember(norm, mean, variance, count)
    gamma, beta = (norm.weight, norm.bias) if norm.affine else (1, 0)
    scale = gamma * (variance.clamp_min(0) + norm.eps).rsqrt()
    return scale, beta - mean * scale


def fold(
    weight: Tensor, norm: nn.BatchNorm2d, mean: Tensor, covariance: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """The weight and bias of norm(weight x), given the mean and covariance of x over the batch."""
    variance = (exact_product(weight[None], covariance[None])[0] * weight).sum(1)
    scale, shift = scale_and_shift(norm, (weight * mean).sum(1), variance, count)
    return weight * scale[:, None], shift


def normalise_rows(norm: nn.BatchNorm2d, rows: Tensor, counts: Tensor | None = None) -> Tensor:
    """`norm` of [n, channels], as if the batch had each row `counts` times."""
    if not norm.training:
        statistics = norm.running_mean, norm.running_var
        return functional.batch_norm(rows, *statistics, norm.weight, norm.bias, eps=norm.eps)
    return _Normalise.apply(rows, norm.weight, norm.bias, counts, norm)


class _Normalise(torch.autograd.Function):
    """Written out, the gradient takes a third of the passes over memory that autograd's does."""

    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, gamma: Tensor | None, beta: Tensor, counts: Tensor | None, norm: Any
    ) -> Tensor:
        values = rows.to(norm.running_mean.dtype)
        count = len(rows) if counts is None else int(counts.sum())
        shares = None if counts is None else counts.to(values.dtype)[:, None] / count
        mean = values.mean(0) if shares is None else (values * shares).sum(0)
        centred = values - mean
        squares = centred.square()
        variance = squares.mean(0) if shares is None else squares.mul_(shares).sum(0)
        remember(norm, mean, variance, count)
        inverse = (variance + norm.eps).rsqrt()
        scale = inverse if gamma is None else inverse * gamma
        ctx.save_for_backward(centred, inverse, scale, shares)
        if gamma is None:
            return torch.mul(centred, scale, out=squares).to(rows.dtype)
        return torch.addcmul(beta, centred, scale, out=squares).to(rows.dtype)

    @staticmethod
    def backward(ctx: Any, of_output: Tensor) -> tuple[Tensor | None, ...]:
        centred, inverse, scale, shares = ctx.saved_tensors
        gradient = of_output.to(centred.dtype)
        scratch = gradient * centred
        of_gamma, of_beta = scratch.sum(0) * inverse, gradient.sum(0)
        factor = -scale / len(centred) if shares is None else -scale
        torch.addcmul(of_beta * factor, centred, of_gamma * inverse * factor, out=scratch)
        of_rows = (scratch if shares is None else scratch.mul_(shares)).addcmul_(gradient, scale)
        affine = (of_gamma, of_beta) if ctx.needs_input_grad[1] else (None, None)
        return of_rows.to(of_output.dtype), *affine, None, None


class RowBatchNorm(BatchNorm):
    """The same sums, with their gradient written out."""

    @staticmethod
    def suits(norm: BatchNorm) -> bool:
        frozen = len({p.requires_grad for p in norm.parameters()}) > 1
        return norm.track_running_stats and norm.momentum is not None and not frozen

    def forward(self, input: Tensor) -> Tensor:
        pixels = input.permute(0, 2, 3, 1)
        return normalise_rows(self, pixels.flatten(0, 2)).view(pixels.shape).permute(0, 3, 1, 2)
