"""The errors by which a run chooses its weights. On a GPU, all its parts are one CUDA graph."""

import logging
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from sqoop.errors import in_one_line
from sqoop.training.evaluation import Scorer
from sqoop.training.graphs import capture

log = logging.getLogger(__name__)


class Validation:
    """Scores `model` on each of `scorers`, with the weights that it has at the time."""

    def __init__(self, model: nn.Module, scorers: Mapping[str, Scorer], graphed: bool) -> None:
        self._model, self._scorers = model, scorers
        self._logits: dict[str, Tensor] = {}
        self._replays = graphed and self._capture()

    def errors(self) -> dict[str, float]:
        if self._replays:
            self._graph.replay()
        else:
            self._score()
        return {name: self._scorers[name].error(logits) for name, logits in self._logits.items()}

    def loss(self, part: str) -> float | None:
        """The cross entropy on `part`, as of the last call of `errors`."""
        return self._scorers[part].loss(self._logits[part])

    def _score(self) -> None:
        self._logits = {name: each.logits(self._model) for name, each in self._scorers.items()}

    def _capture(self) -> bool:
        """Whether a graph could be captured, and gives the logits that calling the model gives."""
        self._score()
        called = self._logits
        try:
            # A rejected graph is kept too, as freeing it would harm the graph of the run's step.
            self._graph = capture(self._score, warm_ups=1)
            self._graph.replay()
            torch.testing.assert_close(self._logits, called, rtol=1e-3, atol=1e-3, equal_nan=True)
        except Exception as error:  # A driver raises errors of every type.
            reason = in_one_line(error)
            log.warning("Validation cannot be a CUDA graph (%s), and so is slower.", reason)
            return False
        return True
