"""Score with a model's fast form only where it has been seen to give the plain model's outputs."""

import logging

from torch import nn

from sqoop.errors import in_one_line
from sqoop.fast import accelerate
from sqoop.fast.usage import watching
from sqoop.training.evaluation import Scorer
from sqoop.training.self_check import require_same_scores

log = logging.getLogger(__name__)


class FastForm:
    """The fast form of `twin`, which is a second instance of the plain model."""

    def __init__(self, twin: nn.Module) -> None:
        self._model: nn.Module | None = accelerate(twin)

    def or_plain(self, plain: nn.Module, scorer: Scorer) -> nn.Module:
        """The fast form with `plain`'s weights, if the two agree on the scorer's first batch."""
        if self._model is not None:
            try:
                self._model.load_state_dict(plain.state_dict())
                with watching(set()):  # A kernel that fails here has no part in the record.
                    require_same_scores(self._model, plain, next(scorer.batches()))
                return self._model
            except Exception as error:  # Compilers and drivers raise errors of every type.
                reason = in_one_line(error)
                log.warning("Scoring takes the plain model, as the fast one fails (%s).", reason)
                self._model = None
        return plain
