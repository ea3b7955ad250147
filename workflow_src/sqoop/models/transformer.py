"""A plain Transformer encoder (Vaswani et al. 2017), with layer norm before each sublayer.

words    e(X), e(R) and e(Y), each plus a learned vector for its place
cells    the stem's, each plus linear(its row, its column), which run from -1 to 1
tokens   t = [words; cells]
block    t = t + attention(LN(t));  t = t + linear(ReLU(linear(LN(t))))
answer   linear, BN, ReLU, linear on the three words' LN(t), side by side
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sqoop.models.layers import Stem, grid_cells, start_norm_scales, with_coords

WORDS = 3


class Block(nn.Module):
    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(dim)
        self.attention = nn.MultiheadAttention(dim, heads, batch_first=True)
        self.feed = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, 4 * dim), nn.ReLU(), nn.Linear(4 * dim, dim)
        )
        # Larger than torch's first weights: these keep their input's variance.
        for weight in (self.attention.in_proj_weight, self.attention.out_proj.weight):
            nn.init.normal_(weight, std=dim**-0.5)

    def forward(self, t: Tensor, wanted: int | None = None) -> Tensor:
        """The outputs of the first `wanted` tokens, which attend to all."""
        u = self.norm(t)
        t = t[:, :wanted] + self.attention(u[:, :wanted], u, u, need_weights=False)[0]
        return t + self.feed(t)


class Transformer(nn.Module):
    def __init__(
        self,
        *,
        words: int,
        image_size: int,
        channels: int,
        width: int,
        stem_layers: int,
        stem_pools: Sequence[int],
        stem_kernel: str,
        dim: int,
        blocks: int,
        heads: int,
        classifier_hidden: int,
        norm_init: str = "ones",
    ) -> None:
        super().__init__()
        self.stem = Stem(width, stem_layers, stem_pools, channels, dim, kernel=stem_kernel)
        self.embedding = nn.Embedding(words, dim)
        self.word_places = nn.Parameter(torch.randn(WORDS, dim))
        self.cell_places = nn.Linear(2, dim, bias=False)
        self.blocks = nn.ModuleList(Block(dim, heads) for _ in range(blocks))
        self.norm = nn.LayerNorm(dim)
        self.classifier = nn.Sequential(
            nn.Linear(WORDS * dim, classifier_hidden, bias=False),
            nn.BatchNorm1d(classifier_hidden),
            nn.ReLU(),
            nn.Linear(classifier_hidden, 2),
        )
        start_norm_scales(self, norm_init)

    def forward(self, images: Tensor, questions: Tensor) -> Tensor:
        words = self.embedding(questions) + self.word_places
        features = self.stem(images)
        coords = grid_cells(with_coords(features[:1]))[..., -2:]
        cells = grid_cells(features) + self.cell_places(coords)
        t = torch.cat([words, cells.to(words.dtype)], 1)
        *earlier, last = self.blocks
        for block in earlier:
            t = block(t)
        return self.classifier(self.norm(last(t, WORDS)).flatten(1))
