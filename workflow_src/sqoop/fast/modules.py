"""The neural modules. None multiplies a missing right input, which stands for zeros."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from sqoop.models.layers import grid_cells
from sqoop.models.modules import Find, Gamma, Residual


def batched_leaves(module: nn.Module, gamma: Gamma, h: Tensor) -> Sequence[Tensor]:
    """A tree's modules 1 and 2 as one batch. `gamma` has the rows of the first, then the second."""
    return module(gamma, torch.cat([h, h])).chunk(2)


class HalfFind(Find):
    leaves = batched_leaves

    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        inputs = left if right is None else torch.cat([left, right], 1)
        weight = self.join.weight[:, : inputs.shape[1]]
        joined = functional.conv2d(inputs, weight, self.join.bias).relu_()
        return self.conv(joined * gamma[0][:, :, None, None]).relu_()


class RowResidual(Residual):
    """For a GPU, where batched products wait for memory: each cell is copied three times, not nine.

    A product takes a row of three cells, and gives what it adds to three rows of the output.
    """

    leaves = batched_leaves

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
