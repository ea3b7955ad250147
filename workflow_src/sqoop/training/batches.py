"""The order of training examples: shuffled epochs, laid end to end."""

import numpy as np

from sqoop.data.dataset import random_stream
from sqoop.storage import Array


class BatchOrder:
    """A function of the seed and the step alone, so a checkpoint needs only those two."""

    def __init__(self, examples: int, batch_size: int, seed: int) -> None:
        self.examples, self.batch_size, self.seed = examples, batch_size, seed
        self._latest: tuple[int, Array] | None = None

    def _epoch(self, epoch: int) -> Array:
        if self._latest is None or self._latest[0] != epoch:
            self._latest = epoch, random_stream(self.seed, epoch, 1).permutation(self.examples)
        return self._latest[1]

    def batches(self, step: int, count: int) -> Array:
        """[count, batch_size] example indices for the steps that follow `step` finished ones."""
        start, stop = step * self.batch_size, (step + count) * self.batch_size
        pieces = []
        while start < stop:
            epoch, offset = divmod(start, self.examples)
            pieces.append(self._epoch(epoch)[offset : offset + stop - start])
            start += len(pieces[-1])
        return np.concatenate(pieces).reshape(count, self.batch_size)
