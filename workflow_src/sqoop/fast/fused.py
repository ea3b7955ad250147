"""The neural modules and FiLM's block on the CPU's kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from sqoop.fast.modules import HalfFind, batched_leaves
from sqoop.fast.native.calls import channels_first, channels_last, covers
from sqoop.fast.native.conv import convolve
from sqoop.fast.native.join import join
from sqoop.fast.native.norm import normalise
from sqoop.fast.native.residual import residual
from sqoop.fast.parts import is_block
from sqoop.models.film import Block
from sqoop.models.layers import with_coords
from sqoop.models.modules import Gamma, Residual


@dataclass
class Words:
    """A Residual module's gamma: each example's word, in place of a copy of that word's weights.

    All parts of one gamma share the list `tables`. Each call of the module puts there the tables
    that `residual` returned to it, so that the calls share one gradient.
    """

    ids: Tensor
    tables: list[Tensor]

    def split(self, sizes: list[int]) -> list["Words"]:
        return [Words(ids, self.tables) for ids in self.ids.split(sizes)]


class FusedResidual(Residual):
    def parametrize(self, words: Tensor) -> Any:
        tables = list(self.tables)
        if not covers(tables[0], tables[0].shape[2]):
            return super().parametrize(words)
        return (Words(words, tables),)

    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        if not isinstance(gamma[0], Words):
            return super().forward(gamma, left, right)
        return _in_rounds(gamma[0], left, right)[0]

    def leaves(self, gamma: Gamma, h: Tensor) -> Sequence[Tensor]:
        if not isinstance(gamma[0], Words):
            return batched_leaves(self, gamma, h)
        return _in_rounds(gamma[0], h, None)


def _in_rounds(words: Words, left: Tensor, right: Tensor | None) -> list[Tensor]:
    dtype = words.tables[0].dtype
    maps = channels_last(left, dtype), None if right is None else channels_last(right, dtype)
    outputs, tables = residual(words.ids.view(-1, len(left)), *maps, words.tables)
    if torch.is_grad_enabled():
        words.tables[:] = tables
    return list(map(channels_first, outputs))


class FusedFind(HalfFind):
    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        if not covers(self.conv.weight, left.shape[1], *self.conv.weight.shape[:2]):
            return super().forward(gamma, left, right)
        return self._finish(self._join(left, right), gamma[0])

    def leaves(self, gamma: Gamma, h: Tensor) -> Sequence[Tensor]:
        if not covers(self.conv.weight, h.shape[1], *self.conv.weight.shape[:2]):
            return super().leaves(gamma, h)
        joined = self._join(h, None)  # The word comes in only after this, so the leaves share it.
        return [self._finish(joined, embedding) for embedding in gamma[0].chunk(2)]

    def _join(self, left: Tensor, right: Tensor | None) -> Tensor:
        weight, bias = self.join.weight.flatten(1).T, self.join.bias
        assert bias is not None
        if right is None:
            return join(channels_last(left, bias.dtype), None, weight[: left.shape[1]], bias)
        return join(channels_last(left, bias.dtype), channels_last(right, bias.dtype), weight, bias)

    def _finish(self, joined: Tensor, embedding: Tensor) -> Tensor:
        gate = embedding.to(joined.dtype).contiguous()
        return channels_first(convolve(joined, self.conv, gate, relu=True))


class FusedBlock(Block):
    suits = staticmethod(is_block)

    def forward(self, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        weight, width = self.project.weight.flatten(1).T, x.shape[1]
        if not covers(weight, width) or not gamma.shape == beta.shape == (len(x), width, 1, 1):
            return super().forward(x, gamma, beta)
        # The coords are the same in every example, so their share is a bias for each cell.
        coords = channels_last(with_coords(weight.new_empty(1, 0, *x.shape[2:])), weight.dtype)[0]
        assert self.project.bias is not None
        bias = (coords[..., None] * weight[width:]).sum(2) + self.project.bias
        u = join(channels_last(x, weight.dtype), None, weight[:width], bias)
        modulation = gamma.flatten(1).to(u.dtype), beta.flatten(1).to(u.dtype)
        z = convolve(u, self.conv)
        return channels_first(normalise(z, self.norm, relu=True, modulation=modulation, skip=u))
