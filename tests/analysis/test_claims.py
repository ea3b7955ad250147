"""Claims and verdicts of the whole paper, from made-up records held in memory."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

from invented import as_the_paper_says, invent, invent_study, printed
from sqoop.analysis.answers import answer_questions
from sqoop.analysis.cell_table import cells_table
from sqoop.analysis.claims import judge_claims
from sqoop.analysis.integrity import RunRecord
from sqoop.analysis.records import Records
from sqoop.analysis.results import Results
from sqoop.config.loading import load_study
from sqoop.store.folders import Store
from support import results_of, sqoop, write_study

ERROR, SEEN = "test_error_pct", "seen_error_pct"


@pytest.fixture(scope="module")
def world(study, tmp_path_factory):
    """Makes the study's results, with the measures that `measures(row, seed)` gives."""
    records = Records(study, Store(tmp_path_factory.mktemp("world")), published=False)

    @cache
    def template(name, error):
        return RunRecord.parse(invent(study.runs[name], {ERROR: error}, light=True), name)

    def make(measures):
        found = []
        for row in study.cell_rows.values():
            for run in row.runs:
                if given := measures(row, run.seed):
                    error = given[ERROR] if "chain" in run.name else 0  # Claim 8 reads answers.
                    found.append(("local", replace(template(run.name, error), measures=given)))
        records.everything = lambda: found
        return Results(records)

    return make


def changed(where, **measures):
    """The paper's story, except in the cells whose selector has all the words of `where`."""

    def measured(row, seed):
        found = as_the_paper_says(row, seed)
        if not set(where.split(",")) <= {*row.selector, f"variant={row.variant}"}:
            return found
        new = {name: values[seed % len(values)] for name, values in measures.items()}
        return None if None in new.values() else found | new

    return measured


def verdicts(records):
    return {c.number: c.verdict for c in judge_claims(records) if c.protocol == "paper"}


def test_every_claim_can_be_supported(world):
    assert verdicts(world(as_the_paper_says)) == dict.fromkeys(range(1, 14), "supported")


def test_no_claim_is_judged_without_runs(world):
    assert verdicts(world(lambda *_: None)) == dict.fromkeys(range(1, 14), "not run")


MIXTURE = "model=stochastic-residual,rhs=1,p0=0.5"
MAC = "model=mac,variant="


@pytest.mark.parametrize(
    ("claim", "where", "metric", "values", "expected"),
    [
        (1, "model=tree-find,rhs=8", ERROR, [3, 4], "contradicted"),
        (1, "model=tree-find,rhs=8", ERROR, [0.1, 0.1, 0.1, 0.1, 9], "inconclusive"),
        (1, "model=tree-find,rhs=8", ERROR, [0.1, None], "partial"),
        (1, "model=tree-find,rhs=8", ERROR, [None], "partial"),
        (1, "model=tree-find,rhs=8", ERROR, [20, 21, 22, None, None], "contradicted"),
        (1, "model=tree-find,rhs=8", ERROR, [20, None, None, None, None], "partial"),
        (2, "model=relnet,rhs=35", ERROR, [0.2, 0.3], "contradicted"),
        (2, "model=relnet,rhs=35", ERROR, [1], "supported"),
        (1, "model=tree-find,rhs=8", ERROR, [0.1, 0.2, 0.3, 0.2, 2.5], "inconclusive"),
        (1, "model=tree-find,rhs=8", SEEN, [0.1, 0.1, 4.9, 5, 5], "supported"),
        (1, "model=tree-find,rhs=8", SEEN, [0.1, 0.1, 5, 5, 5], "not tested"),
        (2, "model=conv-lstm,rhs=4", SEEN, [14], "not tested"),
        (2, "model=relnet", SEEN, [50], "supported"),
        (4, "model=film,rhs=18", SEEN, [0.1, 9, 9, 0.1, 0.1], "supported"),
        (7, "model=film", SEEN, [30], "supported"),  # MAC can still be compared with
        (10, MIXTURE, "p_tree_final", [0.9, 0.95], "not tested"),
        (3, "model=film,rhs=35", ERROR, [2, 2.1], "contradicted"),
        (3, "model=mac,rhs=18", ERROR, [20, 21], "contradicted"),
        (4, "model=film,rhs=18", ERROR, [0.1, 0.2], "contradicted"),
        (4, "model=film,rhs=18", ERROR, [0.1, 0.9], "inconclusive"),
        (5, f"{MAC},rhs=1", ERROR, [0.5], "contradicted"),
        (5, f"{MAC},rhs=1", ERROR, [20], "inconclusive"),
        (5, f"{MAC},rhs=1", ERROR, [0.5] * 6 + [20] * 9, "supported"),
        (5, f"{MAC},rhs=1", ERROR, [0.5] * 7 + [20] * 8, "inconclusive"),
        (5, "model=film,rhs=1", ERROR, [0.5, 0.5, 0.5, 0.5, 30], "contradicted"),
        (6, "model=chain-find,rhs=1", ERROR, [37, 38], "contradicted"),
        (6, "model=film,rhs=1", ERROR, [50, 50.1], "contradicted"),
        (6, "model=chain-residual,rhs=18", ERROR, [0.1, 0.2], "contradicted"),
        (6, "model=chain-residual,rhs=35", ERROR, [5, 6], "contradicted"),
        (7, "model=chain-find", ERROR, [15, 16], "contradicted"),
        (7, "model=shortcut-find", ERROR, [30, 31], "contradicted"),
        (7, "model=shortcut-find", ERROR, [0.1, 0.2], "supported"),  # near MAC, far from FiLM
        (8, "model=chain-find,rhs=1", ERROR, [5, 6], "contradicted"),
        (9, "model=stochastic-find,p0=0.9", "p_tree_final", [0.1], "contradicted"),
        (9, "model=stochastic-find,p0=0.1", "p_tree_final", [0.9], "contradicted"),
        (9, "model=stochastic-find,p0=0.5", "p_tree_final", [0.9, 0.75], "inconclusive"),
        (9, "model=stochastic-find,p0=0.1", SEEN, [30], "supported"),  # p(tree) is the last one
        (9, "model=stochastic-find,p0=0.1", f"{SEEN}_last", [30], "not tested"),
        (9, MIXTURE, "p_tree_final", [0.9, 0.95], "contradicted"),
        (10, MIXTURE, "tree_alone_error_pct", [9, 10], "contradicted"),
        (10, MIXTURE, "chain_alone_error_pct", [9, 10], "contradicted"),
        (11, "model=attention-find,rhs=2", ERROR, [20], "contradicted"),
        (11, "model=mac,rhs=2", ERROR, [0.5], "contradicted"),
        (11, "model=attention-find,rhs=18", ERROR, [0.1, 20, 20], "contradicted"),
        (
            12,
            "model=attention-find,rhs=1",
            "kappa",
            [9, 6, 1, 5, 10, 4, 2, 8, 3, 7],
            "contradicted",
        ),
        (12, "model=mac,rhs=4", "kappa", [0.5], "inconclusive"),
        (13, "variant=dim. 512", ERROR, [0.1, 0.2], "contradicted"),
        (13, "variant=hard-coded", ERROR, [0.01, 0.02], "contradicted"),
    ],
)
def test_a_claim_follows_its_evidence(world, claim, where, metric, values, expected):
    assert verdicts(world(changed(where, **{metric: values})))[claim] == expected


def judged(results, claim, test):
    (part,) = (p for p in judge_claims(results)[claim - 1].parts if p.test.startswith(test))
    return part


def test_only_a_run_that_has_fitted_shows_that_some_fall_short(world):
    stalled = changed("model=film,rhs=18", **{ERROR: [0.1] * 4 + [14], SEEN: [0.1] * 4 + [14]})
    assert judged(world(stalled), 4, "FiLM").verdict == "inconclusive"


def test_runs_that_did_not_fit_contradict_nothing(world):
    stalled = changed("model=tree-find,rhs=8", **{ERROR: [49, 50], SEEN: [50]})
    part = judged(world(stalled), 1, "NMN-Tree (Find) at rhs 8")
    assert (part.verdict, part.obstacle) == ("not tested", "most runs did not fit their seen pairs")


def test_macs_best_runs_are_a_fixed_number_and_no_interval_goes_below_zero(world):
    errors = [0.1, 0.2, 0.3, 0.2, 9]
    part = judged(world(changed("variant=hard-coded", **{ERROR: errors})), 13, "Hard-coded")
    low, high = stats.ttest_1samp(errors, 0).confidence_interval(0.9)
    assert low < 0 and part.estimate.interval == pytest.approx((0, high))
    assert part.observed.endswith("against 0.50") and part.verdict == "inconclusive"


def test_noise_supports_and_contradicts_a_question_equally_seldom(here):
    tests = [{"cell": "main model=film", "minus": "main model=mac", "above": 0}]
    file = write_study(
        cells=[{"model": ["film", "mac"]}], seeds=5, questions={"q": {"tests": tests}}
    )
    study, rng, found = load_study(file), np.random.default_rng(0), Counter()
    invent_study(study, Store(), lambda *_: {ERROR: 20}, light=True)
    results = results_of(study)
    for _ in range(600):
        for row in study.rows:
            results.shown(row)[ERROR] = rng.normal(20, 2, 5)
        found[answer_questions(results)[0].verdict] += 1 / 600
    assert [found["supported"], found["contradicted"]] == pytest.approx([0.05] * 2, abs=0.025)


def printed_verdicts(study, results):
    cells = cells_table(results, list(study.outputs.values()))
    return list(cells.verdict[cells.compared])


def drawn(rng, shift=0):
    def measures(row, seed):
        found = {m: rng.normal(p.mean + shift, p.sd) for m, p in printed(row).items()}
        return found and {ERROR: 0} | found

    return measures


def test_records_drawn_from_the_papers_numbers_seldom_differ(study, world):
    rng = np.random.default_rng(0)
    reports = [printed_verdicts(study, world(drawn(rng))) for _ in range(40)]
    assert {len(report) for report in reports} == {73}
    assert np.mean([report.count("differs") for report in reports]) < 1
    assert 0.5 < np.mean([report.count("reproduced") / 73 for report in reports]) < 0.7


def test_records_far_from_the_papers_numbers_differ(study, world):
    assert printed_verdicts(study, world(drawn(np.random.default_rng(0), 40))) == ["differs"] * 73


def test_each_protocol_judges_each_claim_once_on_its_own_runs(study, unpublished):
    def solving(row, seed):
        return row.keys["model"] in ("relnet", "conv-lstm") and {ERROR: 0.1 + seed / 100}

    invent_study(load_study("released-code"), unpublished, solving, light=True)
    for other in (load_study("paper-text"), study):
        claims = judge_claims(results_of(other, unpublished))
        assert [(c.number, c.verdict) for c in claims] == [(n, "not run") for n in range(1, 14)]
    assert sqoop("check") == 2 and sqoop("check", "--study", "released-code") == 1


def test_check_exits_by_what_it_finds(study, unpublished, capsys):
    def check(*words):
        return sqoop("check", *words), capsys.readouterr().out

    status, text = check()
    assert status == 2 and "13 not run" in text and "Incomplete: table1 has 0 of 60 runs" in text
    invent_study(study, unpublished, origin="published", light=True)
    status, text = check()
    assert status == 2 and "Claims: 13 supported." in text and "sqoop's published runs" in text
    assert "either module. (published runs)" in text and "table1 has 0 of 60 runs" in text
    status, text = check("--published")
    assert status == 0 and "Claims: 13 supported." in text and "31.89 ± 0.75" in text

    def only(where, **measures):
        measured = changed(where, **measures)
        return lambda row, seed: set(where.split(",")) <= set(row.selector) and measured(row, seed)

    invent_study(
        study, unpublished, only("model=tree-find,rhs=8", test_error_pct=[3, 4]), light=True
    )
    status, text = check("--published")
    assert (
        status == 1 and "contradicted: NMN-Tree (Find) at rhs 8" in text and "differs" not in text
    )
    assert check("figure3")[0] == 1  # although it is incomplete too
    assert (check("table1", "--published")[0], check("table1")[0]) == (0, 2)
    invent_study(study, unpublished, only("model=stochastic-find", test_loss=[7, 8]), light=True)
    status, text = check("Table1", "--published")
    assert status == 1 and "6 differs" in text and "contradicted" not in text
    assert check("table9")[0] == 3
    status, text = check("--study", "demo")
    assert status == 2 and "no verdict" in text and "claim" not in text


def test_check_prints_a_supported_test_for_as_long_as_its_claim_is_partial(
    unpublished, study, capsys
):
    line = "supported: NMN-Tree (Residual) at rhs 1: error under 1%. Observed: mean 0.30"
    for models, is_printed in ((["tree-residual"], True), (["tree-residual", "tree-find"], False)):

        def measures(row, _, models=models):
            return row.keys["model"] in models and {"test_error_pct": 0.3}

        invent_study(study, unpublished, measures, light=True)
        assert sqoop("check") == 2
        assert (line in capsys.readouterr().out) == is_printed


def test_check_fails_on_own_runs_that_published_ones_still_hide(unpublished, study, capsys):
    def two_bad_trees(row, seed):
        return row.keys["model"] == "tree-find" and seed < 2 and {ERROR: 30 + seed}

    invent_study(study, unpublished, origin="published", light=True)
    invent_study(study, unpublished, two_bad_trees, light=True)
    assert sqoop("check") == 1
    text = capsys.readouterr().out
    assert "Claims: 13 supported." in text and "Your runs disagree with claim 1." in text
