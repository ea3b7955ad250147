"""All the calls of a network's Residual or Find module, as one function.

    Residual  s = ReLU(join(left, right));  out = ReLU(s + conv(ReLU(conv(s))))
    Find      s = ReLU(join(left, right));  out = ReLU(conv(gate . s))

Maps are dense, and a tile of rows lies within one picture, so it needs only one word's weights.
Every input is a ReLU's output, so the kernel that gives its gradient also applies that ReLU's mask.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from sqoop.fast.gpu.calls import can_differentiate, is_module_map, only_once, operation, takes
from sqoop.fast.gpu.conv import add_weight_gradient
from sqoop.fast.gpu.tables import Table
from sqoop.fast.gpu.tiles import (
    add_to,
    cast_all,
    convolve,
    correlate,
    dot,
    relu,
    tuned_for_picture,
    zeros_for,
)
from sqoop.models.modules import Find, Residual


class Call(NamedTuple):
    """One call of the module. Input 0 is the stem's map, and input k is the output of call k."""

    word: int  # 0, 1 or 2, for X, Y or R
    left: int
    right: int | None = None


_LEAF = Call(0, 0)
WIRINGS = {
    "tree": ((_LEAF, Call(1, 0), Call(2, 1, 2)), (3,)),
    "chain": ((_LEAF, Call(1, 1), Call(2, 2)), (3,)),
    "shortcut": ((_LEAF, Call(1, 1, 0), Call(2, 2, 0)), (3,)),
    "both": ((_LEAF, Call(1, 0), Call(2, 1, 2), Call(1, 1), Call(2, 4)), (3, 5)),
}  # each is its calls, and the numbers of those whose outputs are returned


def covers(h: Tensor, module: Residual | Find) -> bool:
    """Whether the kernels suit the stem's map `h`, and the module's weights have its width."""
    width = h.shape[1]
    if isinstance(module, Residual):
        shapes = [(rows, width) for taps in (2, 9, 9) for rows in (taps * width, 1)]
        fits = [table.shape[1:] for table in module.tables] == shapes
    else:
        fits = module.conv.weight.shape == (width, width, 3, 3)
    fits = fits and takes(h, module.parameters()) and is_module_map(h, width)
    return fits and can_differentiate([h, *module.parameters()], h.dtype)


@operation("modules")
def residual_network(h: Tensor, wiring: str, words: Tensor, module: Residual) -> Any:
    """The outputs that `wiring` returns. `words` is [3 * B], in the order X, Y, R."""
    return _Network.apply(h, wiring, words, None, *module.tables)


@operation("modules")
def find_network(h: Tensor, wiring: str, gates: Tensor, module: Find) -> Any:
    """The outputs that `wiring` returns. `gates` is [3 * B, width], in the order X, Y, R."""
    join, conv = module.join, module.conv
    weights = join.weight.flatten(1).contiguous(), conv.weight.permute(0, 2, 3, 1).contiguous()
    layers = weights[0], join.bias, weights[1], conv.bias
    return _Network.apply(h, wiring, None, gates.contiguous(), *layers)


def _strides(width: int, by_word: bool) -> tuple[tuple[int, int], tuple[int, int, int]]:
    """Of the join's weight by input and output, and of a 3x3 weight by tap, input and output."""
    if by_word:
        return (width, 1), (width**2, width, 1)
    return (1, 2 * width), (width, 1, 9 * width)


class _Network(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, h: Tensor, wiring: str, words: Tensor | None, gates: Tensor | None, *given: Tensor
    ) -> Any:
        (calls, returned), (batch, width, side, _) = WIRINGS[wiring], h.shape
        weights, biases = cast_all(list(given[::2]), h.dtype), given[1::2]
        join_strides, conv_strides = _strides(width, words is not None)
        # `inner` is the input of the last convolution: Residual's middle map, or Find's gated one.
        joined, inner, outputs = h.new_empty(3, len(calls), batch * side**2, width)
        maps = [h.permute(0, 2, 3, 1).contiguous().flatten(0, 2), *outputs]
        for k, call in enumerate(calls):
            word, gate = (_part(t, call.word, batch) for t in (words, gates))
            right = None if call.right is None else maps[call.right]
            programs, options = tuned_for_picture("join", batch, side)
            _join[(programs,)](
                maps[call.left], right, weights[0], biases[0], word, gate, joined[k], inner[k],
                side, width, *join_strides, **options,
            )  # fmt: skip
            programs, options = tuned_for_picture("module conv", batch, side)
            if words is not None:
                _conv[(programs,)](
                    joined[k], weights[1], biases[1], word, None, inner[k], side, width,
                    *conv_strides, **options,
                )  # fmt: skip
            skip = None if words is None else joined[k]
            _conv[(programs,)](
                inner[k], weights[-1], biases[-1], word, skip, outputs[k], side, width,
                *conv_strides, **options,
            )  # fmt: skip
        ctx.saved = wiring, words, gates, weights, joined, inner, maps
        ctx.shapes = h.shape, [t.shape for t in given]
        shape = batch, side, side, width
        return tuple(maps[k].view(shape).permute(0, 3, 1, 2) for k in returned)

    @staticmethod
    @only_once
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (wiring, words, gates, weights, joined, inner, maps), ctx.saved = ctx.saved, None
        (calls, returned), ((batch, width, side, _), shapes) = WIRINGS[wiring], ctx.shapes
        join_strides, (tap, by_in, by_out) = _strides(width, words is not None)
        whole = () if words is None else (2, 4)  # these gradients are written whole, not added up
        sizes = [0 if k in whole else shape.numel() for k, shape in enumerate(shapes)]
        *found, for_gates = zeros_for([*sizes, 3 * batch * width], inner, torch.float32)
        dgates = None if gates is None else for_gates.view(-1, width)
        g_maps = inner.new_empty(len(maps), *inner.shape[1:])
        g_inner = g_maps[1:] if words is None else torch.empty_like(inner)
        for k, gradient in zip(returned, gradients, strict=True):
            rows = gradient.permute(0, 2, 3, 1).flatten(0, 2)
            torch.ops.aten.threshold_backward.grad_input(rows, maps[k], 0, grad_input=g_maps[k])
        begun: set[int | None] = set()  # the inputs that have part of their gradient
        for k, call in reversed(list(enumerate(calls))):
            word, gate, dgate = (_part(t, call.word, batch) for t in (words, gates, dgates))
            if words is not None:
                programs, options = tuned_for_picture("module conv", batch, side)
                _conv_backward[(programs,)](
                    g_maps[k + 1], weights[2], word, inner[k], g_inner[k], found[3], side, width,
                    tap, by_out, by_in, **options,
                )  # fmt: skip
            right = (None, None) if call.right is None else (maps[call.right], g_maps[call.right])
            programs, options = tuned_for_picture("join backward", batch, side)
            _join_backward[(programs,)](
                g_inner[k], g_maps[k + 1], weights[1], weights[0], word, gate, joined[k],
                maps[call.left], g_maps[call.left], *right, found[0], found[1], found[-1], dgate,
                call.left in begun, call.right is not None and call.right in begun, side, width,
                tap, by_out, by_in, *join_strides, **options,
            )  # fmt: skip
            begun |= {call.left, call.right}
        if words is None:
            pictures = Table(len(calls) * batch, side)
            add_weight_gradient(
                found[2], g_inner.flatten(0, 1), pictures, inner.flatten(0, 1), pictures
            )
        else:
            order = _pictures_by_word(words, calls, shapes[0][0])
            found[2], found[4] = _word_gradients(
                order, (g_inner, g_maps[1:]), (joined, inner), side
            )
        dh = g_maps[0].view(batch, side, side, width).permute(0, 3, 1, 2)
        return dh, None, None, dgates, *(g.view(s) for g, s in zip(found, shapes, strict=True))


def _part(rows: Tensor | None, word: int, batch: int) -> Tensor | None:
    return None if rows is None else rows[word * batch : (word + 1) * batch]


@triton.jit
def _tile(words, SIDE: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr):
    """This program's picture, its word (0 if weights are shared), its rows and their offsets."""
    picture = tl.program_id(0) // (SIDE * SIDE // ROWS)
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    word = 0
    if words is not None:
        word = tl.load(words + picture).to(tl.int32)
    return picture, word, rows, rows[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]


@triton.jit
def _join(
    left, right, w, bias, words, gates, joined, gated,
    SIDE: tl.constexpr, WIDTH: tl.constexpr, J_IN: tl.constexpr, J_OUT: tl.constexpr,
    ROWS: tl.constexpr,
):  # fmt: skip
    picture, word, _, at = _tile(words, SIDE, WIDTH, ROWS)
    c = tl.arange(0, WIDTH)
    w += word * 2 * WIDTH * WIDTH + c[:, None] * J_IN + c[None, :] * J_OUT
    acc = dot(tl.load(left + at), tl.load(w), tl.zeros((ROWS, WIDTH), tl.float32))
    if right is not None:
        acc = dot(tl.load(right + at), tl.load(w + WIDTH * J_IN), acc)
    s = relu(acc + tl.load(bias + word * WIDTH + c)[None, :])
    tl.store(joined + at, s.to(joined.dtype.element_ty))
    if gates is not None:
        s *= tl.load(gates + picture * WIDTH + c)[None, :]
        tl.store(gated + at, s.to(gated.dtype.element_ty))


@triton.jit
def _conv(
    x, w, bias, words, skip, y, SIDE: tl.constexpr, WIDTH: tl.constexpr,
    W_TAP: tl.constexpr, W_IN: tl.constexpr, W_OUT: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    _, word, rows, at = _tile(words, SIDE, WIDTH, ROWS)
    c = tl.arange(0, WIDTH)
    w += word * 9 * WIDTH * WIDTH
    acc = convolve(x, None, rows, w, c, SIDE, 3, WIDTH, 1, W_TAP, W_IN, W_OUT)
    acc += tl.load(bias + word * WIDTH + c)[None, :]
    if skip is not None:
        acc += tl.load(skip + at).to(tl.float32)
    tl.store(y + at, relu(acc).to(y.dtype.element_ty))


@triton.jit
def _conv_backward(
    g, w, words, x, dx, dbias, SIDE: tl.constexpr, WIDTH: tl.constexpr,
    W_TAP: tl.constexpr, W_IN: tl.constexpr, W_OUT: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    """Back through Residual's last convolution and the ReLU before it, to the first one's bias."""
    _, word, rows, at = _tile(words, SIDE, WIDTH, ROWS)
    c = tl.arange(0, WIDTH)
    w += word * 9 * WIDTH * WIDTH
    acc = convolve(g, None, rows, w, c, SIDE, 3, WIDTH, -1, W_TAP, W_IN, W_OUT)
    acc = tl.where(tl.load(x + at) > 0, acc, 0.0)
    tl.store(dx + at, acc.to(dx.dtype.element_ty))
    add_to(dbias + word * WIDTH + c, tl.sum(acc, 0))


@triton.jit
def _join_backward(
    g, g_out, w, join, words, gates, joined, left, dleft, right, dright, djoin, djoin_bias,
    dlast_bias, dgates, LEFT_BEGUN: tl.constexpr, RIGHT_BEGUN: tl.constexpr,
    SIDE: tl.constexpr, WIDTH: tl.constexpr,
    W_TAP: tl.constexpr, W_IN: tl.constexpr, W_OUT: tl.constexpr,
    J_IN: tl.constexpr, J_OUT: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    """Back through the first convolution, whose output has the gradient `g`, and the join."""
    picture, word, rows, at = _tile(words, SIDE, WIDTH, ROWS)
    c = tl.arange(0, WIDTH)
    w += word * 9 * WIDTH * WIDTH
    ds = convolve(g, None, rows, w, c, SIDE, 3, WIDTH, -1, W_TAP, W_IN, W_OUT)
    out, s = tl.load(g_out + at).to(tl.float32), tl.load(joined + at)
    add_to(dlast_bias + word * WIDTH + c, tl.sum(out, 0))
    if gates is None:
        ds += out
    else:
        add_to(dgates + picture * WIDTH + c, tl.sum(ds * s.to(tl.float32), 0))
        ds *= tl.load(gates + picture * WIDTH + c)[None, :]
    ds = tl.where(s > 0, ds, 0.0)
    add_to(djoin_bias + word * WIDTH + c, tl.sum(ds, 0))
    weight = word * 2 * WIDTH * WIDTH + c[:, None] * J_OUT + c[None, :] * J_IN  # [output, input]
    _input_backward(
        ds.to(s.dtype), left + at, dleft + at, join + weight, djoin + weight, LEFT_BEGUN
    )
    if right is not None:
        weight += WIDTH * J_IN
        _input_backward(
            ds.to(s.dtype), right + at, dright + at, join + weight, djoin + weight, RIGHT_BEGUN
        )


@triton.jit
def _input_backward(ds, x, dx, w, dw, BEGUN: tl.constexpr):
    value = tl.load(x)
    add_to(dw, dot(tl.trans(ds), value, tl.zeros(dw.shape, tl.float32)))
    acc = dot(ds, tl.load(w), tl.zeros(ds.shape, tl.float32))
    if BEGUN:
        acc += tl.load(dx).to(tl.float32)
    tl.store(dx, tl.where(value > 0, acc, 0.0).to(value.dtype))


def _pictures_by_word(words: Tensor, calls: tuple[Call, ...], vocabulary: int) -> Tensor:
    """For each word, how many of the calls' pictures use it, and then their numbers."""
    batch = len(words) // 3
    order = words.new_empty(vocabulary, 1 + len(calls) * batch, dtype=torch.int32)
    digits = sum(call.word << 2 * k for k, call in enumerate(calls))
    _order[(vocabulary,)](
        words, order, batch, digits, len(calls), triton.next_power_of_2(len(calls) * batch)
    )
    return order


@triton.jit
def _order(words, order, batch, DIGITS: tl.constexpr, CALLS: tl.constexpr, BLOCK: tl.constexpr):
    """DIGITS has two bits for each call, which say whose words it takes."""
    pictures = tl.arange(0, BLOCK)
    exists, call = pictures < CALLS * batch, tl.minimum(pictures // batch, CALLS - 1)
    part = (tl.full((BLOCK,), DIGITS, tl.int32) >> (2 * call)) & 3
    uses = tl.load(words + part * batch + pictures % batch, exists, -1) == tl.program_id(0)
    order += tl.program_id(0) * (1 + CALLS * batch)
    tl.store(order, tl.sum(uses.to(tl.int32)))
    tl.store(order + tl.cumsum(uses.to(tl.int32)), pictures, uses)


def _word_gradients(
    order: Tensor, g: tuple[Tensor, ...], x: tuple[Tensor, ...], side: int
) -> Tensor:
    """[convolution, word, tap, input, output], from the [call, row, width] maps around both."""
    width = x[0].shape[2]
    dw = order.new_empty(2, len(order), 9, width, width, dtype=torch.float32)
    _, options = tuned_for_picture("word gradient", 1, side)
    _by_word[6, len(order)](dw, order, *g, *x, order.shape[1], side, width, **options)
    return dw


@triton.jit
def _by_word(
    dw, order, g, second_g, x, second_x, stride,
    SIDE: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    """Each program sums one row of taps of one convolution, over the pictures of one word."""
    TILES: tl.constexpr = SIDE * SIDE // ROWS
    word = tl.num_programs(1) - 1 - tl.program_id(1)  # the relations come last, and take longest
    c, which, dy = tl.arange(0, WIDTH), tl.program_id(0) // 3, tl.program_id(0) % 3 - 1
    g, x = tl.where(which == 0, g, second_g), tl.where(which == 0, x, second_x)
    left = tl.zeros((WIDTH, WIDTH), tl.float32)
    middle, right = left, left
    for step in range(TILES * tl.load(order + word * stride)):
        picture = tl.load(order + word * stride + 1 + step // TILES)
        rows = (picture * TILES + step % TILES) * ROWS + tl.arange(0, ROWS)
        tile = tl.load(g + rows[:, None] * WIDTH + c[None, :])
        left, middle, right = correlate(
            tl.trans(tile), x, None, rows, dy, c, left, middle, right, SIDE, WIDTH
        )
    dw += ((which * tl.num_programs(1) + word) * 3 + dy + 1) * 3 * WIDTH * WIDTH
    dw += c[:, None] + c[None, :] * WIDTH
    tl.store(dw, left)
    tl.store(dw + WIDTH * WIDTH, middle)
    tl.store(dw + 2 * WIDTH * WIDTH, right)
