import numpy as np
import pytest
from scipy import stats

from invented import PRINTED
from sqoop.analysis.agreement import ALIKE, agreement, spread_p
from sqoop.analysis.inference import Sample
from sqoop.analysis.verdicts import interval, margin, verdict
from sqoop.config.loading import load_study


@pytest.fixture(scope="module")
def margins():
    return load_study().margins


def test_the_interval_is_welchs():
    ours, theirs = [1.0, 4, 2, 9, 3], [5.0, 6, 5.5, 7, 6, 6.2, 5.1]
    printed = Sample(np.mean(theirs), np.std(theirs, ddof=1) - 0.005, len(theirs))
    expected = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval(0.9)
    assert interval(Sample.of(ours), printed, 0.9) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("metric", "mean", "expected"),
    [
        ("test_error_pct", 0.2, 1),
        ("train_error_pct", 10, 2),
        ("test_error_pct", 47, 5),
        ("test_loss", 0.01, 0.05),
        ("test_loss", 1.5, 0.3),
        ("p_tree_final", 0.9, 0.1),
    ],
)
def test_margins(margins, metric, mean, expected):
    assert margin(metric, Sample(mean, 0, 5), margins) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ours", "diverged", "expected"),
    [
        (Sample(30.5, 1, 5), False, "reproduced"),
        (Sample(34.5, 1, 5), False, "inconclusive"),
        (Sample(30, 9, 5), False, "inconclusive"),
        (Sample(38, 1, 5), False, "differs"),
        (Sample(22, 1, 5), False, "differs"),
        (Sample(30, 1, 4), False, "partial"),
        (Sample(30, None, 1), False, "partial"),
        (Sample(30, 1, 5), True, "inconclusive"),
    ],
)
def test_verdicts(ours, diverged, expected):
    assert verdict(ours, Sample(30, 1, 5), 5, diverged) == expected


def test_a_perfect_reproduction_is_seldom_called_different(margins):
    rng, found = np.random.default_rng(0), []
    for key, line in list(PRINTED.items()) * 20:
        paper = Sample(line.mean, line.sd, line.n)
        ours = Sample.of(rng.normal(paper.mean, paper.sd, paper.n).tolist())
        found.append(verdict(ours, paper, margin(key[-1], paper, margins)))
    assert found.count("differs") / len(found) < 0.005
    assert 0.5 < found.count("reproduced") / len(found) < 0.7


def test_the_f_test_is_two_sided_and_allows_for_a_rounded_sd():
    # Tables give 8.90 as the upper 2.5% point of F(9, 4).
    assert spread_p(Sample(0, 8.90**0.5, 10), Sample(0, 0.995, 5)) == pytest.approx(0.05, abs=1e-4)
    assert spread_p(Sample(0, 1, 5), Sample(0, 8.90**0.5 + 0.005, 10)) == pytest.approx(0.05, 0.01)
    assert spread_p(Sample(1, 0, 5), Sample(1, 0, 5)) == pytest.approx(1)
    assert spread_p(Sample(1, 0.004, 5), Sample(1, 0, 5)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("ours", "paper", "expected"),
    [
        (Sample(26.6, 11.9, 10), Sample(27.2, 16.0, 10), (ALIKE, ALIKE)),
        (Sample(25.1, 2.0, 5), Sample(34.7, 4.6, 5), ("lower", ALIKE)),
        (Sample(0.54, 0.42, 5), Sample(0.56, 0.06, 5), (ALIKE, "wider")),
        (Sample(40, 0.1, 5), Sample(30, 2, 5), ("higher", "narrower")),
        (Sample(40, None, 1), Sample(30, 2, 5), None),
    ],
)
def test_means_and_spreads_are_told_apart(ours, paper, expected):
    assert agreement(ours, paper) == expected
