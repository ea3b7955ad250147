"""Estimates, intervals and tests, as pure functions of a few runs.

scipy and statsmodels take seconds to import, so they are loaded only once there are results.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sqoop.storage import Array

Interval = tuple[float, float]
LEVEL = 0.95


@dataclass(frozen=True)
class Sample:
    mean: float
    sd: float | None  # None for a single run
    n: int

    @classmethod
    def of(cls, given: Iterable[float]) -> "Sample | None":
        """The sample of the values that are not NaN, or None if there are none."""
        if not (values := [value for value in given if not math.isnan(value)]):
            return None
        sd = statistics.stdev(values) if len(values) > 1 else None
        return cls(statistics.fmean(values), sd, len(values))


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: Interval | None  # None with too few runs

    def within(self, least: float, most: float) -> "Estimate":
        """The same estimate, with its interval cut to the values that the quantity can take."""
        ends = self.interval and (max(least, self.interval[0]), min(most, self.interval[1]))
        return Estimate(self.value, ends)


def _around(value: float, error: float, freedom: float, level: float = LEVEL) -> Estimate:
    from scipy.special import stdtrit

    reach = float(stdtrit(freedom, (1 + level) / 2)) * error
    return Estimate(value, (value - reach, value + reach))


def weighted_sum(terms: Sequence[tuple[float, Sample]], level: float = LEVEL) -> Estimate:
    """A weighted sum of independent means, with Welch and Satterthwaite's interval.

    One term gives Student's interval on a mean, and the weights 1 and -1 give Welch's.
    """
    value = sum(weight * sample.mean for weight, sample in terms)
    shares = [(w**2 * s.sd**2 / s.n, s.n - 1) for w, s in terms if s.sd is not None]
    if len(shares) < len(terms):
        return Estimate(value, None)
    variance = sum(share for share, _ in shares)
    if variance == 0:
        return Estimate(value, (value, value))
    freedom = 1 / sum((share / variance) ** 2 / df for share, df in shares)
    return _around(value, variance**0.5, freedom, level)


def mean_interval(sample: Sample, least: float, most: float) -> Interval | None:
    """Student's interval on a mean that must lie from `least` to `most`. One value gives none."""
    return weighted_sum([(1, sample)]).within(least, most).interval


def one_more_run(sample: Sample) -> Estimate:
    """The prediction interval: where a single further run would fall."""
    if sample.sd is None:
        return Estimate(sample.mean, None)
    return _around(sample.mean, sample.sd * (1 + 1 / sample.n) ** 0.5, sample.n - 1)


def fisher_p(ours: tuple[int, int], theirs: tuple[int, int]) -> float:
    """Fisher's exact two-sided test of two counts, each given as (how many, out of)."""
    from scipy.stats import fisher_exact

    return float(fisher_exact([[count, n - count] for count, n in (ours, theirs)]).pvalue)


def spearman(x: Sequence[float], y: Sequence[float], level: float = LEVEL) -> Estimate | None:
    """Rho with Bonett and Wright's interval."""
    if len(x) < 4 or len(set(x)) == 1 or len(set(y)) == 1:
        return None
    from scipy.stats import norm, spearmanr

    rho = float(spearmanr(x, y).statistic)
    z = math.atanh(min(max(rho, -1 + 1e-12), 1 - 1e-12))
    reach = norm.ppf((1 + level) / 2) * ((1 + rho**2 / 2) / (len(x) - 3)) ** 0.5
    return Estimate(rho, (math.tanh(z - reach), math.tanh(z + reach)))


def fleiss_kappa(answers: Array, level: float = LEVEL) -> Estimate | None:
    """Agreement in [rater, item] answers. None with one rater, or if all answers are the same.

    The interval is a jackknife over raters: test examples are many, and it is runs that are few.
    """
    raters, kappa = len(answers), _fleiss(answers)
    if kappa is None:
        return None
    without = [k for i in range(raters) if (k := _fleiss(np.delete(answers, i, 0))) is not None]
    if len(without) < raters:
        return Estimate(kappa, None)
    error = ((raters - 1) * statistics.pvariance(without)) ** 0.5
    return _around(kappa, error, raters - 1, level)


def _fleiss(answers: Array) -> float | None:
    kinds = np.unique(answers)
    if len(answers) < 2 or len(kinds) < 2:
        return None
    from statsmodels.stats import inter_rater

    return float(inter_rater.fleiss_kappa((answers[:, :, None] == kinds).sum(0)))
