"""The layers and initialisations that several models share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from sqoop.models.folding import BatchNorm, exactly, fold
from sqoop.models.windows import Glyphs, is_sparse, two_layers

Pictures = Tensor | Glyphs  # a model gets Glyphs only if its class sets `takes_glyphs`
X, R, Y = 0, 1, 2  # where the words stand in a question


class HasLeanForm(nn.Module):
    """A layer that, with `lean` set, computes the same with less work."""

    lean = False


class Stem(nn.Sequential):
    """3x3 conv, BN and ReLU layers, with 2x2 max pooling after those numbered in `pools`."""

    def __init__(
        self,
        width: int = 64,
        layers: int = 6,
        pools: Sequence[int] = (2, 4),
        inputs: int = 3,
        outputs: int | None = None,
        coords: bool = False,
    ) -> None:
        super().__init__()
        self.coords = coords
        self.windowed = inputs == 3 and min(pools, default=0) == 2
        sizes = [inputs + 2 * coords, *[width] * (layers - 1), outputs or width]
        for layer in range(1, layers + 1):
            self.append(nn.Conv2d(sizes[layer - 1], sizes[layer], 3, padding=1, bias=False))
            self.append(BatchNorm(sizes[layer]))
            if layer in pools:  # pooling and ReLU commute, and this order leaves ReLU a quarter
                self.append(nn.MaxPool2d(2))
            self.append(nn.ReLU())

    def forward(self, pictures: Pictures) -> Tensor:
        layers: list[Any] = list(self)
        x = pictures.images if isinstance(pictures, Glyphs) else pictures
        if isinstance(pictures, Glyphs) and self._can_window(pictures):
            extra = with_coords(x[:1, :0]) if self.coords else x[:1, :0]
            convs, norms = (layers[0], layers[3]), (layers[1], layers[4])
            x, layers = two_layers(pictures, extra[0], convs, norms), layers[7:]
        elif self.coords:
            x = with_coords(x)
        for layer in layers:
            x = layer(x)
        return x

    def _can_window(self, glyphs: Glyphs) -> bool:
        size, objects = glyphs.images.shape[-1], glyphs.centres.shape[1]
        return self.training and self.windowed and is_sparse(size, objects)


class PoolingClassifier(HasLeanForm):
    """1x1 conv, BN, ReLU, global max, linear, BN, ReLU, linear."""

    def __init__(self, inputs: int, channels: int = 512, hidden: int = 1024) -> None:
        super().__init__()
        self.project = nn.Sequential(
            nn.Conv2d(inputs, channels, 1, bias=False), BatchNorm(channels)
        )
        self.decide = nn.Sequential(
            nn.Linear(channels, hidden, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
            nn.Linear(hidden, 2),
        )

    def forward(self, features: Tensor) -> Tensor:
        if self.lean and self.training:
            return self.decide(self._peaks(grid_cells(features)).relu())
        # Never `amax` here. Its gradient compares values for equality, and compiled in bf16 it
        # can find no equal value and turn the weights to NaN. `max` remembers an index.
        return self.decide(self.project(features).flatten(2).max(2).values.relu())

    def _peaks(self, cells: Tensor) -> Tensor:
        """The global maximum after BN, with the wide map made once and never differentiated.

        BN's statistics follow from those of the narrow input, and only each channel's winning cell
        takes a gradient.
        """
        layers: list[Any] = list(self.project)
        conv, norm = layers
        with exactly(cells):
            exact, count = cells.to(conv.weight.dtype), cells.shape[0] * cells.shape[1]
            mean = exact.mean((0, 1))
            centred = exact - mean
            covariance = (centred.mT @ centred).sum(0) / count
            weight, bias = fold(conv.weight.flatten(1), norm, mean, covariance, count)
        winners = (weight.detach().expand(len(cells), -1, -1) @ centred.detach().mT).max(2).indices
        picked = exact.gather(1, winners[..., None].expand(-1, -1, cells.shape[2]))
        return (picked * weight).sum(2) + bias


def mlp_classifier(inputs: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, 2))


def with_coords(features: Tensor) -> Tensor:
    """Append two channels, the row and the column, each running from -1 to 1."""
    batch, _, height, width = features.shape
    rows, columns = (torch.linspace(-1, 1, n, device=features.device) for n in (height, width))
    coords = torch.stack(torch.meshgrid(rows, columns, indexing="ij"), -1).to(features.dtype)
    joined = torch.cat([features.permute(0, 2, 3, 1), coords.expand(batch, -1, -1, -1)], -1)
    return joined.permute(0, 3, 1, 2)


def grid_cells(features: Tensor) -> Tensor:
    """[B, C, H, W] as [B, H * W, C], which copies nothing when channels are last."""
    return features.flatten(2).transpose(1, 2)


def uniform_norm_scales(model: nn.Module) -> None:
    """Start every batch norm's scale at U(0, 1), as PyTorch did up to version 1.1."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d) and layer.affine:
            nn.init.uniform_(layer.weight)


def _initialise(model: nn.Module, rule: Callable[[Tensor], Tensor]) -> None:
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            rule(layer.weight)


kaiming = partial(_initialise, rule=nn.init.kaiming_uniform_)
xavier = partial(_initialise, rule=nn.init.xavier_uniform_)
