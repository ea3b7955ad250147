"""Conv+LSTM (equation 1): a classifier on [flattened stem; q]."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sqoop.models.encoder import Encoder
from sqoop.models.layers import Stem, grid_cells, kaiming, mlp_classifier, start_norm_scales


class ConvLstm(nn.Module):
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
        classifier_hidden: int,
        norm_init: str = "ones",
    ) -> None:
        super().__init__()
        self.stem = Stem(width, stem_layers, stem_pools, channels, kernel=stem_kernel)
        self.encoder = Encoder(words, embedding, encoder, encoder_width, xavier=True)
        features = width * (image_size >> len(stem_pools)) ** 2
        self.classifier = mlp_classifier(features + encoder_width, classifier_hidden)
        kaiming(self)
        start_norm_scales(self, norm_init)

    def forward(self, images: Tensor, questions: Tensor) -> Tensor:
        h, (_, q) = grid_cells(self.stem(images)).flatten(1), self.encoder(questions)
        return self.classifier(torch.cat([h, q.to(h.dtype)], 1))
