"""MAC's cells, with what they share computed once."""

from typing import Any

import torch
from torch import Tensor, cat
from torch.nn.functional import linear

from sqoop.fast.native.linear import product
from sqoop.fast.parts import is_linear
from sqoop.models.mac import Mac

_CACHED = 2**18  # values of the grid that go through all cells together


class FactoredMac(Mac):
    @staticmethod
    def suits(mac: Mac) -> bool:
        return is_linear(mac.read_join) and is_linear(mac.read_score)

    def reason(self, knowledge: Tensor, controls: Tensor) -> Tensor:
        k = self.read_knowledge(knowledge)
        of_product, of_k = self.read_join.weight.chunk(2, 1)
        shared = linear(k, of_k, self.read_join.bias)  # the half of I that no cell changes
        memory = self.first_memory.expand(len(k), -1)
        for control in controls.unbind(1):
            # I is never negative, so ReLU(I . c) = I . ReLU(c), and c joins the scoring vector.
            scoring = control.relu() * self.read_score.weight
            scores = self._scores(k, shared, of_product, self.read_memory(memory), scoring)
            weights = (scores + self.read_score.bias).softmax(1)
            memory = self.write(cat([self._read(weights, knowledge), memory], 1))
        return memory

    def _scores(self, k: Tensor, shared: Tensor, w: Tensor, m: Tensor, scoring: Tensor) -> Tensor:
        # W (m . k) = (W . m) k: scaling the matrix is cheaper than scaling every grid cell.
        return ((k @ (m[:, :, None] * w.T) + shared).relu() * scoring[:, None]).sum(-1)

    def _read(self, weights: Tensor, knowledge: Tensor) -> Tensor:
        return (weights[..., None] * knowledge).sum(1)


class FusedMac(FactoredMac):
    """Without a compiler to fuse them, passes over the grid are saved by hand."""

    def reason(self, knowledge: Tensor, controls: Tensor) -> Tensor:
        size, reason = max(1, _CACHED // knowledge[0].numel()), super().reason
        return cat(list(map(reason, knowledge.split(size), controls.split(size))))

    def _scores(self, k: Tensor, shared: Tensor, w: Tensor, m: Tensor, scoring: Tensor) -> Tensor:
        return _Scores.apply(k, shared, *(t.to(k.dtype) for t in (w, m, scoring)))

    def _read(self, weights: Tensor, knowledge: Tensor) -> Tensor:
        return _Read.apply(weights.to(knowledge.dtype), knowledge)


class _Scores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, k: Tensor, shared: Tensor, w: Tensor, m: Tensor, v: Tensor) -> Tensor:
        scaled = k * m[:, None]
        joined = product(scaled, w.T).add_(shared).relu_()
        ctx.save_for_backward(k, w, m, v, joined)
        return torch.mul(joined, v[:, None], out=scaled).sum(-1)

    @staticmethod
    def backward(ctx: Any, of_scores: Tensor) -> tuple[Tensor, ...]:
        k, w, m, v, joined = ctx.saved_tensors
        of_v = (of_scores[:, None] @ joined)[:, 0]
        scratch = of_scores[..., None] * v[:, None]
        of_joined = torch.ops.aten.threshold_backward(scratch, joined, 0)
        scaled = torch.mul(k, m[:, None], out=scratch)
        of_w = product(of_joined.flatten(0, 1).T, scaled.flatten(0, 1))
        of_product = product(of_joined, w)
        of_m = torch.mul(of_product, k, out=scratch).sum(1)
        return of_product.mul_(m[:, None]), of_joined, of_w, of_m, of_v


class _Read(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, knowledge: Tensor) -> Tensor:
        ctx.save_for_backward(weights, knowledge)
        return (weights[:, None] @ knowledge)[:, 0]

    @staticmethod
    def backward(ctx: Any, of_read: Tensor) -> tuple[Tensor, Tensor]:
        weights, knowledge = ctx.saved_tensors
        return (of_read[:, None] @ knowledge.mT)[:, 0], weights[..., None] * of_read[:, None]
