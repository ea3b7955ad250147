"""Stochastic N2NMN: p(answer) = p(tree) p(answer | tree) + (1 - p(tree)) p(answer | chain)."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from sqoop.models.modules import Gamma
from sqoop.models.nmn import Nmn

FLOOR = 1e-6  # keeps the logarithm finite


class StochasticNmn(Nmn):
    def __init__(self, *, p0: float, **options: Any) -> None:
        super().__init__(layout="tree", **options)
        self.tree_logit = nn.Parameter(torch.tensor([math.log(p0 / (1 - p0))]))

    def structure_parameters(self) -> list[nn.Parameter]:
        return [self.tree_logit]

    def p_tree(self) -> Tensor:
        return self.tree_logit.sigmoid()

    def both_layouts(self, h: Tensor, gamma: Gamma) -> tuple[Tensor, Tensor]:
        return self.wire("tree", h, gamma), self.wire("chain", h, gamma)

    def layout_logits(self, images: Tensor, questions: Tensor) -> dict[str, Tensor]:
        tree, chain = self.both_layouts(self.stem(images), self.parametrize(questions))
        # One call a layout, tree first: each has its own batch statistics.
        return {"tree": self.classifier(tree), "chain": self.classifier(chain)}

    def forward(self, images: Tensor, questions: Tensor) -> Tensor:
        logits, p = self.layout_logits(images, questions), self.p_tree()
        tree, chain = (logits[name].to(p.dtype).softmax(1) for name in ("tree", "chain"))
        return ((1 - FLOOR) * (p * tree + (1 - p) * chain) + FLOOR).log()
