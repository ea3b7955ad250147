"""Can our runs be told from the paper's, by their mean or by their spread?

These tests were chosen after the first runs, and change no verdict.
"""

from collections.abc import Iterable
from typing import NamedTuple

from sqoop.analysis.inference import LEVEL, Sample
from sqoop.analysis.paper import CUT_OFF, CUT_OFF_SEEDS
from sqoop.analysis.records import PUBLISHED
from sqoop.analysis.results import Results
from sqoop.analysis.verdicts import ROUNDING, interval
from sqoop.study.grid import Row

ALIKE = "not told apart"


class Agreement(NamedTuple):
    mean: str  # ours is "lower" or "higher" than the paper's, or `ALIKE`
    spread: str  # ours is "narrower" or "wider", or `ALIKE`


def spread_p(ours: Sample, paper: Sample) -> float | None:
    """The two-sided F test of equal variances, which assumes normal runs. None for a single run.

    Of the deviations that round to the printed one, it takes that which is nearest to ours.
    """
    if ours.sd is None or paper.sd is None:
        return None
    from scipy.special import fdtr

    theirs = min(max(ours.sd, paper.sd - ROUNDING), paper.sd + ROUNDING)
    below = float(fdtr(ours.n - 1, paper.n - 1, (ours.sd / theirs) ** 2 if theirs else 1))
    return 2 * min(below, 1 - below)


def agreement(ours: Sample, paper: Sample) -> Agreement | None:
    """What Welch's 95% interval and the F test at 5% say of our runs. None for a single run."""
    ends, p = interval(ours, paper, LEVEL), spread_p(ours, paper)
    if ends is None or p is None:
        return None
    mean = "lower" if ends[1] < 0 else "higher" if ends[0] > 0 else ALIKE
    spread = "wider" if (ours.sd or 0) > (paper.sd or 0) else "narrower"
    return Agreement(mean, spread if p < 1 - LEVEL else ALIKE)


def caveat(results: Results, rows: Iterable[Row]) -> str:
    """A warning if one of the rows shows published runs that may flatter it."""
    for row in rows:
        runs, is_that_cell = results.shown(row), (row.keys["model"], row.cell.data.rhs) == CUT_OFF
        is_partly_published = set(runs.origin) == {PUBLISHED} and len(runs) < CUT_OFF_SEEDS
        if is_that_cell and is_partly_published and results.judges_numbers:
            return (
                f"Until all ten seeds are in, the runs of {row.title} may flatter that cell. "
                "A first try at seeds 5 to 9 was cut off near its end, when one of them erred 18% "
                "on the validation set."
            )
    return ""
