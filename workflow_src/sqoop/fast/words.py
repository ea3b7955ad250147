"""Residual modules on a CPU, where the examples of one word share its weights."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sqoop.fast.modules import joined_inputs
from sqoop.models.modules import Gamma, Residual

_LOOP_FROM = 2**18  # cells times width squared, from which a loop over words costs little


class WordResidual(Residual):
    def parametrize(self, words: Tensor) -> Gamma:
        return (words,)

    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        inputs = joined_inputs(left, right).permute(0, 2, 3, 1)
        small = left[0].numel() * left.shape[1] < _LOOP_FROM
        return (self._in_blocks if small else self._in_turn)(gamma[0], inputs).permute(0, 3, 1, 2)

    def _in_turn(self, words: Tensor, inputs: Tensor) -> Tensor:
        """Ordinary convolutions, one word after another."""
        ordered, order = words.sort(stable=True)
        present, counts = ordered.unique_consecutive(return_counts=True)
        groups = _pick(inputs, order).split(counts.tolist())
        tables, outputs = [_pick(table, present).unbind() for table in self.tables], []
        for x, w3, b3, w2, b2, w1, b1 in zip(groups, *tables, strict=True):
            s = torch.addmm(b3, x.flatten(0, 2), w3[: x.shape[-1]]).relu_()
            s = s.view(*x.shape[:3], -1).permute(0, 3, 1, 2)
            out = _convolve(_convolve(s, w2, b2).relu_(), w1, b1).add_(s).relu_()
            outputs.append(out.permute(0, 2, 3, 1))
        return _pick(torch.cat(outputs), order.argsort())

    def _in_blocks(self, words: Tensor, inputs: Tensor) -> Tensor:
        """Small modules would wait for Python. Equal blocks of one word's examples need no loop."""
        (batch, height, width, channels), counts = inputs.shape, torch.bincount(words)
        size = -(-batch // (2 * int(counts.count_nonzero())))
        blocks = -(-counts // size)
        ordered, order = words.sort(stable=True)
        spare = blocks * size - counts
        slots = torch.arange(batch) + (spare.cumsum(0) - spare)[ordered]
        # Lines of cells are laid out as [block, row, example], so that a row lower is an offset.
        places = (slots // size * height * size + slots % size)[order.argsort()]
        places = (places[:, None] + size * torch.arange(height)).flatten()
        owners = torch.repeat_interleave(blocks)
        lines = places.new_zeros(len(owners) * height * size)
        lines[places] = torch.arange(len(places))
        x = _pick(inputs.flatten(0, 1), lines).view(len(owners), -1, channels)
        w3, b3, w2, b2, w1, b1 = (_pick(table, owners) for table in self.tables)
        s = torch.baddbmm(b3, x, w3[:, :channels]).relu_()
        inner = _BlockConvolution.apply(s, w2.to(s.dtype), b2.to(s.dtype), height, width).relu_()
        out = _BlockConvolution.apply(inner, w1.to(s.dtype), b1.to(s.dtype), height, width)
        out = out.add_(s).relu_().view(len(lines), width, -1)
        return _pick(out, places).unflatten(0, (batch, height))


def _pick(rows: Tensor, index: Tensor) -> Tensor:
    """`rows[index]`, with a quicker gradient."""
    return functional.embedding(index, rows.flatten(1)).unflatten(1, rows.shape[1:])


def _convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    kernel = weight.T.contiguous().unflatten(1, (3, 3, -1)).permute(0, 3, 1, 2)
    return functional.conv2d(x, kernel, bias[0], padding=1)


class _BlockConvolution(torch.autograd.Function):
    """Of [block, (row, example, column), C] cells: a batched product for each row of the kernel."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, kernel: Tensor, bias: Tensor, height: int, width: int
    ) -> Tensor:
        padded = functional.pad(x.view(-1, width, x.shape[-1]), (0, 0, 1, 1))
        triples = (
            padded.flatten(1).unfold(1, 3 * x.shape[-1], x.shape[-1]).reshape(*x.shape[:2], -1)
        )
        ctx.save_for_backward(triples, kernel)
        ctx.row, ctx.width = x.shape[1] // height, width
        row, (above, level, below) = ctx.row, kernel.chunk(3, 1)
        out = torch.baddbmm(bias, triples, level)
        out[:, row:] += triples[:, :-row] @ above
        out[:, :-row] += triples[:, row:] @ below
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (triples, kernel), row = ctx.saved_tensors, ctx.row
        above, level, below = kernel.chunk(3, 1)
        lower, upper = gradient[:, row:], gradient[:, :-row]
        pairs = (triples[:, :-row], lower), (triples, gradient), (triples[:, row:], upper)
        of_kernel = torch.cat([cells.mT @ of_out for cells, of_out in pairs], 1)
        of_triples = gradient @ level.mT
        of_triples[:, :-row] += lower @ above.mT
        of_triples[:, row:] += upper @ below.mT
        left, middle, right = of_triples.view(-1, ctx.width, triples.shape[-1]).chunk(3, -1)
        of_x = middle.clone(memory_format=torch.contiguous_format)
        of_x[:, :-1] += left[:, 1:]
        of_x[:, 1:] += right[:, :-1]
        return of_x.view(*gradient.shape), of_kernel, gradient.sum(1, keepdim=True), None, None
