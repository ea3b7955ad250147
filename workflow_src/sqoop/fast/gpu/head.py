"""logits = linear(ReLU(BN(linear(p)))) in training.

A program has the whole batch for a few units.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from sqoop.fast.gpu import calls
from sqoop.fast.gpu.norm import remember
from sqoop.fast.gpu.tiles import add_to, dot, relu

UNITS = 16
LARGEST_BATCH = 128


def covers(p: Tensor, decide: Any) -> bool:
    """Whether `decide` is the pooling classifier's own layers in training, and suits `p`."""
    if [type(layer) for layer in decide] != [nn.Linear, nn.BatchNorm1d, nn.ReLU, nn.Linear]:
        return False
    first, norm, _, last = decide
    trains = norm.training and norm.affine and norm.track_running_stats
    return (
        trains
        and norm.momentum is not None
        and first.bias is None
        and last.bias is not None
        and last.out_features == 2
        and calls.takes(p, decide.parameters())
        and calls.can_differentiate([p, *decide.parameters()], p.dtype)
        and calls.is_tile(len(p), LARGEST_BATCH)
        and calls.is_tile(first.out_features)
    )


@calls.operation("head")
def head(p: Tensor, decide: Any) -> Tensor:
    """[B, inputs] to [B, 2] in fp32."""
    first, norm, _, last = decide
    return _Head.apply(p, first.weight, norm.weight, norm.bias, last.weight, last.bias, norm)


class _Head(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, p: Tensor, *given: Any) -> Tensor:
        w, gamma, beta, last, bias, norm = given
        (batch, inputs), hidden = p.shape, len(w)
        logits = w.new_zeros(batch, 2)
        unit, inverse = w.new_empty(batch, hidden), w.new_empty(hidden)
        _forward[(hidden // UNITS,)](
            p, w, gamma, beta, last, bias, logits, unit, inverse, norm.running_mean,
            norm.running_var, norm.num_batches_tracked, norm.eps, norm.momentum,
            batch, inputs, hidden, UNITS, num_stages=2,
        )  # fmt: skip
        ctx.save_for_backward(p, w, gamma, beta, last, unit, inverse)
        return logits

    @staticmethod
    @calls.only_once
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        p, w, gamma, beta, last, unit, inverse = ctx.saved_tensors
        (batch, inputs), hidden = p.shape, len(w)
        dp, dw, dgamma, dbeta, dlast = map(torch.empty_like, (p, w, gamma, beta, last))
        dz, dbias = p.new_empty(batch, hidden), w.new_empty(2)
        _backward[(hidden // UNITS,)](
            g.contiguous(), p, gamma, beta, last, unit, inverse, dz, dw, dgamma, dbeta, dlast,
            dbias, batch, inputs, hidden, UNITS, num_stages=2,
        )  # fmt: skip
        _of_input[(inputs // UNITS,)](dz, w, dp, batch, inputs, hidden, UNITS, num_stages=2)
        return dp, dw, dgamma, dbeta, dlast, dbias, None


@triton.jit
def _forward(
    p, w, gamma, beta, last, bias, logits, unit, inverse, means, variances, batches, eps, momentum,
    BATCH: tl.constexpr, INPUTS: tl.constexpr, HIDDEN: tl.constexpr, UNITS: tl.constexpr,
):  # fmt: skip
    """`unit` receives the hidden layer with zero mean and unit variance."""
    BLOCK: tl.constexpr = min(INPUTS, 128)
    b, u = tl.arange(0, BATCH), tl.program_id(0) * UNITS + tl.arange(0, UNITS)
    z = tl.zeros((BATCH, UNITS), tl.float32)
    for start in range(0, INPUTS, BLOCK):
        k = start + tl.arange(0, BLOCK)
        x = tl.load(p + b[:, None] * INPUTS + k[None, :])
        z = dot(x, tl.load(w + u[None, :] * INPUTS + k[:, None]).to(x.dtype), z)
    mean = tl.sum(z, 0) / BATCH
    z -= mean[None, :]
    variance = tl.sum(z * z, 0) / BATCH
    remember(means, variances, batches, u, mean, variance, BATCH, momentum)
    tl.store(inverse + u, tl.rsqrt(variance + eps))
    z *= tl.rsqrt(variance + eps)[None, :]
    tl.store(unit + b[:, None] * HIDDEN + u[None, :], z)
    h = z * tl.load(gamma + u)[None, :] + tl.load(beta + u)[None, :]
    h = relu(h)
    for answer in tl.static_range(2):
        share = tl.sum(h * tl.load(last + answer * HIDDEN + u)[None, :], 1)
        add_to(logits + 2 * b + answer, share + tl.load(bias + answer, tl.program_id(0) == 0, 0.0))


@triton.jit
def _backward(
    g, p, gamma, beta, last, unit, inverse, dz, dw, dgamma, dbeta, dlast, dbias,
    BATCH: tl.constexpr, INPUTS: tl.constexpr, HIDDEN: tl.constexpr, UNITS: tl.constexpr,
):  # fmt: skip
    BLOCK: tl.constexpr = min(INPUTS, 128)
    b, u = tl.arange(0, BATCH), tl.program_id(0) * UNITS + tl.arange(0, UNITS)
    z, scale = tl.load(unit + b[:, None] * HIDDEN + u[None, :]), tl.load(gamma + u)
    h = tl.maximum(z * scale[None, :] + tl.load(beta + u)[None, :], 0.0)
    dh = tl.zeros((BATCH, UNITS), tl.float32)
    for answer in tl.static_range(2):
        of_logit = tl.load(g + 2 * b + answer)
        dh += of_logit[:, None] * tl.load(last + answer * HIDDEN + u)[None, :]
        tl.store(dlast + answer * HIDDEN + u, tl.sum(of_logit[:, None] * h, 0))
        tl.store(dbias + answer, tl.sum(of_logit), tl.program_id(0) == 0)
    dh = tl.where(h > 0, dh, 0.0)
    plain, centred = tl.sum(dh, 0), tl.sum(dh * z, 0)
    tl.store(dbeta + u, plain)
    tl.store(dgamma + u, centred)
    dh -= (plain[None, :] + z * centred[None, :]) / BATCH
    of_z = (dh * (scale * tl.load(inverse + u))[None, :]).to(dz.dtype.element_ty)
    tl.store(dz + b[:, None] * HIDDEN + u[None, :], of_z)
    for start in range(0, INPUTS, BLOCK):
        k = start + tl.arange(0, BLOCK)
        x = tl.load(p + b[:, None] * INPUTS + k[None, :])
        tl.store(
            dw + u[:, None] * INPUTS + k[None, :],
            dot(tl.trans(of_z), x, tl.zeros((UNITS, BLOCK), tl.float32)),
        )


@triton.jit
def _of_input(
    dz, w, dp, BATCH: tl.constexpr, INPUTS: tl.constexpr, HIDDEN: tl.constexpr, UNITS: tl.constexpr
):
    BLOCK: tl.constexpr = min(HIDDEN, 256)
    b, k = tl.arange(0, BATCH), tl.program_id(0) * UNITS + tl.arange(0, UNITS)
    acc = tl.zeros((BATCH, UNITS), tl.float32)
    for start in range(0, HIDDEN, BLOCK):
        u = start + tl.arange(0, BLOCK)
        of_z = tl.load(dz + b[:, None] * HIDDEN + u[None, :])
        acc = dot(of_z, tl.load(w + u[:, None] * INPUTS + k[None, :]).to(of_z.dtype), acc)
    tl.store(dp + b[:, None] * INPUTS + k[None, :], acc.to(dp.dtype.element_ty))
