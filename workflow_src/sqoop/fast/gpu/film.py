"""All of FiLM's blocks, as one function. Each is

    u = ReLU(1x1 conv of [x; coords]);  out = u + ReLU((1 + gamma) . BN(conv(u)) + beta)

The 3x3 convolution's bias cancels in training, so it only shifts the running mean and has no
gradient.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from sqoop.fast.gpu import calls
from sqoop.fast.gpu.conv import add_weight_gradient, conv
from sqoop.fast.gpu.norm import remember, statistics
from sqoop.fast.gpu.tables import Table
from sqoop.fast.gpu.tiles import add_to, cast_all, convolve, dot, relu, tuned_for_picture, zeros_for


def covers(h: Tensor, modulation: Tensor, blocks: Any) -> bool:
    """Whether the kernels suit the map `h`, and every block has its width."""
    width, norms = h.shape[1], [block.norm for block in blocks]
    return (
        calls.takes(h, blocks.parameters())
        and calls.is_module_map(h, width)
        and modulation.shape == (len(h), len(blocks) * 2 * width)
        and all(block.conv.weight.shape == (width, width, 3, 3) for block in blocks)
        and calls.can_differentiate([h, modulation, *blocks.parameters()], h.dtype, norms)
    )


@calls.operation("film")
def film_blocks(h: Tensor, modulation: Tensor, blocks: Any) -> Tensor:
    """`modulation` is [B, blocks * 2 * width]: each block's gamma, and then its beta."""
    parameters = [
        p
        for b in blocks
        for p in (b.project.weight.flatten(1).contiguous(), b.project.bias, b.conv.weight)
    ]
    return _Blocks.apply(h, modulation.float().contiguous(), blocks, *parameters)


class _Blocks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, modulation: Tensor, blocks: Any, *given: Tensor) -> Tensor:
        (batch, width, side, _), saved = h.shape, []
        table, x = Table(batch, side), h.permute(0, 2, 3, 1).contiguous().flatten(0, 2)
        kernels = cast_all(
            [w.permute(0, 2, 3, 1).flatten(1, 2).contiguous() for w in given[2::3]], h.dtype
        )
        all_sums = zeros_for([2 * width] * len(blocks), h, torch.float32)
        programs, options = tuned_for_picture("join", batch, side)
        for k, block in enumerate(blocks):
            (u, out), norm = x.new_empty(2, *x.shape), block.norm
            sums = all_sums[k] if norm.training else None
            _project[(programs,)](x, *given[3 * k : 3 * k + 2], u, side, width, **options)
            raw = conv(u, table, kernels[k], table, sums)
            _modulate[(programs,)](
                raw, u, out, modulation[:, 2 * k * width :], sums, block.conv.bias,
                norm.running_mean, norm.running_var, norm.num_batches_tracked, float(len(x)),
                norm.eps, norm.momentum, modulation.shape[1], side, width, **options,
            )  # fmt: skip
            saved.append((x, given[3 * k], u, kernels[k], raw, sums, norm.eps))
            x = out
        ctx.saved, ctx.modulation = saved, modulation
        return x.view(batch, side, side, width).permute(0, 3, 1, 2)

    @staticmethod
    @calls.only_once
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (saved, modulation), (batch, width, side, _) = (ctx.saved, ctx.modulation), gradient.shape
        ctx.saved, table = None, Table(batch, side)
        found: list[Tensor] = []
        g = gradient.permute(0, 2, 3, 1).contiguous().flatten(0, 2)
        sizes = [width * (width + 2), width, 9 * width**2, 2 * width] * len(saved)
        *zeros, dmodulation = zeros_for([*sizes, modulation.numel()], g, torch.float32)
        dmodulation = dmodulation.view_as(modulation)
        for k, (x, w, u, kernel, raw, sums, eps) in reversed(list(enumerate(saved))):
            dw, dbias, dkernel, dsums = zeros[4 * k : 4 * k + 4]
            draw, dx = x.new_empty(2, *x.shape)
            programs, options = tuned_for_picture("join", batch, side)
            for out in (None, draw):
                _modulate_backward[(programs,)](
                    g, raw, out, modulation[:, 2 * k * width :], dmodulation[:, 2 * k * width :],
                    sums, dsums, float(len(x)), eps, modulation.shape[1], side, width, **options,
                )  # fmt: skip
            add_weight_gradient(dkernel, draw, table, u, table)
            programs, options = tuned_for_picture("join backward", batch, side)
            _project_backward[(programs,)](
                draw, g, kernel, u, x, w, dx, dw, dbias, side, width, **options
            )
            g, dkernel = dx, dkernel.view(width, 3, 3, width).permute(0, 3, 1, 2)
            found = [dw.view_as(w), dbias, dkernel, *found]
        return g.view(batch, side, side, width).permute(0, 3, 1, 2), dmodulation, None, *found


@triton.jit
def _tile(SIDE: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr):
    """This program's picture, its rows, their offsets, and their two coordinates."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    y, x = rows // SIDE % SIDE * (2 / (SIDE - 1)) - 1, rows % SIDE * (2 / (SIDE - 1)) - 1
    at = rows[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    return tl.program_id(0) // (SIDE * SIDE // ROWS), rows, at, y[:, None], x[:, None]


@triton.jit
def _project(x, w, bias, u, SIDE: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr):
    _, _, at, row, column = _tile(SIDE, WIDTH, ROWS)
    c, value = tl.arange(0, WIDTH), tl.load(x + at)
    w += c[None, :] * (WIDTH + 2)
    acc = dot(value, tl.load(w + c[:, None]).to(value.dtype), tl.zeros((ROWS, WIDTH), tl.float32))
    acc += row * tl.load(w + WIDTH) + column * tl.load(w + WIDTH + 1) + tl.load(bias + c)[None, :]
    tl.store(u + at, relu(acc).to(value.dtype))


@triton.jit
def _modulate(
    raw, u, out, modulation, sums, bias, means, variances, batches, pixels, eps, momentum,
    STRIDE: tl.constexpr, SIDE: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    picture, _, at, _, _ = _tile(SIDE, WIDTH, ROWS)
    c = tl.arange(0, WIDTH)
    if sums is None:
        mean, variance = tl.load(means + c) - tl.load(bias + c), tl.load(variances + c)
    else:
        mean, variance = statistics(sums, pixels, c, WIDTH)
        if tl.program_id(0) == 0:
            remember(
                means, variances, batches, c, mean + tl.load(bias + c), variance, pixels, momentum
            )
    unit = (tl.load(raw + at).to(tl.float32) - mean[None, :]) * tl.rsqrt(variance + eps)[None, :]
    modulation += picture * STRIDE + c[None, :]
    change = relu(unit * (1 + tl.load(modulation)) + tl.load(modulation + WIDTH))
    tl.store(out + at, (tl.load(u + at).to(tl.float32) + change).to(out.dtype.element_ty))


@triton.jit
def _modulate_backward(
    g, raw, draw, modulation, dmodulation, sums, dsums, pixels, eps,
    STRIDE: tl.constexpr, SIDE: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    """With no `draw`, this is the first pass, which adds up `dmodulation` and `dsums`."""
    picture, _, at, _, _ = _tile(SIDE, WIDTH, ROWS)
    c = tl.arange(0, WIDTH)
    mean, variance = statistics(sums, pixels, c, WIDTH)
    inverse, gain = tl.rsqrt(variance + eps), 1 + tl.load(modulation + picture * STRIDE + c)
    unit = (tl.load(raw + at).to(tl.float32) - mean[None, :]) * inverse[None, :]
    is_open = unit * gain[None, :] + tl.load(modulation + picture * STRIDE + WIDTH + c)[None, :] > 0
    passed = tl.where(is_open, tl.load(g + at).to(tl.float32), 0.0)
    if draw is None:
        plain, centred = tl.sum(passed, 0), tl.sum(passed * unit, 0)
        add_to(dmodulation + picture * STRIDE + c, centred)
        add_to(dmodulation + picture * STRIDE + WIDTH + c, plain)
        add_to(dsums + c, gain * plain)
        add_to(dsums + WIDTH + c, gain * centred)
    else:
        lost = tl.load(dsums + c)[None, :] + unit * tl.load(dsums + WIDTH + c)[None, :]
        out = inverse[None, :] * (gain[None, :] * passed - lost / pixels)
        tl.store(draw + at, out.to(draw.dtype.element_ty))


@triton.jit
def _project_backward(
    draw, g, kernel, u, x, w, dx, dw, dbias,
    SIDE: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    """Back through a block's two convolutions, from the gradients for `raw` and for its output."""
    _, rows, at, row, column = _tile(SIDE, WIDTH, ROWS)
    c = tl.arange(0, WIDTH)
    du = convolve(draw, None, rows, kernel, c, SIDE, 3, WIDTH, -1, WIDTH, 9 * WIDTH, 1)
    du = tl.where(tl.load(u + at) > 0, du + tl.load(g + at).to(tl.float32), 0.0)
    add_to(dbias + c, tl.sum(du, 0))
    add_to(dw + c * (WIDTH + 2) + WIDTH, tl.sum(du * row, 0))
    add_to(dw + c * (WIDTH + 2) + WIDTH + 1, tl.sum(du * column, 0))
    value, square = tl.load(x + at), c[:, None] * (WIDTH + 2) + c[None, :]
    rounded = du.to(value.dtype)
    add_to(dw + square, dot(tl.trans(rounded), value, tl.zeros((WIDTH, WIDTH), tl.float32)))
    acc = dot(rounded, tl.load(w + square).to(value.dtype), tl.zeros((ROWS, WIDTH), tl.float32))
    tl.store(dx + at, acc.to(value.dtype))
