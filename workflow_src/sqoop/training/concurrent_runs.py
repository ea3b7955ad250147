"""Drive one run, or several on one device at once.

Processes on a GPU take turns, which gains nothing. Here one process gives each run a CUDA stream
and launches their steps in turn, so that one run's small kernels can fill the gaps of another's.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch

from sqoop.training.loop import Trainer

Lane = Callable[[], AbstractContextManager[Any]]


def make_lanes(device: torch.device, count: int) -> list[Lane]:
    """All of a run's work on the device, its set-up too, must be done inside its lane."""
    if device.type != "cuda" or count == 1:
        return [nullcontext] * count
    return [partial(torch.cuda.stream, torch.cuda.Stream()) for _ in range(count)]


class Team:
    def __init__(self, builders: Sequence[Callable[[], Trainer]], device: torch.device) -> None:
        self._lanes: dict[Trainer, Lane] = {}
        for build, lane in zip(builders, make_lanes(device, len(builders)), strict=True):
            with lane():
                self._lanes[build()] = lane

    def train(self, should_stop: Callable[[], bool], slot: int = 0) -> bool:
        """True once every run's final weights are stored; False if any stopped at a checkpoint."""
        active = {t: t.steps(should_stop, slot + index) for index, t in enumerate(self._lanes)}
        for trainer in active:
            trainer.sharers = trainer.stretch["together"] = len(active)
        while active:
            for trainer, steps in list(active.items()):
                with self._lanes[trainer]():
                    done = not next(steps, False)
                if done:
                    del active[trainer]
                    for other in active:
                        other.count_time()
                        other.sharers = len(active)
        return all(trainer.history.status != "running" for trainer in self._lanes)
