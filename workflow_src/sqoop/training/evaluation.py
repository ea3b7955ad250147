"""Score a model on one part of a dataset, with batch norm's running statistics."""

import base64
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from sqoop.data.dataset import Dataset, Scenes
from sqoop.data.drawing import Batch, draw, ink, pack
from sqoop.models.layers import X, Y
from sqoop.models.protocols import (
    AttendsToWords,
    MixesLayouts,
    ReportsScalars,
    WeighsTheTree,
    logits_of,
    scalars_of,
)
from sqoop.storage import Json
from sqoop.study.measures import SCALAR


class Scorer:
    """Holds one part on the device."""

    def __init__(
        self, dataset: Dataset, scenes: Scenes, device: torch.device, input: str = "pixels"
    ) -> None:
        self._rows, self._atlas = pack(scenes, device), ink(dataset, device)
        self._size, self._input = dataset.settings.image_size, input
        self._answers = self._rows[:, -1].long()
        on_gpu = device.type == "cuda"  # of pixels, RelNet takes 13 MB an example
        self._batch_size = (64, 256)[on_gpu] if input == "pixels" else 512

    def batches(self) -> Iterator[Batch]:
        for rows in self._rows.split(self._batch_size):
            yield draw(rows, self._atlas, self._size, self._input)

    def logits(self, model: nn.Module) -> Tensor:
        with evaluating(model):
            answers = (model(b.images, b.questions) for b in self.batches())
            return torch.cat([logits_of(answer).float() for answer in answers])

    def error(self, logits: Tensor) -> float:
        """In percent."""
        return 100 * int((logits.argmax(1) != self._answers).sum()) / len(logits)

    def loss(self, logits: Tensor) -> float | None:
        return finite(nn.functional.cross_entropy(logits, self._answers))

    def layout_errors(self, model: nn.Module) -> dict[str, float]:
        """The error of each layout of a mixture, alone. Empty for any other model."""
        if not isinstance(model, MixesLayouts):
            return {}
        with evaluating(model):
            found = [model.layout_logits(b.images, b.questions) for b in self.batches()]
        return {name: self.error(torch.cat([f[name] for f in found])) for name in found[0]}

    def structure(self, model: nn.Module) -> Json:
        """p(tree), mean attention over the words, and kappa, for the models that have them."""
        found: Json = {}
        with evaluating(model):
            if isinstance(model, WeighsTheTree):
                found["p_tree"] = finite(model.p_tree())
            if isinstance(model, AttendsToWords):
                attend = model.word_attention
                alpha = torch.cat([attend(b.questions).float() for b in self.batches()])
                found["attention"] = [[finite(a) for a in unit] for unit in alpha.mean(0).cpu()]
                found["kappa"] = finite(kappa(alpha[:, : getattr(model, "kappa_units", None)]))
        return found

    def scalars(self, model: nn.Module) -> dict[str, float | None]:
        """The mean over the examples of each number that the model reports, as `scalar.NAME`."""
        if not isinstance(model, ReportsScalars):
            return {}
        sums: dict[str, float] = defaultdict(float)
        counts: dict[str, int] = defaultdict(int)
        with evaluating(model):
            for batch in self.batches():
                for name, mean in scalars_of(model, batch.images, batch.questions).items():
                    sums[name] += float(mean) * len(batch.answers)
                    counts[name] += len(batch.answers)
        return {SCALAR + name: finite(sums[name] / counts[name]) for name in sums}


def kappa(alpha: Tensor) -> Tensor:
    """min over X, Y of max over units of alpha[w] / (1 - alpha[R]); the mean over questions."""
    objects = alpha[..., [X, Y]]  # their sum is 1 - alpha[R], without the cancellation
    shares = objects / objects.sum(-1, keepdim=True).clamp_min(1e-30)
    return shares.max(1).values.min(1).values.mean()


def finite(value: Tensor | float) -> float | None:
    """A number fit for JSON: six significant digits, and None for NaN or infinity."""
    number = float(value)
    return float(f"{number:.6g}") if math.isfinite(number) else None


def all_finite(model: nn.Module) -> bool:
    return bool(torch.stack([t.isfinite().all() for t in model.state_dict().values()]).all())


def pack_predictions(logits: Tensor) -> str:
    """One bit an example, 1 for yes, first example in the highest bit, as base64."""
    return base64.b64encode(np.packbits(logits.argmax(1).cpu().numpy()).tobytes()).decode()


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)
