"""Neural module networks with a fixed layout (equations 6-9).

Modules 1, 2 and 3 take the words X, Y and R. With h the stem's output, their inputs are:

    tree      (h, 0)   (h, 0)    (m1, m2)
    chain     (h, 0)   (m1, 0)   (m2, 0)
    shortcut  (h, 0)   (m1, h)   (m2, h)
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sqoop.models.layers import PoolingClassifier, R, Stem, X, Y, start_norm_scales
from sqoop.models.modules import Find, Gamma, Residual


class Nmn(nn.Module):
    def __init__(
        self,
        *,
        words: int,
        image_size: int,
        channels: int,
        layout: str,
        module: str,
        width: int,
        stem_layers: int,
        stem_pools: Sequence[int],
        stem_kernel: str,
        classifier_channels: int,
        classifier_hidden: int,
        module_init: str = "default",
        norm_init: str = "ones",
    ) -> None:
        super().__init__()
        self.layout = layout
        self.stem = Stem(width, stem_layers, stem_pools, channels, kernel=stem_kernel)
        self.module: Residual | Find = (
            Residual(words, width, module_init) if module == "residual" else Find(words, width)
        )
        self.classifier = PoolingClassifier(width, classifier_channels, classifier_hidden)
        start_norm_scales(self, norm_init)

    def parametrize(self, questions: Tensor) -> Gamma:
        """Gamma of module 1 for the whole batch, then of module 2, then of module 3."""
        words = torch.cat([questions[:, X], questions[:, Y], questions[:, R]])
        return self.module.parametrize(words)

    def forward(self, images: Tensor, questions: Tensor) -> Tensor:
        h, gamma = self.stem(images), self.parametrize(questions)
        return self.classifier(self.wire(self.layout, h, gamma))

    def wire(self, layout: str, h: Tensor, gamma: Gamma) -> Tensor:
        """The output of module 3."""
        first, second, third = split(gamma, [len(h)] * 3)
        m1 = self.module(first, h)
        if layout == "tree":
            return self.module(third, m1, self.module(second, h))
        side = h if layout == "shortcut" else None
        return self.module(third, self.module(second, m1, side), side)


def split(gamma: Gamma, sizes: list[int]) -> list[Gamma]:
    pieces = [tensor.split(sizes) for tensor in gamma]
    return [tuple(piece[i] for piece in pieces) for i in range(len(sizes))]
