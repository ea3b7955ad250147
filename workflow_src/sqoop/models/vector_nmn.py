"""Vector-NMN (Bahdanau et al. 2019, CLOSURE): modules pass vectors, and each sees the stem's h.

c = [e(word); left; right], where a missing input is zeros
[g_k; beta_k] = linear(ReLU(linear(c))),  gamma_k = 2 tanh(g_k) + 1,  for k = 1, 2
block    h' = ReLU(h + U2 * (gamma_2 . ReLU(U1 * (gamma_1 . h + beta_1)) + beta_2))
module   the maximum over the cells, after all blocks

All words share one module. Modules 1, 2 and 3 take X, Y and R, and their inputs are:

    tree    (0, 0)   (0, 0)    (m1, m2)
    chain   (0, 0)   (m1, 0)   (m2, 0)

A maximum forgets where it was, so the stem is also given coordinates. The answer comes from m3
through linear, BN, ReLU, linear, as it does from the pooled output of the paper's NMNs.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sqoop.models.layers import R, Stem, X, Y, start_norm_scales


class ModulatedConv(nn.Module):
    """U * (gamma . h + beta)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.film = nn.Sequential(
            nn.Linear(3 * width, 3 * width), nn.ReLU(), nn.Linear(3 * width, 2 * width)
        )
        self.conv = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, h: Tensor, c: Tensor) -> Tensor:
        g, beta = self.film(c)[:, :, None, None].chunk(2, 1)
        return self.conv(h * (2 * g.tanh() + 1) + beta)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = ModulatedConv(width), ModulatedConv(width)

    def forward(self, h: Tensor, c: Tensor) -> Tensor:
        return (h + self.second(self.first(h, c).relu(), c)).relu()


class VectorNmn(nn.Module):
    def __init__(
        self,
        *,
        words: int,
        image_size: int,
        channels: int,
        layout: str,
        width: int,
        stem_layers: int,
        stem_pools: Sequence[int],
        stem_kernel: str,
        blocks: int,
        classifier_hidden: int,
        norm_init: str = "ones",
    ) -> None:
        super().__init__()
        self.layout = layout
        self.stem = Stem(width, stem_layers, stem_pools, channels, coords=True, kernel=stem_kernel)
        self.embedding = nn.Embedding(words, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(blocks))
        self.classifier = nn.Sequential(
            nn.Linear(width, classifier_hidden, bias=False),
            nn.BatchNorm1d(classifier_hidden),
            nn.ReLU(),
            nn.Linear(classifier_hidden, 2),
        )
        start_norm_scales(self, norm_init)

    def module(self, h: Tensor, word: Tensor, left: Tensor, right: Tensor) -> Tensor:
        c = torch.cat([word, left.to(word.dtype), right.to(word.dtype)], 1)
        for block in self.blocks:
            h = block(h, c)
        return h.flatten(2).max(2).values

    def forward(self, images: Tensor, questions: Tensor) -> Tensor:
        h, words = self.stem(images), self.embedding(questions)
        zero = torch.zeros_like(words[:, X])
        m1 = self.module(h, words[:, X], zero, zero)
        if self.layout == "tree":
            m3 = self.module(h, words[:, R], m1, self.module(h, words[:, Y], zero, zero))
        else:
            m3 = self.module(h, words[:, R], self.module(h, words[:, Y], m1, zero), zero)
        return self.classifier(m3)
