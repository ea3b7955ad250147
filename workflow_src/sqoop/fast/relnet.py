"""RelNet's sum over pairs, without the work that pairs share."""

import torch
from torch import Tensor
from torch.nn.functional import linear

from sqoop.fast.parts import is_linear
from sqoop.models.relnet import RelNet, without_autocast


class FactoredRelNet(RelNet):
    @staticmethod
    def suits(net: RelNet) -> bool:
        return all(map(is_linear, (net.first, *net.rest)))

    def relate(self, cells: Tensor, q: Tensor) -> Tensor:
        if self.linear_g:  # an affine g summed over all pairs is g of the mean pair, times n^2
            mean = cells.mean(1, dtype=q.dtype)
            with without_autocast(cells):  # no sum averages its rounding
                return self.g(torch.cat([mean, mean, q], 1)) * cells.shape[1] ** 2
        # The first layer is a sum of three terms, each computed once instead of once a pair.
        of_i, of_j, of_q = self.first.weight.split([cells.shape[2], cells.shape[2], q.shape[1]], 1)
        left = linear(cells, of_i) + linear(q, of_q, self.first.bias)[:, None]
        x = (left[:, :, None] + linear(cells, of_j)[:, None]).relu().flatten(1, 2)  # [B, n^2, g]
        for layer in self.rest:
            x = layer(x).relu()
        return x.sum(1, dtype=q.dtype)
