"""The kinds of test that a claim or a question is made of, each with its verdict.

A test asks the same evidence of both sides: it is supported if its 90% interval lies wholly on the
claim's side, and contradicted if it lies wholly on the other.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pandas import DataFrame

from sqoop.analysis import inference
from sqoop.analysis.inference import Estimate, Sample
from sqoop.analysis.results import has_fitted, mostly_unfitted, origins
from sqoop.study.grid import Margins, Output, Row
from sqoop.study.measures import ERROR, limits, needs_a_fit

LEVEL = 0.90  # of the interval that decides a test, which is 5% one-sided for each side
SIGNIFICANCE = 0.05
Counts = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Runs:
    """What a study has of one cell that a test names."""

    key: tuple[str, ...]  # model, rhs, p0 and variant
    places: tuple[tuple[Output, Row], ...]  # the rows that have it
    runs: DataFrame
    wanted: int
    fit: float = Margins.fit  # a run has fitted if it errs less than this on seen pairs

    def place(self, metric: str = ERROR) -> tuple[Output, Row] | None:
        """The row with most of its seeds and, among those, one that shows `metric`."""
        return max(
            self.places, key=lambda at: (len(at[1].seeds), metric in at[0].metrics), default=None
        )

    def values(self, metric: str = ERROR) -> list[float]:
        return self.runs[metric].dropna().tolist()


@dataclass(frozen=True)
class Range:
    low: float = -math.inf
    high: float = math.inf
    closed: bool = False

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high if self.closed else self.low < value < self.high

    def holds(self, estimate: Estimate) -> bool:
        """Whether the estimate's interval lies wholly inside the range."""
        return estimate.interval is not None and all(end in self for end in estimate.interval)

    def misses(self, estimate: Estimate) -> bool:
        """Whether the estimate's interval lies wholly outside the range."""
        if estimate.interval is None:
            return False
        low, high = estimate.interval
        return (high <= self.low and high not in self) or (low >= self.high and low not in self)


@dataclass(frozen=True)
class Part:
    """One test, with what was observed."""

    test: str
    cells: tuple[Runs, ...]
    observed: str = ""
    estimate: Estimate | None = None
    holds: bool = False
    refuted: bool = False
    metric: str = ERROR  # the measure that it tests, whose weights are to have fitted
    needs_fit: bool = True  # whether it says nothing on a cell in which most runs have not fitted
    other_obstacle: str = ""  # a further reason for which its cells cannot test it

    @property
    def obstacle(self) -> str:
        """Why its cells cannot test it. Empty if they can."""
        if self.needs_fit and self.did_not_fit:
            return "most runs did not fit their seen pairs"
        return self.other_obstacle

    @property
    def verdict(self) -> str:
        if not any(len(cell.runs) for cell in self.cells):
            return "not run"
        if self.refuted and not self.holds and not self.obstacle:
            return "contradicted"
        if any(len(cell.runs) < cell.wanted for cell in self.cells):
            return "partial"
        return "not tested" if self.obstacle else "supported" if self.holds else "inconclusive"

    @property
    def runs(self) -> tuple[int, int]:
        """How many runs there are, and how many there should be."""
        return sum(len(c.runs) for c in self.cells), sum(c.wanted for c in self.cells)

    @property
    def origin(self) -> str:
        return origins(origin for cell in self.cells for origin in cell.runs.origin)

    @property
    def did_not_fit(self) -> int:
        """The number of its cells in which most runs have not fitted."""
        return sum(mostly_unfitted(cell.runs, cell.fit, self.metric) for cell in self.cells)

    @property
    def diverged(self) -> int:
        return sum(list(cell.runs.status).count("diverged") for cell in self.cells)


def _in_range(
    test: str, cells: Sequence[Runs], name: str, found: Estimate | None, allowed: Range, metric: str
) -> Part:
    part = Part(test, tuple(cells), metric=metric, needs_fit=needs_a_fit(metric))
    if found is None:
        return part
    ends = " [{:.2f}, {:.2f}]".format(*found.interval) if found.interval else ""
    part = replace(part, observed=f"{name} {found.value:.2f}{ends}", estimate=found)
    return replace(part, holds=allowed.holds(found), refuted=allowed.misses(found))


def _sample(cell: Runs, metric: str = ERROR) -> Sample | None:
    """None unless every run has the measure: one that lacks it is not quietly left out."""
    found = Sample.of(cell.runs[metric])
    return found if found and found.n == len(cell.runs) else None


def mean(test: str, cell: Runs, allowed: Range, metric: str = ERROR) -> Part:
    """The cell's mean is in `allowed`."""
    sample = _sample(cell, metric)
    found = inference.weighted_sum([(1, sample)], LEVEL).within(*limits(metric)) if sample else None
    return _in_range(test, [cell], "mean", found, allowed, metric)


def difference(
    test: str, first: Sequence[Runs], second: Sequence[Runs], allowed: Range, metric: str = ERROR
) -> Part:
    """The average of some cells minus that of others is in `allowed`."""
    sides = [(sign / len(s), cell) for sign, s in ((1, first), (-1, second)) for cell in s]
    terms = [(weight, sample) for weight, cell in sides if (sample := _sample(cell, metric))]
    estimate = inference.weighted_sum(terms, LEVEL) if len(terms) == len(sides) else None
    return _in_range(test, [*first, *second], "difference", estimate, allowed, metric)


def over_the_best(test: str, cell: Runs, other: Runs, count: int) -> Part:
    """One cell's mean error exceeds the mean of another's best runs.

    Runs that were picked for being best are no sample, so their mean counts as a fixed number.
    """
    ours, best = _sample(cell), Sample.of(sorted(other.values())[:count])
    if not (ours and best):
        return Part(test, (cell, other))
    part = mean(test, cell, Range(low=best.mean))
    observed = f"{part.observed}, against {best.mean:.2f}"
    # Until all the other cell's seeds are in, its best runs are not known.
    refuted = part.refuted and len(other.runs) >= other.wanted
    return replace(part, cells=(cell, other), observed=observed, refuted=refuted)


def either(test: str, options: dict[str, Part]) -> Part:
    """At least one of the `options` holds. One that cannot be tested neither holds nor fails."""
    parts = options.values()
    return Part(
        test,
        tuple({cell.key: cell for part in parts for cell in part.cells}.values()),
        "; ".join(f"{name}: {part.observed}" for name, part in options.items() if part.observed),
        holds=any(part.holds and not part.obstacle for part in parts),
        refuted=all(part.refuted and not part.obstacle for part in parts),
        needs_fit=all(part.obstacle for part in parts),
    )


def some_run(test: str, cell: Runs, allowed: Range) -> Part:
    """A run that has fitted has its error in `allowed`.

    The paper gives no count, so only the 95% prediction interval of one run can rule this out.
    """
    sample = _sample(cell)
    if sample is None:
        return Part(test, (cell,))
    fitted = cell.runs[ERROR][has_fitted(cell.runs, cell.fit)]
    prediction = inference.one_more_run(sample).within(0, 100)
    observed = f"worst fitted run {fitted.max():.2f}" if len(fitted) else "no run has fitted"
    if prediction.interval:
        observed += "; a further run: [{:.2f}, {:.2f}] at 95%".format(*prediction.interval)
    estimate = replace(prediction, value=fitted.max())
    holds = any(error in allowed for error in fitted)
    return Part(test, (cell,), observed, estimate, holds, allowed.misses(prediction))


def count(
    test: str, cell: Runs, metric: str, wanted: Range, allowed: Counts, paper: Counts
) -> Part:
    """The number of runs whose `metric` is in `wanted` is from `allowed[0]` to `allowed[1]`.

    The `paper` has so many out of so many. With more runs than that, the same shares are allowed.
    """
    if cell.runs.empty:
        return Part(test, (cell,), metric=metric)
    found, n = sum(value in wanted for value in cell.values(metric)), len(cell.runs)
    p = inference.fisher_p((found, n), paper)
    observed = f"{found} of {n}; the paper's {paper[0]} of {paper[1]}, p = {p:.2g}"
    holds = allowed[0] * n <= found * paper[1] <= allowed[1] * n
    return Part(test, (cell,), observed, Estimate(found, None), holds, p < SIGNIFICANCE, metric)


def agreement(test: str, cell: Runs, allowed: Range) -> Part:
    """Fleiss' kappa of the runs' test answers is in `allowed`."""
    answers = [record.predictions for record in cell.runs.record]
    estimate = inference.fleiss_kappa(np.stack(answers), LEVEL) if answers else None
    return _in_range(test, [cell], "kappa", estimate, allowed, ERROR)


def falls_with_kappa(test: str, cell: Runs) -> Part:
    """Spearman's rho of the runs' attention quality and their error is negative."""
    kappas = cell.values("kappa")
    is_whole = len(kappas) == len(cell.runs)
    rho = inference.spearman(kappas, cell.values(), LEVEL) if is_whole else None
    return _in_range(test, [cell], "rho", rho, Range(high=0), "kappa")
