"""FiLM (Perez et al. 2017; equations 3-5): the question scales and shifts each block."""

from collections.abc import Sequence

from torch import Tensor, nn

from sqoop.models.encoder import Encoder
from sqoop.models.layers import (
    BatchNorm,
    PoolingClassifier,
    Stem,
    kaiming,
    start_norm_scales,
    with_coords,
)


class Block(nn.Module):
    """u = ReLU(1x1 conv of [x; coords]);  out = u + ReLU(gamma BN(3x3 conv of u) + beta)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(width + 2, width, 1)
        self.conv = nn.Conv2d(width, width, 3, padding=1)
        self.norm = BatchNorm(width, affine=False)

    def forward(self, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        u = self.project(with_coords(x)).relu()
        return u + (gamma * self.norm(self.conv(u)) + beta).relu()


class Film(nn.Module):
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
        blocks: int,
        classifier_channels: int,
        classifier_hidden: int,
        norm_init: str = "ones",
    ) -> None:
        super().__init__()
        self.stem = Stem(width, stem_layers, stem_pools, channels, kernel=stem_kernel)
        self.encoder = Encoder(words, embedding, encoder, encoder_width, xavier=False)
        self.modulation = nn.Linear(encoder_width, blocks * 2 * width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(blocks))
        self.classifier = PoolingClassifier(width + 2, classifier_channels, classifier_hidden)
        kaiming(self)
        start_norm_scales(self, norm_init)

    def forward(self, images: Tensor, questions: Tensor) -> Tensor:
        x, (_, q) = self.stem(images), self.encoder(questions)
        return self.classifier(with_coords(self.run_blocks(x, self.modulation(q))))

    def run_blocks(self, x: Tensor, modulation: Tensor) -> Tensor:
        """`modulation` is [B, blocks * 2 * width]: each block's gamma - 1, and then its beta."""
        modulation = modulation.view(len(x), len(self.blocks), 2, -1, 1, 1)
        for index, block in enumerate(self.blocks):
            x = block(x, 1 + modulation[:, index, 0], modulation[:, index, 1])
        return x
