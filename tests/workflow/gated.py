"""A model of one's own that a test can hold at a step, so that faults strike mid-run, not by luck.

While a file `hold` exists in the working folder, training crawls from step 5 on, and the process
id appears in `held`. While `poison` exists, the variant with `fragile` set fails.
"""

import os
import time
from pathlib import Path

import torch
from torch import nn


class Gated(nn.Module):
    def __init__(self, words, image_size, fragile=False):
        super().__init__()
        self.fragile = fragile
        self.words = nn.EmbeddingBag(words, 8)
        self.see = nn.Sequential(
            nn.AvgPool2d(4), nn.Flatten(), nn.Linear(3 * (image_size // 4) ** 2, 8)
        )
        self.decide = nn.Sequential(nn.BatchNorm1d(8), nn.Linear(8, 2))

    def forward(self, images, questions):
        if self.training and torch.is_grad_enabled():
            if self.fragile and Path("poison").exists():
                raise RuntimeError("poisoned")
            if Path("hold").exists() and self.decide[0].num_batches_tracked >= 5:
                Path("held.new").write_text(str(os.getpid()))
                Path("held.new").replace("held")
                time.sleep(0.6)
        return self.decide(self.see(images) * self.words(questions))
