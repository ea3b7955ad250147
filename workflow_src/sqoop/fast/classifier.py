"""The pooling classifier on the CPU's kernels, which never store its wide map.

Only each channel's largest cell takes a gradient, apart from what comes through batch norm.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sqoop.fast.native.calls import channels_last, covers, lanes
from sqoop.fast.native.peaks import peaks
from sqoop.fast.parts import is_projection
from sqoop.models.layers import PoolingClassifier, remember


class SparseClassifier(PoolingClassifier):
    @staticmethod
    def suits(classifier: PoolingClassifier) -> bool:
        return is_projection(classifier.project)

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
