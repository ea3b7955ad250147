"""Module networks: a tree's leaves run as one batch, and a mixture's layouts share module 1."""

from torch import Tensor

from sqoop.fast.modules import batched_leaves
from sqoop.models.attention import AttentionNmn
from sqoop.models.modules import Gamma
from sqoop.models.nmn import Nmn, split
from sqoop.models.stochastic import StochasticNmn


class BatchedNmn(Nmn):
    def wire(self, layout: str, h: Tensor, gamma: Gamma) -> Tensor:
        return self._tree(h, gamma)[1] if layout == "tree" else super().wire(layout, h, gamma)

    def _tree(self, h: Tensor, gamma: Gamma) -> tuple[Tensor, Tensor]:
        """The outputs of modules 1 and 3."""
        leaves, root = split(gamma, [2 * len(h), len(h)])
        # A module of the user's own has no `leaves`.
        m1, m2 = getattr(type(self.module), "leaves", batched_leaves)(self.module, leaves, h)
        return m1, self.module(root, m1, m2)


class BatchedAttentionNmn(AttentionNmn, BatchedNmn):
    pass


class BatchedStochasticNmn(StochasticNmn, BatchedNmn):
    def both_layouts(self, h: Tensor, gamma: Gamma) -> tuple[Tensor, Tensor]:
        m1, tree = self._tree(h, gamma)
        _, second, third = split(gamma, [len(h)] * 3)
        return tree, self.module(third, self.module(second, m1))
