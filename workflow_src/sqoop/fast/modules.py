"""Neural modules in torch: a tree's leaves are one call, and Find multiplies no missing input."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from sqoop.fast.parts import is_find
from sqoop.models.modules import Find, Gamma


def batched_leaves(module: nn.Module, gamma: Gamma, h: Tensor) -> Sequence[Tensor]:
    """A tree's modules 1 and 2 as one batch. `gamma` has the rows of the first, then the second."""
    return module(gamma, torch.cat([h, h])).chunk(2)


class HalfFind(Find):
    suits = staticmethod(is_find)
    leaves = batched_leaves

    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        inputs = left if right is None else torch.cat([left, right], 1)
        weight = self.join.weight[:, : inputs.shape[1]]
        joined = functional.conv2d(inputs, weight, self.join.bias).relu_()
        return self.conv(joined * gamma[0][:, :, None, None]).relu_()
