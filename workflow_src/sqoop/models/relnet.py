"""Relation Network (Santoro et al. 2017; equation 2): sum over i, j of g(cell i, cell j, q)."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from sqoop.models.encoder import Encoder
from sqoop.models.layers import (
    Stem,
    grid_cells,
    kaiming,
    mlp_classifier,
    start_norm_scales,
    with_coords,
)


def without_autocast(x: Tensor) -> AbstractContextManager[object]:
    """The meta device, on which people count operations, has no autocast to turn off."""
    return nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False)


class RelNet(nn.Module):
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
        embedding: int,
        encoder: str,
        encoder_width: int,
        g: str,
        g_width: int,
        classifier_hidden: int,
        norm_init: str = "ones",
    ) -> None:
        super().__init__()
        self.linear_g = g == "linear"
        self.stem = Stem(width, stem_layers, stem_pools, channels, kernel=stem_kernel)
        self.encoder = Encoder(words, embedding, encoder, encoder_width, xavier=True)
        self.first = nn.Linear(2 * (width + 2) + encoder_width, g_width)
        self.rest = nn.ModuleList(nn.Linear(g_width, g_width) for _ in range(3))
        self.classifier = mlp_classifier(g_width, classifier_hidden)
        kaiming(self)
        start_norm_scales(self, norm_init)

    def forward(self, images: Tensor, questions: Tensor) -> Tensor:
        cells, (_, q) = grid_cells(with_coords(self.stem(images))), self.encoder(questions)
        related = self.relate(cells, q.to(self.first.weight.dtype))
        # The logits reach thousands, where bf16 would round them to multiples of 32.
        with without_autocast(cells):
            return self.classifier(related)

    def relate(self, cells: Tensor, q: Tensor) -> Tensor:
        """The sum of g over all ordered pairs of [B, n, C] cells."""
        n = cells.shape[1]
        parts = cells[:, :, None], cells[:, None], q[:, None, None]
        pairs = torch.cat([part.expand(-1, n, n, -1) for part in parts], -1)
        return self.g(pairs).sum((1, 2), dtype=q.dtype)

    def g(self, x: Tensor) -> Tensor:
        for layer in (self.first, *self.rest):
            x = layer(x) if self.linear_g else layer(x).relu()
        return x
