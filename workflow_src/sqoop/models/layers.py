"""The layers and initialisations that several models share."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

X, R, Y = 0, 1, 2  # where the words stand in a question


class BatchNorm(nn.BatchNorm2d):
    """PyTorch's, kept away from its CPU kernel for channels-last batches.

    That kernel keeps one running fp32 sum for each channel. Over mostly equal pixels its rounding
    does not cancel, and at the paper's size it puts a model's gradient over 10% off.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and self.running_mean is not None and self.momentum):
            return super().forward(input)
        # As rows of [pixel, channel]; `mean` adds them up in a tree.
        pixels = input.permute(0, 2, 3, 1)
        rows = pixels.flatten(0, 2).to(self.running_mean.dtype)
        mean = rows.mean(0)
        centred = rows - mean
        variance = (centred * centred).mean(0)
        remember(self, mean, variance, len(rows))
        scale = (variance + self.eps).rsqrt()
        rows = (
            torch.addcmul(self.bias, centred, scale * self.weight)
            if self.affine
            else centred * scale
        )
        return rows.to(input.dtype).view(pixels.shape).permute(0, 3, 1, 2)


def remember(norm: nn.BatchNorm2d, mean: Tensor, variance: Tensor, count: int) -> None:
    """Move the running statistics towards those of a batch of `count` pixels."""
    assert norm.running_mean is not None and norm.running_var is not None
    assert norm.num_batches_tracked is not None and norm.momentum is not None
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * (count / (count - 1)), norm.momentum)
        norm.num_batches_tracked.add_(1)


class Stem(nn.Sequential):
    """Conv, BN and ReLU layers, with 2x2 max pooling after those numbered in `pools`."""

    def __init__(
        self,
        width: int = 64,
        layers: int = 6,
        pools: Sequence[int] = (2, 4),
        inputs: int = 3,
        outputs: int | None = None,
        coords: bool = False,
        kernel: str = "3x3",
    ) -> None:
        super().__init__()
        self.coords, side = coords, {"3x3": 3, "1x1": 1}[kernel]
        sizes = [inputs + 2 * coords, *[width] * (layers - 1), outputs or width]
        for layer in range(1, layers + 1):
            before, after = sizes[layer - 1], sizes[layer]
            self.append(nn.Conv2d(before, after, side, padding=side // 2, bias=False))
            self.append(BatchNorm(sizes[layer]))
            if layer in pools:  # pooling and ReLU commute, and this order leaves ReLU a quarter
                self.append(nn.MaxPool2d(2))
            self.append(nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(with_coords(images) if self.coords else images)


class PoolingClassifier(nn.Module):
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
        # Never `amax` here. Its gradient compares values for equality, and compiled in bf16 it
        # can find no equal value and turn the weights to NaN. `max` remembers an index.
        return self.decide(self.project(features).flatten(2).max(2).values.relu())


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


def start_norm_scales(model: nn.Module, norm_init: str) -> None:
    """Apply the option `norm_init`. Each built-in model's constructor ends with this."""
    if norm_init == "uniform":
        uniform_norm_scales(model)


def _initialise(model: nn.Module, rule: Callable[[Tensor], Tensor]) -> None:
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            rule(layer.weight)


kaiming = partial(_initialise, rule=nn.init.kaiming_uniform_)
xavier = partial(_initialise, rule=nn.init.xavier_uniform_)
