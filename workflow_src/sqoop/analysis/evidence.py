"""The kinds of test that a claim or a question is made of, each with its verdict.

A test asks the same evidence of both sides: it is supported if its 90% interval lies wholly on the
claim's side, and contradicted if it lies wholly on the other.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pandas import DataFrame

from sqoop.analysis import inference
from sqoop.analysis.inference import Estimate, Sample
from sqoop.analysis.results import Results, has_fitted, mostly_unfitted, origins
from sqoop.config.protocol import is_in_the_paper
from sqoop.study.grid import Margins, Output, Row
from sqoop.study.measures import ERROR, limits, needs_a_fit

LEVEL = 0.90  # of the interval that decides a test, which is 5% one-sided for each side
SIGNIFICANCE = 0.05
# How many runs the paper's protocol gives a cell, where that is not five.
_SEEDS = {("mac", 1): 15} | dict.fromkeys(
    [*(("mac", k) for k in (2, 4, 8, 18)), *(("attention-find", k) for k in (1, 2, 18))], 10
)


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

    def is_in(self, row: Row) -> bool:
        return any(own.cell.name == row.cell.name for _, own in self.places)

    def values(self, metric: str = ERROR) -> list[float]:
        return self.runs[metric].dropna().tolist()


class Cells:
    """Finds the runs of one of the paper's cells, over all the outputs that share it."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._places: dict[tuple[str, ...], list[tuple[Output, Row]]] = {}
        for output in results.study.outputs.values():
            for row in filter(is_in_the_paper, output.rows):
                key = (
                    *(row.keys[k] for k in ("model", "rhs", "p0")),
                    row.variant * (not row.is_plain),
                )
                self._places.setdefault(key, []).append((output, row))

    def __call__(self, model: str, rhs: int, p0: float | None = None, variant: str = "") -> Runs:
        results, least = self._results, 5 if variant else _SEEDS.get((model, rhs), 5)
        key = (model, str(rhs), str(p0 or ""), variant)
        if key not in self._places:
            return Runs(key, (), results.runs[:0], least)
        places = tuple(self._places[key])
        whole = results.study.cell_rows[places[0][1].cell.name]
        return Runs(key, places, results.shown(whole), max(least, len(results.seeds(whole))))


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


def _spell(estimate: Estimate) -> str:
    interval = " [{:.2f}, {:.2f}]".format(*estimate.interval) if estimate.interval else ""
    return f"{estimate.value:.2f}{interval}"


def _in_range(
    test: str, cells: Sequence[Runs], name: str, estimate: Estimate | None, allowed: Range
) -> Part:
    if estimate is None:
        return Part(test, tuple(cells))
    holds, refuted = allowed.holds(estimate), allowed.misses(estimate)
    return Part(test, tuple(cells), f"{name} {_spell(estimate)}", estimate, holds, refuted)


def _sample(cell: Runs, metric: str = ERROR) -> Sample | None:
    """None unless every run has the measure: one that lacks it is not quietly left out."""
    found = cell.values(metric)
    return Sample.of(found) if len(found) == len(cell.runs) else None


def _on(metric: str, part: Part) -> Part:
    return replace(part, metric=metric, needs_fit=needs_a_fit(metric))


def mean(test: str, cell: Runs, allowed: Range, metric: str = ERROR) -> Part:
    sample = _sample(cell, metric)
    if sample is None:
        return _on(metric, Part(test, (cell,)))
    estimate = inference.weighted_sum([(1, sample)], LEVEL).within(*limits(metric))
    return _on(metric, _in_range(test, [cell], "mean", estimate, allowed))


def difference(
    test: str, first: Sequence[Runs], second: Sequence[Runs], allowed: Range, metric: str = ERROR
) -> Part:
    """The average of some cells minus that of others."""
    sides = [(sign / len(s), cell) for sign, s in ((1, first), (-1, second)) for cell in s]
    terms = [(weight, sample) for weight, cell in sides if (sample := _sample(cell, metric))]
    estimate = inference.weighted_sum(terms, LEVEL) if len(terms) == len(sides) else None
    return _on(metric, _in_range(test, [*first, *second], "difference", estimate, allowed))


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
    test: str,
    cell: Runs,
    counted: Callable[[Runs], int],
    allowed: tuple[int, int],
    paper: tuple[int, int],
) -> Part:
    """`allowed` is the least and most of the paper's number of runs; with more, the same shares."""
    if cell.runs.empty:
        return Part(test, (cell,))
    found, n = counted(cell), len(cell.runs)
    p = inference.fisher_p((found, n), paper)
    observed = f"{found} of {n}; the paper's {paper[0]} of {paper[1]}, p = {p:.2g}"
    holds = allowed[0] * n <= found * paper[1] <= allowed[1] * n
    return Part(test, (cell,), observed, Estimate(found, None), holds, p < SIGNIFICANCE)


def agreement(test: str, cell: Runs, allowed: Range) -> Part:
    answers = [record.predictions for record in cell.runs.record]
    estimate = inference.fleiss_kappa(np.stack(answers), LEVEL) if answers else None
    return _in_range(test, [cell], "kappa", estimate, allowed)


def falls_with_kappa(test: str, cell: Runs) -> Part:
    kappas = cell.values("kappa")
    is_whole = len(kappas) == len(cell.runs)
    rho = inference.spearman(kappas, cell.values(), LEVEL) if is_whole else None
    return _on("kappa", _in_range(test, [cell], "rho", rho, Range(high=0)))
