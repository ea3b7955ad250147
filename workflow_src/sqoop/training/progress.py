"""A bar with the time left on a terminal, and a log line at every validation."""

import logging
import time
from collections.abc import Mapping

from tqdm import tqdm

from sqoop.study.runs import Run

log = logging.getLogger(__name__)


class Progress:
    def __init__(self, run: Run, step: int, slot: int) -> None:
        self._label = f"{run.cell.model.name} rhs {run.cell.data.rhs} seed {run.seed}"
        self._first = self._step = step
        self._steps = run.cell.training.steps
        self._began = time.monotonic()
        self._bar = tqdm(
            desc=self._label,
            initial=step,
            total=self._steps,
            unit="step",
            position=slot,
            leave=False,
            disable=None,  # unless standard error is a terminal
            mininterval=0.5,
            dynamic_ncols=True,
        )

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def advance(self) -> None:
        self._step += 1
        self._bar.update()

    def report(self, errors: Mapping[str, float]) -> None:
        pace = (time.monotonic() - self._began) / max(1, self._step - self._first)
        scores = f"seen {errors['val_seen']:.1f}%, held-out {errors['val']:.1f}%"
        self._bar.set_postfix_str(scores, refresh=False)
        log.log(
            logging.INFO if self._bar.disable else logging.DEBUG,  # the log file takes both
            "%s: step %d/%d, error %s, %.1f ms/step, %s left",
            self._label,
            self._step,
            self._steps,
            scores,
            1000 * pace,
            tqdm.format_interval(pace * (self._steps - self._step)),
        )
