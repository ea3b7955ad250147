"""The two neural modules (equations 10-14).

A module's `parametrize` turns words into gamma, a tuple of tensors with one row an example.
`forward(gamma, left, right)` applies it; a missing right input stands for zeros, whose half of
the 1x1 convolution is skipped.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sqoop.models.layers import grid_cells

Gamma = tuple[Tensor, ...]


class Residual(nn.Module):
    """s = ReLU(W3 * [left; right] + b3);  out = ReLU(s + W1 * ReLU(W2 * s + b2) + b1).

    Every word owns all six tensors. A weight is [words, fan-in, width], and the fan-in of a 3x3
    kernel runs over (row, column, channel), so each convolution is one batched matrix product.
    """

    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.words = words
        self.tables = nn.ParameterList(  # W3, b3, W2, b2, W1, b1
            torch.empty(words, rows, width).uniform_(-(fan_in**-0.5), fan_in**-0.5)
            for fan_in in (2 * width, 9 * width, 9 * width)
            for rows in (fan_in, 1)
        )

    def parametrize(self, words: Tensor) -> Gamma:
        # A product with one-hot rows: its gradient is a dense matrix product, not a scatter.
        hot = words[:, None] == torch.arange(self.words, device=words.device)
        return tuple(
            (hot.to(table.dtype) @ table.flatten(1)).unflatten(1, table.shape[1:])
            for table in self.tables
        )

    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        w3, b3, w2, b2, w1, b1 = gamma
        size = left.shape[-1]
        inputs = grid_cells(left)  # [B, H * W, C]
        if right is not None:
            inputs = torch.cat([inputs, grid_cells(right)], -1)
        s = (inputs @ w3[:, : inputs.shape[-1]] + b3).relu()
        inner = (_patches(s, size) @ w2 + b2).relu()
        out = (s + _patches(inner, size) @ w1 + b1).relu()
        return out.transpose(1, 2).unflatten(2, (size, size))


def _patches(cells: Tensor, size: int) -> Tensor:
    """[B, H * W, C] to each cell's zero-padded 3x3 neighbourhood, [B, H * W, 9 * C]."""
    padded = functional.pad(cells.unflatten(1, (size, size)), (0, 0, 1, 1, 1, 1))
    shifts = [padded[:, i : i + size, j : j + size] for i in range(3) for j in range(3)]
    return torch.cat(shifts, -1).flatten(1, 2)


class Find(nn.Module):
    """out = ReLU(W1 * (e(word) . ReLU(W2 * [left; right] + b2)) + b1), with shared weights."""

    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.join = nn.Conv2d(2 * width, width, 1)
        self.conv = nn.Conv2d(width, width, 3, padding=1)

    def parametrize(self, words: Tensor) -> Gamma:
        return (self.embedding(words),)

    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        inputs = left if right is None else torch.cat([left, right], 1)
        weight = self.join.weight[:, : inputs.shape[1]]
        joined = functional.conv2d(inputs, weight, self.join.bias).relu()
        return self.conv(joined * gamma[0][:, :, None, None]).relu()
