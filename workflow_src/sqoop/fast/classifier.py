"""The pooling classifier, with its wide map made once and never differentiated.

Batch norm's statistics follow from those of the narrow input, so it folds into the convolution.
Only each channel's largest cell then takes a gradient.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sqoop.fast.native.calls import channels_last, covers, lanes
from sqoop.fast.native.peaks import peaks
from sqoop.fast.norm import exact_product, fold
from sqoop.fast.parts import is_conv, is_norm
from sqoop.models.layers import PoolingClassifier, grid_cells, remember


class FoldedClassifier(PoolingClassifier):
    @staticmethod
    def suits(plain: PoolingClassifier) -> bool:
        layers = list(plain.project)
        return len(layers) == 2 and is_conv(layers[0], 1) and is_norm(layers[1])

    def forward(self, features: Tensor) -> Tensor:
        layers: list[Any] = list(self.project)
        conv, norm = layers
        if not norm.training:
            return super().forward(features)
        cells = grid_cells(features).to(conv.weight.dtype)
        count, mean = cells.shape[0] * cells.shape[1], cells.mean((0, 1))
        centred = cells - mean
        covariance = exact_product(centred.mT, centred).sum(0) / count
        weight, bias = fold(conv.weight.flatten(1), norm, mean, covariance, count)
        largest = weight.detach().expand(len(cells), -1, -1) @ centred.detach().mT
        picked = cells.gather(1, largest.max(2).indices[..., None].expand(-1, -1, cells.shape[2]))
        return self.decide(((picked * weight).sum(2) + bias).relu())


class SparseClassifier(FoldedClassifier):
    """On the CPU's kernels, which keep only a few cells of the wide map at a time."""

    def forward(self, features: Tensor) -> Tensor:
        layers: list[Any] = list(self.project)
        conv, norm = layers
        if not (norm.affine and covers(conv.weight, conv.out_channels)):
            return super().forward(features)
        # A channel whose scale is negative peaks where the convolution is least, so it is negated.
        sign = 1 - 2 * (norm.weight < 0).to(conv.weight.dtype)
        weight = conv.weight.flatten(1) * sign[:, None]
        cells = channels_last(features, weight.dtype).flatten(1, 2)
        if spare := -conv.in_channels % lanes(weight.dtype):
            cells, weight = functional.pad(cells, (0, spare)), functional.pad(weight, (0, spare))
        largest, mean, variance = peaks(cells, weight, measure=norm.training)
        if norm.training:
            remember(norm, sign * mean, variance, len(cells) * cells.shape[1])
        else:
            mean, variance = sign * norm.running_mean, norm.running_var
        scale = sign * norm.weight * (variance + norm.eps).rsqrt()
        return self.decide(torch.addcmul(norm.bias, largest - mean, scale).relu())
