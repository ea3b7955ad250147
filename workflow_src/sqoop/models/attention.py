"""Attention N2NMN: a tree of Find modules with gamma_k = sum_i alpha[k, i] e(word i)."""

from typing import Any

import torch
from torch import Tensor, nn

from sqoop.models.layers import start_norm_scales
from sqoop.models.modules import Gamma
from sqoop.models.nmn import Nmn


class AttentionNmn(Nmn):
    kappa_units = 2  # kappa looks at modules 1 and 2 only

    def __init__(self, *, norm_init: str = "ones", **options: Any) -> None:
        super().__init__(layout="tree", module="find", **options)
        self.attention_logits = nn.Parameter(torch.rand(3, 3))  # [module, word]
        start_norm_scales(self, norm_init)

    def structure_parameters(self) -> list[nn.Parameter]:
        return [self.attention_logits]

    def word_attention(self, questions: Tensor) -> Tensor:
        """[B, module, word], the same for every question."""
        return self.attention_logits.softmax(1).expand(len(questions), -1, -1)

    def parametrize(self, questions: Tensor) -> Gamma:
        (words,) = self.module.parametrize(questions)  # [B, word, width]
        alpha = self.attention_logits.softmax(1)
        return ((alpha[:, None, :, None] * words).sum(2).flatten(0, 1),)
