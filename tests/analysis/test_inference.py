"""The statistics, against worked examples from the literature."""

import numpy as np
import pytest

from sqoop.analysis import inference
from sqoop.analysis.inference import Sample, weighted_sum

# Fleiss (1971), Psychological Bulletin 76(5): six diagnoses of each of 30 patients.
DIAGNOSES = """
444444 222555 233335 555555 222444 113333 333355 113334 114444 555555
144444 124444 222333 144444 224445 333335 111455 111112 224444 133555
555555 244444 224555 114444 144445 222224 111155 224444 133333 555555
"""
# Student (1908): extra hours of sleep under two drugs, as in the examples of R's t.test.
SLEEP = (
    Sample.of([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]),
    Sample.of([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]),
)


def test_fleiss_kappa_of_fleiss_own_example():
    answers = np.array([list(map(int, patient)) for patient in DIAGNOSES.split()]).T
    assert inference.fleiss_kappa(answers).value == pytest.approx(0.430, abs=5e-4)


def test_intervals_of_the_sleep_data():
    welch = weighted_sum([(1, SLEEP[0]), (-1, SLEEP[1])])
    assert welch.interval == pytest.approx((-3.3654832, 0.2054832))
    assert weighted_sum([(1, SLEEP[1])]).interval == pytest.approx((0.8976775, 3.7623225))


def test_fishers_tea_tasting():
    """Of the 70 ways to pick four cups of eight, one has all four right, and one all wrong."""
    assert inference.fisher_p((4, 4), (0, 4)) == pytest.approx(2 / 70)


def covered(estimates, truths):
    return np.mean(
        [e.interval[0] < t < e.interval[1] for e, t in zip(estimates, truths, strict=True)]
    )


def test_the_other_intervals_cover_the_truth_95_times_in_100():
    rng, times = np.random.default_rng(0), 500
    draws = rng.normal([[1], [5], [9]], [[1], [3], [0.2]], (times, 3, 5))
    sums = [
        weighted_sum(list(zip((0.5, 0.5, -1), map(Sample.of, d.tolist()), strict=True)))
        for d in draws
    ]
    further = [inference.one_more_run(Sample.of(d[0].tolist())) for d in draws]
    pairs = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], (times, 10))
    rhos = [inference.spearman(*pair.T.tolist()) for pair in pairs]
    # Each run errs on its own share of the examples, so runs agree only through the truth.
    wrong = rng.random((times, 5, 400)) < rng.uniform(0.2, 0.4, (times, 5, 1))
    kappas = [inference.fleiss_kappa(w ^ (np.arange(400) % 2)) for w in wrong]
    assert [
        covered(sums, [-6] * times),
        covered(further, rng.normal(1, 1, times)),
        covered(rhos, [6 / np.pi * np.arcsin(0.25)] * times),
        covered(kappas, [(1 - 2 * 0.3) ** 2] * times),
    ] == pytest.approx([0.95] * 4, abs=0.035)


def test_spearmans_rho_by_its_formula():
    x, y = [1, 2, 3, 4, 5, 6], [6, 4, 5, 3, 1, 2]
    assert inference.spearman(x, y).value == pytest.approx(1 - 6 * 66 / (6 * 35))


def test_too_little_gives_no_statistic():
    assert weighted_sum([(1, Sample.of([3.0]))]).interval is None
    assert weighted_sum([(1, Sample.of([3.0, 3.0]))]).interval == (3, 3)
    assert inference.spearman([1, 1, 1, 1], [1, 2, 3, 4]) is None
    assert inference.fleiss_kappa(np.ones((5, 9))) is inference.fleiss_kappa(np.eye(1, 9)) is None
    assert inference.fleiss_kappa(np.eye(2, 9)).interval is None
