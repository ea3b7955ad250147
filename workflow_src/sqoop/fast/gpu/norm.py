"""y = ReLU(pool(BN(x))) on a table's rows, where the 2x2 max pooling is optional."""

import triton
import triton.language as tl
from torch import Tensor, nn

from sqoop.fast.gpu.tables import Table
from sqoop.fast.gpu.tiles import add_to, pixels_of, relu, row_count, tuned


@triton.jit
def statistics(sums, pixels, channels, WIDTH: tl.constexpr):
    """The batch's mean and variance, from each channel's sum and sum of squares."""
    mean = tl.load(sums + channels) / pixels
    return mean, tl.maximum(tl.load(sums + WIDTH + channels) / pixels - mean * mean, 0.0)


@triton.jit
def remember(means, variances, batches, channels, mean, variance, pixels, momentum):
    """Move the running statistics towards the batch's. One program calls it for each channel."""
    old_mean, old_variance = tl.load(means + channels), tl.load(variances + channels)
    tl.store(means + channels, old_mean + momentum * (mean - old_mean))
    unbiased = variance * (pixels / (pixels - 1.0))
    tl.store(variances + channels, old_variance + momentum * (unbiased - old_variance))
    if tl.min(channels) == 0:
        tl.store(batches, tl.load(batches) + 1)


@triton.jit
def _child(units, k: tl.constexpr, listed, SIDE: tl.constexpr, POOLED: tl.constexpr):
    """The row of the k-th pixel that is pooled into each of `units`."""
    if POOLED == 1 or listed is not None:
        rows = POOLED * units + k
    else:
        rows = (units // (SIDE // 2) * 2 + k // 2) * SIDE + units % (SIDE // 2) * 2 + k % 2
    return rows


@triton.jit
def _winners(
    x, units, exists, channels, scale, listed,
    SIDE: tl.constexpr, WIDTH: tl.constexpr, POOLED: tl.constexpr,
):  # fmt: skip
    """The input that comes out largest in each unit, and its pixel. The first wins a tie."""
    at = x + channels[None, :]
    best = tl.load(at + _child(units, 0, listed, SIDE, POOLED)[:, None] * WIDTH, exists, 0.0)
    best, which = best.to(tl.float32), tl.zeros(best.shape, tl.int32)
    for k in tl.static_range(1, POOLED):
        other = tl.load(at + _child(units, k, listed, SIDE, POOLED)[:, None] * WIDTH, exists, 0.0)
        wins = (other.to(tl.float32) - best) * scale > 0
        best, which = tl.where(wins, other.to(tl.float32), best), tl.where(wins, k, which)
    return best, which


def normalise(
    x: Tensor, before: Table, after: Table, norm: nn.BatchNorm2d, sums: Tensor | None
) -> Tensor:
    """With `sums` from the convolution it trains. Without them it uses the running statistics."""
    width = x.shape[1]
    y = after.new(width, x, x.dtype)
    programs, options = tuned("norm", after.capacity)
    _normalise[programs, triton.cdiv(width, 64)](
        x, y, sums, norm.weight, norm.bias, norm.running_mean, norm.running_var,
        norm.num_batches_tracked, after.listed, after.fixed, float(before.batch * before.side**2),
        norm.eps, norm.momentum, before.side, width, (before.side // after.side) ** 2, **options,
    )  # fmt: skip
    return y


@triton.jit
def _normalise(
    x, y, sums, gamma, beta, means, variances, batches, listed, fixed, pixels, eps, momentum,
    SIDE: tl.constexpr, WIDTH: tl.constexpr, POOLED: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    BLOCK: tl.constexpr = min(WIDTH, 64)
    count, channels = row_count(fixed, listed, 1), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    if sums is None:
        mean, variance = tl.load(means + channels), tl.load(variances + channels)
    else:
        mean, variance = statistics(sums, pixels, channels, WIDTH)
    scale = (tl.load(gamma + channels) * tl.rsqrt(variance + eps))[None, :]
    shift = tl.load(beta + channels)[None, :] - mean[None, :] * scale
    for start in range(tl.program_id(0) * ROWS, count, tl.num_programs(0) * ROWS):
        units = start + tl.arange(0, ROWS)
        exists = (units < count)[:, None]
        best, _ = _winners(x, units, exists, channels, scale, listed, SIDE, WIDTH, POOLED)
        out = relu(best * scale + shift)
        tl.store(y + units[:, None] * WIDTH + channels[None, :], out.to(y.dtype.element_ty), exists)
    if sums is not None and tl.program_id(0) == 0:
        remember(means, variances, batches, channels, mean, variance, pixels, momentum)


def normalise_backward(
    g: Tensor,
    x: Tensor,
    before: Table,
    after: Table,
    norm: nn.BatchNorm2d,
    sums: Tensor,
    dgamma: Tensor,
    dbeta: Tensor,
) -> Tensor:
    """The gradient for `x`. A first pass adds up `dgamma` and `dbeta`, which the second needs."""
    width = x.shape[1]
    dx = before.new(width, x, x.dtype)
    for name, out in (("norm sums", None), ("norm", dx)):
        programs, options = tuned(name, after.capacity)
        _backward[programs, triton.cdiv(width, 64)](
            g, x, out, dgamma, dbeta, sums, norm.weight, norm.bias, after.listed, after.covered,
            after.fixed, after.batch, float(before.batch * before.side**2), norm.eps, before.side,
            width, (before.side // after.side) ** 2, **options,
        )  # fmt: skip
    return dx


@triton.jit
def _backward(
    g, x, dx, dgamma, dbeta, sums, gamma, beta, listed, covered, fixed, batch, pixels, eps,
    SIDE: tl.constexpr, WIDTH: tl.constexpr, POOLED: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    BLOCK: tl.constexpr = min(WIDTH, 64)
    count, channels = row_count(fixed, listed, 1), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mean, variance = statistics(sums, pixels, channels, WIDTH)
    inverse = tl.rsqrt(variance + eps)
    scale = (tl.load(gamma + channels) * inverse)[None, :]
    shift = tl.load(beta + channels)[None, :] - mean[None, :] * scale
    if dx is None:
        plain, centred = tl.zeros((ROWS, BLOCK), tl.float32), tl.zeros((ROWS, BLOCK), tl.float32)
    else:  # every pixel's gradient loses offset + slope * (x - mean), through the statistics
        offset = (tl.load(dbeta + channels) / pixels)[None, :]
        slope = (tl.load(dgamma + channels) * inverse / pixels)[None, :]
    for start in range(tl.program_id(0) * ROWS, count, tl.num_programs(0) * ROWS):
        units = start + tl.arange(0, ROWS)
        exists = (units < count)[:, None]
        best, which = _winners(x, units, exists, channels, scale, listed, SIDE, WIDTH, POOLED)
        passed = tl.load(g + units[:, None] * WIDTH + channels[None, :], exists, 0.0)
        passed = tl.where(best * scale + shift > 0, passed.to(tl.float32), 0.0)
        if dx is None:
            plain += passed
            centred += passed * (best - mean[None, :])
        else:
            copies = pixels_of(units, count, covered, fixed, batch, 1)[:, None]
            for k in tl.static_range(POOLED):
                at = _child(units, k, listed, SIDE, POOLED)[:, None] * WIDTH + channels[None, :]
                value = best if POOLED == 1 else tl.load(x + at, exists, 0.0).to(tl.float32)
                lost = copies * (offset + slope * (value - mean[None, :]))
                out = scale * (tl.where(which == k, passed, 0.0) - lost)
                tl.store(dx + at, out.to(dx.dtype.element_ty), exists)
    if dx is None:
        add_to(dbeta + channels, tl.sum(plain, 0))
        add_to(dgamma + channels, tl.sum(centred, 0) * inverse)
