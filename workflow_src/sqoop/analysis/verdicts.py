"""Is a cell's mean the paper's? An equivalence test on a Welch interval, with a fixed margin."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from sqoop.study.grid import Margins

ROUNDING = 0.005  # added to a printed sd, which may have been rounded down to 0.00


@dataclass(frozen=True)
class Sample:
    mean: float
    sd: float | None  # None for a single run
    n: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample | None":
        if not values:
            return None
        sd = statistics.stdev(values) if len(values) > 1 else None
        return cls(statistics.fmean(values), sd, len(values))


def interval(ours: Sample, paper: Sample, level: float) -> tuple[float, float] | None:
    """Welch's interval on ours minus the paper's. A single run gives none."""
    from scipy.special import stdtrit  # slow to import, and only needed once there are results

    if ours.sd is None or paper.sd is None:
        return None
    a, b = ours.sd**2 / ours.n, (paper.sd + ROUNDING) ** 2 / paper.n
    freedom = (a + b) ** 2 / (a**2 / (ours.n - 1) + b**2 / (paper.n - 1))
    reach = float(stdtrit(freedom, (1 + level) / 2) * (a + b) ** 0.5)
    return ours.mean - paper.mean - reach, ours.mean - paper.mean + reach


def margin(metric: str, paper: Sample, margins: Margins) -> float:
    if metric == "p_tree_final":
        return margins.p_tree
    if metric == "test_loss":
        return max(margins.share * paper.mean, margins.loss_min)
    return min(max(margins.share * paper.mean, margins.error_min), margins.error_max)


def verdict(ours: Sample, paper: Sample, allowed: float, diverged: bool = False) -> str:
    if ours.n < paper.n and not diverged:
        return "partial"
    narrow, wide = interval(ours, paper, 0.90), interval(ours, paper, 0.95)
    if narrow and wide and not diverged:
        if -allowed < narrow[0] and narrow[1] < allowed:
            return "reproduced"
        if wide[0] > allowed or wide[1] < -allowed:
            return "differs"
    return "inconclusive"
