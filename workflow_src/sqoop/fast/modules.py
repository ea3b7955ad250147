"""The neural modules. None multiplies a missing right input, which stands for zeros."""

import torch
from torch import Tensor
from torch.nn import functional

from sqoop.models.layers import grid_cells
from sqoop.models.modules import Find, Gamma, Residual

_LOOP_FROM = 2**18  # cells times width squared, from which a loop over words costs little


def _inputs(left: Tensor, right: Tensor | None) -> Tensor:
    return left if right is None else torch.cat([left, right], 1)


class HalfFind(Find):
    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        inputs = _inputs(left, right)
        weight = self.join.weight[:, : inputs.shape[1]]
        joined = functional.conv2d(inputs, weight, self.join.bias).relu_()
        return self.conv(joined * gamma[0][:, :, None, None]).relu_()


class RowResidual(Residual):
    """For a GPU, where batched products wait for memory: each cell is copied three times, not nine.

    A product takes a row of three cells, and gives what it adds to three rows of the output.
    """

    def parametrize(self, words: Tensor) -> Gamma:
        # As a product with one-hot rows, the gradient is a matrix product and not a scatter.
        w3, b3, w2, b2, w1, b1 = self.tables
        w2, w1 = (w.unflatten(1, (3, -1)).transpose(1, 2).flatten(2) for w in (w2, w1))
        hot = (words[:, None] == torch.arange(self.words, device=words.device)).to(w3.dtype)
        return tuple(
            (hot @ t.flatten(1)).unflatten(1, t.shape[1:]) for t in (w3, b3, w2, b2, w1, b1)
        )

    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        w3, b3, w2, b2, w1, b1 = gamma
        size, inputs = left.shape[-1], grid_cells(left)
        if right is not None:
            inputs = torch.cat([inputs, grid_cells(right)], -1)
        s = (inputs @ w3[:, : inputs.shape[-1]] + b3).relu()
        inner = (_by_rows(s, w2, size) + b2).relu()
        return (s + _by_rows(inner, w1, size) + b1).relu().transpose(1, 2).unflatten(2, (-1, size))


def _by_rows(cells: Tensor, kernels: Tensor, size: int) -> Tensor:
    padded = functional.pad(cells.unflatten(1, (-1, size)), (0, 0, 1, 1))
    triples = torch.cat([padded[:, :, j : j + size] for j in range(3)], -1).flatten(1, 2)
    above, level, below = (triples @ kernels).chunk(3, -1)
    down, up = (0, 0, size, -size), (0, 0, -size, size)
    return functional.pad(above, down) + level + functional.pad(below, up)


class WordResidual(Residual):
    """For a CPU: the examples of a word go through ordinary convolutions together."""

    def parametrize(self, words: Tensor) -> Gamma:
        return (words,)

    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        inputs = _inputs(left, right).permute(0, 2, 3, 1)
        small = left[0].numel() * left.shape[1] < _LOOP_FROM
        return (self._in_blocks if small else self._in_turn)(gamma[0], inputs).permute(0, 3, 1, 2)

    def _in_turn(self, words: Tensor, inputs: Tensor) -> Tensor:
        ordered, order = words.sort(stable=True)
        present, counts = ordered.unique_consecutive(return_counts=True)
        groups = _pick(inputs, order).split(counts.tolist())
        tables, outputs = [table.unbind() for table in self._transposed()], []
        for x, word in zip(groups, present.tolist(), strict=True):
            w3, b3, *rest = (table[word] for table in tables)
            s = torch.addmm(b3, x.flatten(0, 2), w3[: x.shape[-1]]).relu_()
            outputs.append(_residual(s.view(*x.shape[:3], -1), *rest))
        return _pick(torch.cat(outputs), order.argsort())

    def _in_blocks(self, words: Tensor, inputs: Tensor) -> Tensor:
        """Small modules would wait for Python. Equal blocks of one word's examples need no loop."""
        counts = torch.bincount(words)
        size = -(-len(words) // (2 * int(counts.count_nonzero())))
        blocks = -(-counts // size)
        ordered, order = words.sort(stable=True)
        spare = blocks * size - counts
        slots = torch.arange(len(words)) + (spare.cumsum(0) - spare)[ordered]
        examples = order.new_zeros(int(blocks.sum()) * size).index_put_((slots,), order)
        owners, grid = torch.repeat_interleave(blocks), inputs.shape[1:3]
        w3, b3, *rest = (_pick(table, owners) for table in self._transposed())
        x = _pick(inputs, examples).view(len(owners), -1, inputs.shape[-1])
        s = torch.baddbmm(b3, x, w3[:, : x.shape[-1]]).relu_()
        out = _residual(s.transpose(0, 1).reshape(size, *grid, -1), *rest)
        out = out.reshape(-1, len(owners), s.shape[-1]).transpose(0, 1)
        return _pick(out.reshape(len(examples), *grid, -1), slots[order.argsort()])

    def _transposed(self) -> tuple[Tensor, ...]:
        """The tables, with the 3x3 kernels laid out as convolutions want them."""
        w3, b3, w2, b2, w1, b1 = self.tables
        return w3, b3, w2.mT.contiguous(), b2, w1.mT.contiguous(), b1


def _pick(rows: Tensor, index: Tensor) -> Tensor:
    """`rows[index]`, with a quicker gradient."""
    return functional.embedding(index, rows.flatten(1)).unflatten(1, rows.shape[1:])


def _residual(s: Tensor, w2: Tensor, b2: Tensor, w1: Tensor, b1: Tensor) -> Tensor:
    """`s` is [n, H, W, groups * C], and each group has its own weights."""

    def convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        width = bias.shape[-1]
        kernel = weight.view(-1, 3, 3, width).permute(0, 3, 1, 2)
        return functional.conv2d(x, kernel, bias.flatten(), padding=1, groups=len(kernel) // width)

    s = s.permute(0, 3, 1, 2)
    return convolve(convolve(s, w2, b2).relu_(), w1, b1).add_(s).relu_().permute(0, 2, 3, 1)
