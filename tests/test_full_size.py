"""The published full-size runs: the manual's numbers, and the weights behind them."""

import base64
import json
import re
from functools import cache, partial
from statistics import mean, stdev

import numpy as np
import pytest
import torch

import sqoop
from sqoop.analysis.agreement import caveat
from sqoop.analysis.answers import answer_questions
from sqoop.analysis.claims import judge_claims
from sqoop.config.loading import load_study
from sqoop.cost.estimates import gpu_seconds, gpu_work_seconds
from sqoop.cost.speeds import h200_speeds
from sqoop.exhibits import against_paper
from sqoop.fast import accelerate
from sqoop.store.folders import Store
from sqoop.training import run_context
from support import ROOT, published_at_rhs_1, published_records, read_csv, results_of

PUBLISHED = ROOT / "results/published"
WEIGHTS = sorted(PUBLISHED.glob("weights/*/seed*"))


def table_rows(page, heading):
    """The rows, as lists of texts, of the page's one table that has a column of this heading."""
    tables = re.findall(r"(?:^\|.*\n)+", (ROOT / page).read_text(), re.M)
    (lines,) = (lines for lines in map(str.splitlines, tables) if f"| {heading} |" in lines[0])
    return [[text.strip() for text in line[1:-1].split("|")] for line in lines[2:]]


@pytest.fixture(scope="module")
def published_cells():
    """Each cell that has published runs, with their records."""
    rows = load_study().cell_rows.values()
    return [(row, records) for row in rows if (records := published_records(row))]


def test_the_readme_gives_every_full_size_cell_as_its_records_do(
    published_cells, tmp_path, request
):
    """`--store-outputs` draws the README's figure again."""
    shown = against_paper.values(results_of(load_study(), Store(tmp_path)))
    rows = table_rows("README.md", "Our spread")
    assert rows == [[value.title, *value.columns.values()] for value in shown]
    for row, records in published_cells:
        expected = [f"{len(records)} of {len(row.runs)}"]
        for name in ("test_error_pct", "test_error_pct_last"):
            errors = [record["measures"][name] for record in records]
            expected.append(f"{mean(errors):.2f} ± {stdev(errors):.2f}")
        assert [row.title_without("variant"), *expected] in [line[:4] for line in rows]
    total = sum(len(records) for _, records in published_cells)
    assert f"{total} of the paper's 480 runs" in (ROOT / "README.md").read_text()
    picture, drawn = ROOT / "docs/full-size.svg", against_paper.figure(shown, "720")
    if request.config.getoption("--store-outputs"):
        picture.write_text(drawn)
    assert picture.read_text() == drawn


def test_the_manual_gives_every_full_size_run_as_its_record_does(published_cells):
    expected = [
        [
            *(f"`{row.cell.model.name}`", str(row.cell.data.rhs)),
            ", ".join(f"{record['measures']['test_error_pct']:.2f}" for record in records),
        ]
        for row, records in published_cells
    ]
    assert all(record["seed"] == n for _, cell in published_cells for n, record in enumerate(cell))
    assert sorted(table_rows("docs/full-size.md", "each seed")) == sorted(expected)


def test_the_warning_on_the_cut_off_cell_reaches_a_table_that_asks_for_fewer_seeds(tmp_path):
    cell = {"model": "attention-find", "rhs": 18, "seeds": 5}
    study = load_study(overrides={"outputs": {"mine": {"cells": [cell]}}})
    results = results_of(study, Store(tmp_path))
    assert "flatter that cell" in caveat(results, study.outputs["mine"].rows)


def test_the_manual_gives_every_run_of_layout_rate_as_its_record_does():
    layouts = "seen_error_pct_tree_last", "seen_error_pct_chain_last"
    names = "p_tree_final", "test_error_pct_last", *layouts
    expected = [
        [str(row.cell.training.structure_lr), str(record["seed"])]
        + [f"{record['measures'][name]:.2f}" for name in names]
        for row in load_study("layout-rate").cell_rows.values()
        for record in published_records(row)
    ]
    assert expected and table_rows("docs/full-size.md", "`structure_lr`") == expected


def test_the_manuals_account_of_the_texts_rate_is_that_of_its_records():
    rows = load_study("layout-rate").cell_rows.values()
    (row,) = (row for row in rows if row.cell.training.structure_lr == 1e-4)
    runs = [record["measures"] for record in published_records(row)]
    page = (ROOT / "docs/full-size.md").read_text()
    for words, name in (("a p(tree) of", "p_tree_final"), ("err", "test_error_pct")):
        values = [run[name] for run in runs]
        assert f"{words} {mean(values):.2f} ± {stdev(values):.2f}" in page
    leaning = [run["test_error_pct_last"] for run in runs if run["p_tree_final"] < 0.5]
    assert len(leaning) == 3 and f"chain err {min(leaning):.0f} to {max(leaning):.0f}%" in page


def test_the_manual_gives_the_tests_of_layout_rate_as_its_records_do(tmp_path):
    questions = answer_questions(results_of(load_study("layout-rate"), Store(tmp_path)))
    parts = [part for question in questions for part in question.parts]
    rows = table_rows("docs/full-size.md", "outcome")
    assert [row[-2:] for row in rows] == [[part.observed, part.verdict] for part in parts]
    assert parts[0].estimate.interval[1] <= 0.5  # No p(tree) is further than that from 0.5.


def test_the_manual_gives_the_h200s_steps_and_the_hours_that_follow_from_them():
    timings = read_csv(ROOT / "workflow_src/sqoop/cost/h200_timings.csv")
    columns = "compiled_ms", "kernels_ms", "kernels_five_together_ms"
    for model, _, compiled, alone, _, together in table_rows("docs/speed.md", "kernels"):
        row = next(row for row in timings if f"`{row['model']}`" == model)
        times = [float(ms or 0) for ms in (compiled, alone, together)]
        assert times == pytest.approx([float(row[column] or 0) for column in columns], abs=0.006)
    h200 = h200_speeds()
    ways = partial(h200.seconds, together=5), gpu_work_seconds, h200.seconds, gpu_seconds
    for name, *hours in table_rows("docs/speed.md", "whole runs"):
        cells = [run.cell for run in load_study(name.split("`")[1]).runs.values()]
        assert hours == [f"{sum(map(seconds, cells)) / 3600:.1f}" for seconds in ways]


def test_the_manual_gives_every_verdict_that_the_full_size_runs_have_earned(tmp_path):
    expected = [
        [str(claim.number), part.test, part.observed, part.verdict]
        for claim in judge_claims(results_of(load_study(), Store(tmp_path)))
        for part in claim.parts
        if part.verdict not in ("partial", "not run")
    ]
    assert table_rows("docs/full-size.md", "verdict") == expected


def test_the_manual_gives_the_responses_to_y_as_the_records_do():
    expected = {}
    for model in ("tree-residual", "chain-residual"):
        for record in published_at_rhs_1("paper", model):
            typical = record["views"]["usual"]["typical"]
            for pairs in ("seen", "held_out"):
                _, to_y, to_distractor = typical[pairs]["responses"][1]
                expected.setdefault(str(record["seed"]), []).append(f"{to_y / to_distractor:.1f}")
    rows = table_rows("docs/inside.md", "seed")
    assert rows and {seed: values for seed, *values in rows} == expected


@pytest.fixture(scope="module")
def shared_datasets():
    """Runs with the same dataset generate its million scenes only once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run_context, "generate", cache(run_context.generate))
        yield


@pytest.mark.parametrize("folder", WEIGHTS, ids=lambda folder: folder.parent.name)
def test_published_weights_give_their_records_answers(folder, here, shared_datasets):
    run, count = sqoop.load_run(folder), 512
    record = json.loads((PUBLISHED / f"runs/{folder.parent.name}/{folder.name}.json").read_text())
    recorded = np.unpackbits(np.frombuffer(base64.b64decode(record["predictions"]), np.uint8))
    examples = run.examples("test")
    picked = np.random.default_rng(0).choice(len(examples), count, replace=False)
    images, questions, _ = torch.utils.data.default_collate([examples[i] for i in picked])
    with torch.no_grad():
        model, pieces = accelerate(run.model), (images.split(64), questions.split(64))
        answers = torch.cat(list(map(model, *pieces))).argmax(1).numpy()
    # Half precision can tip an answer that was nearly even.
    assert (answers != recorded[picked]).sum() <= count // 100
    assert (folder / "weights.safetensors").stat().st_size < 8.5e6
