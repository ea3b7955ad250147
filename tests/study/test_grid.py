import itertools
import json
import shlex
import subprocess
import sys
from collections import Counter

import pytest

from invented import PRINTED
from sqoop.commands.launch import Launch
from sqoop.config.loading import load_study
from sqoop.config.protocol import deviations, notice
from sqoop.cost.order import next_group, work_order
from sqoop.errors import SqoopError
from sqoop.study.grid import Study
from sqoop.study.selectors import rerun_command, select
from support import ROOT


@pytest.fixture(scope="module")
def paper():
    return load_study()


def test_the_paper_has_480_runs_and_75_million_steps(paper):
    assert (len(paper.runs), len(paper.datasets)) == (480, 6)
    assert sum(run.cell.training.steps for run in paper.runs.values()) == 75_000_000
    sizes = {name: len(output.runs) for name, output in paper.outputs.items() if output.rows}
    assert sizes == {
        **{"figure3": 300, "table1": 60, "figure4": 10, "table2": 65, "figure5": 30},
        **{"figure6": 10, "table4": 70, "figure7": 50, "appendix_b": 5, "appendix_c": 60},
    }


def test_every_printed_number_has_a_cell_with_as_many_runs(paper):
    ours = {
        (output.name, *row.keys.values(), metric): len(row.seeds)
        for output in paper.outputs.values()
        for row in output.rows
        for metric in output.metrics
    }
    assert len(PRINTED) == 73
    assert {key: ours.get(key) for key in PRINTED} == {k: v.n for k, v in PRINTED.items()}


@pytest.mark.parametrize(
    ("name", "reference", "overrides"),
    [
        # These two were stored under 0.2.0's names.
        ("paper", str(ROOT / "tests/formats/v1/config.yaml"), {}),
        ("released-code", "released-code", {"every_model": {"norm_init": "ones"}}),
        ("authors", "paper", {}),
    ],
)
def test_names_and_defaults_are_frozen(name, reference, overrides, stored):
    """Stored runs are found by these names, and mean these settings."""
    study = load_study(reference, overrides)
    found = {
        cell.name: json.loads(json.dumps(cell.to_json()))
        for cell in {c.model.name: c for c in study.cells.values()}.values()
    }
    for cell, settings in found.items():
        revision = f"{settings['model']['revision']}.{settings['data']['revision']}"
        flat = {f"{s}.{k}": v for s in ("data", "training") for k, v in settings[s].items()}
        flat |= settings["model"]["options"] | {"name": cell}
        frozen = stored(f"settings {name} {settings['model']['name']}", revision, flat)
        assert {key: flat[key] for key in frozen} == frozen


def test_a_default_spelt_out_is_the_same_run(paper):
    film = {"blocks": 4.0, "training": {"lr": "0.0003"}}
    spelt = {"training": {"beta1": "0.9", "lr": "0.0001"}, "models": {"film": film}}
    assert (
        load_study(overrides=spelt | {"execution": {"threads": 4}}).runs.keys() == paper.runs.keys()
    )


@pytest.mark.parametrize(
    ("change", "touched"),
    [
        ({"models": {"film": {"training": {"lr": 2e-4}}}}, {"film": 30}),
        ({"variants": {"1 unit": {"dim": 32}}}, {"mac": 5}),
        ({"every_model": {"g_width": 64}}, {"relnet": 30}),
    ],
)
def test_a_changed_setting_renames_only_the_runs_it_touches(paper, change, touched):
    runs = load_study(overrides=change).runs
    assert (
        Counter(r.cell.model.name for name, r in runs.items() if name not in paper.runs) == touched
    )


def test_only_the_papers_settings_pass_for_its_protocol(paper):
    released = load_study("released-code")
    assert (deviations(paper), notice(paper)) == ([], "")
    assert not deviations(released) and "released code" in notice(released)
    assert len(released.runs) == 480 and not released.runs.keys() & paper.runs.keys()
    assert deviations(load_study(overrides={"training": {"steps": 9}})) == ["training.steps = 9"]
    assert deviations(load_study(overrides={"variants": {"1 unit": {"cells": 2}}}))
    assert deviations(load_study(overrides={"margins": {"share": 9}})) == ["margins.share = 9.0"]
    assert deviations(load_study(overrides={"protocol": "released-code"}))
    assert "Not the paper's protocol" in notice(load_study("demo"))


def test_a_snapshot_gives_the_study_back(paper):
    assert Study.from_json(json.loads(json.dumps(paper.to_json()))) == paper


def test_gpu_minutes_go_to_the_central_claims_first(paper):
    runs = work_order(paper)
    cells = list({run.cell.name: run.cell for run in runs}.values())
    assert [f"{c.model.name} {c.data.rhs}" for c in cells[:12]] == [
        *("chain-find 1", "mac 1", "mac 2"),
        *["stochastic-residual 1", "stochastic-find 1"] * 3,
        *("tree-find 1", "film 18", "mac 18"),
    ]
    assert [c.model.options["p0"] for c in cells[3:9]] == [0.5, 0.5, 0.1, 0.1, 0.9, 0.9]
    assert {run.cell.model.name for run in runs[-30:]} == {"relnet"}
    changes = sum(a.cell.name != b.cell.name for a, b in itertools.pairwise(runs))
    assert (len(runs), changes) == (480, len(cells) - 1)


@pytest.mark.parametrize(
    ("steps", "model", "count"),
    [
        (10**6, "chain-find", 5),
        (650_000, "chain-find", 3),
        (150_000, "mac", 1),
        (1, "chain-find", 1),
    ],
)
def test_a_group_is_the_largest_that_can_finish(paper, steps, model, count):
    group = next_group(
        work_order(paper), 5, lambda runs: sum(run.cell.training.steps for run in runs) <= steps
    )
    assert [(run.cell.model.name, run.seed) for run in group] == [(model, n) for n in range(count)]


@pytest.mark.parametrize(
    ("words", "keys"),
    [
        ("Table1 model=stochastic-find rhs=1 p0=0.5", ["stochastic-find", "1", "0.5", ""]),
        ("table_1 Model=Stochastic_Find rhs=18.0 p0=.90", ["stochastic-find", "18", "0.9", ""]),
        ("table4 variant=dim.64", ["mac", "1", "", "dim. 64"]),
        ("appendix-b", ["mac", "1", "", "hard-coded"]),
    ],
)
def test_selectors_forgive_spelling(paper, words, keys):
    name, *selector = words.split()
    assert list(select(paper, name, selector)[1].keys.values()) == keys


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("table9", "Valid: figure3, table1"),
        ("table1 model=mac", "Valid: stochastic-residual, stochastic-find"),
        ("table1 rhs=2", "Valid: 1, 18"),
        ("table1 modle=mac", "Did you mean 'model'"),
        ("table1 mac", "not KEY=VALUE"),
        ("table1 rhs=1 p0=0.5", "2 cells.*\n.*table1 model=stochastic-residual rhs=1 p0=0.5"),
        ("table4", "'variant=1 unit'"),
    ],
)
def test_a_wrong_selector_lists_the_valid_ones(paper, words, message):
    name, *selector = words.split()
    with pytest.raises(SqoopError, match=message):
        select(paper, name, selector)


def test_a_suggested_rerun_names_the_same_cell_of_a_changed_study():
    study = load_study("demo", {"training": {"lr": 1e-5}, "title": "it's 1: 2", "seeds": [3, 4]})
    output = study.outputs["figure3"]
    words = shlex.split(rerun_command(study, output, output.rows[1]))
    assert words[:8] == shlex.split(
        "sqoop rerun figure3 model=chain-residual rhs=2 --study demo --"
    )
    again = load_study(None, Launch.of("demo", words[8:]).overrides)
    assert select(again, words[2], words[3:5])[1] == output.rows[1]


def test_planning_and_analysis_import_neither_torch_nor_plots():
    code = (
        "import sys, sqoop.pipeline.plan, sqoop.training.study_checks as p;"
        "p.checked_study(); "
        "print({'torch', 'matplotlib', 'pandas', 'snakemake'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
