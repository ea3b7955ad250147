"""The two neural modules (equations 10-14).

A module's `parametrize` turns words into gamma, a tuple of tensors with one row an example.
`forward(gamma, left, right)` applies it; a missing right input stands for zeros.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sqoop.models.layers import grid_cells

Gamma = tuple[Tensor, ...]


class Residual(nn.Module):
    """s = ReLU(W3 * [left; right] + b3);  out = ReLU(s + W1 * ReLU(W2 * s + b2) + b1).

    Every word owns all six tensors. A weight is [words, fan-in, width], and the fan-in of a 3x3
    kernel runs over (row, column, channel).
    """

    def __init__(self, words: int, width: int, init: str = "default") -> None:
        super().__init__()
        self.words = words
        self.tables = nn.ParameterList(  # W3, b3, W2, b2, W1, b1
            torch.empty(words, rows, width).uniform_(-(fan_in**-0.5), fan_in**-0.5)
            for fan_in in (2 * width, 9 * width, 9 * width)
            for rows in (fan_in, 1)
        )
        if init == "rescaled":  # else a narrow module drowns its input in each word's biases
            with torch.no_grad():
                for table, gain in zip(self.tables, (3, 0, 1, 0, 1, 0), strict=True):
                    table.mul_(gain)

    def parametrize(self, words: Tensor) -> Gamma:
        return tuple(table.index_select(0, words) for table in self.tables)

    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        w3, b3, w2, b2, w1, b1 = gamma
        size = left.shape[-1]
        s = (grid_cells(_join(left, right)) @ w3 + b3).relu()  # [B, H * W, C]
        inner = (_patches(s, size) @ w2 + b2).relu()
        out = (s + _patches(inner, size) @ w1 + b1).relu()
        return out.transpose(1, 2).unflatten(2, (-1, size))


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
        joined = self.join(_join(left, right)).relu()
        return self.conv(gamma[0][:, :, None, None] * joined).relu()


def _join(left: Tensor, right: Tensor | None) -> Tensor:
    return torch.cat([left, torch.zeros_like(left) if right is None else right], 1)


def _patches(cells: Tensor, size: int) -> Tensor:
    """Each cell's 3x3 neighbourhood, so that a product gives every example its own convolution."""
    padded = functional.pad(cells.unflatten(1, (-1, size)), (0, 0, 1, 1, 1, 1))
    height = padded.shape[1] - 2
    shifts = [padded[:, i : i + height, j : j + size] for i in range(3) for j in range(3)]
    return torch.cat(shifts, -1).flatten(1, 2)
