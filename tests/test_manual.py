"""The manual's results are those of the published records, and its links and commands work."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import mean, stdev

import pytest
from scipy import stats

from sqoop import load_dataset
from sqoop.analysis.answers import answer_questions
from sqoop.analysis.claims import judge_claims
from sqoop.analysis.records import Records
from sqoop.analysis.results import Results
from sqoop.config.loading import load_study
from sqoop.store.folders import Store
from sqoop.training.study_checks import checked_study
from support import ROOT, fit_counts, published_at_rhs_1, published_record, read_csv

MINIATURE = ROOT / "docs/miniature.md"
ROW = re.compile(
    r"^\| `([\w-]+)`(?:, p0 ([\d.]+))? \| (\d+) \| (\d+) \| (\S+) ± (\S+)( †)? \| (.*?) \|", re.M
)


def published(study):
    """The measures of each cell's published runs, with the cell."""
    cells = {}
    for run in study.runs.values():
        record = published_record(run)
        cells.setdefault(run.cell.name, (run.cell, []))[1].append(record["measures"])
    return cells


def test_quoted_errors_of_the_miniature():
    study = load_study("mini")
    plain, cells = {row.cell.name for row in study.rows if row.is_plain}, published(study)
    assert f"All of its {len(study.runs)} runs" in MINIATURE.read_text()
    found = {
        (cell.model.name, str(cell.model.options.get("p0", "")), str(cell.data.rhs)): runs
        for cell, runs in map(cells.get, plain)
    }
    rows = ROW.findall(MINIATURE.read_text())
    assert len(rows) == MINIATURE.read_text().count("\n| `") >= 5
    for row in rows:
        errors = [run["test_error_pct"] for run in found[row[:3]]]
        assert row[3:6] == (str(len(errors)), f"{mean(errors):.1f}", f"{stdev(errors):.1f}")
        assert (row[7], row[6]) == fit_counts(found[row[:3]])


def test_quoted_verdicts_of_the_miniature(tmp_path):
    claims = judge_claims(Results(Records(load_study("mini"), Store(tmp_path))))
    for verdict in {claim.verdict for claim in claims}:
        numbers = ", ".join(str(claim.number) for claim in claims if claim.verdict == verdict)
        assert f"| {verdict} | {numbers} |" in MINIATURE.read_text()


def test_how_far_the_miniature_is_from_full_size():
    def errors(model):
        cells = (published_at_rhs_1(study, model) for study in ("mini", "paper"))
        return [mean(run["measures"]["test_error_pct"] for run in cell) for cell in cells]

    small, real = errors("mac")
    sentence = f"its MAC errs {small:.0f}% where the real one errs {real:.0f}%"
    assert sentence in MINIATURE.read_text()


def test_the_page_of_beyond_lists_every_cell_as_its_records_give_it():
    study, text, expected = load_study("beyond"), (ROOT / "docs/beyond.md").read_text(), set()
    shared = len(study.runs.keys() & load_study("mini").runs.keys())
    assert f"All of its {len(study.runs)} runs are published, and {shared} of them" in text
    for cell, runs in published(study).values():
        errors, label = [run["test_error_pct"] for run in runs], f"`{cell.model.name}`"
        if "p0" in cell.model.options:
            label += f", p0 {cell.model.options['p0']}"
        if cell.data.placement == "neighbours":
            label += ", neighbours"
        low, high = stats.ttest_1samp(errors, 0).confidence_interval(0.9)
        expected.add(
            f"| {label} | {cell.data.rhs} | {''.join(fit_counts(runs))} "
            f"| {mean(run['seen_error_pct'] for run in runs):.1f} "
            f"| {mean(errors):.1f} [{max(0, low):.1f}, {high:.1f}] "
            f"| {min(errors):.1f} to {max(errors):.1f} |"
        )
    assert set(re.findall(r"^\| `.*", text, re.M)) == expected


def anchors(page):
    """Those of its headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r'(?:\]\(|<img src=")(?!http)([^)"]+)', page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_tutorials_commands(here, whole):
    """`./run` installs, so its demo is run directly. Only the slow case takes all the steps."""
    pytest.importorskip("snakemake")
    text = (ROOT / "docs/tutorial.md").read_text()
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)
    files = dict(zip(re.findall(r"Save this as `(.*?)`", text), ("python", "yaml"), strict=True))
    for name, language in files.items():
        Path(name).write_text(dict(blocks)[language])
    first, *commands = (code for language, code in blocks if language == "sh")
    assert first == "./run\nsource .venv/bin/activate\n"
    if not whole:
        Path("studies").mkdir()
        short = {"steps": 4, "validate_every": 2, "select_from": 0}
        demo = {"extends": str(ROOT / "studies/demo.yaml"), "training": short}
        Path("studies/demo.yaml").write_text(json.dumps(demo | {"data": {"train_examples": 999}}))
    script = "".join(["set -e\nsqoop run --study demo -- all-runs\n", *commands])
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    done = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Left to train: 6 run(s)" in done.stdout and "question 1: Do four layers" in done.stdout
    assert "At the pace of" not in done.stdout  # the tree's pace says nothing of the user's model
    assert len(read_csv("results/sweep/runs.csv")) == 8
    assert all(Path(file).exists() for file in re.findall(r"`(results/sweep/.*?)`", text))


@pytest.mark.parametrize(("page", "count"), [("models", 1), ("data", 2)])
def test_the_manuals_own_models_splits_and_test_sets_pass_every_check(here, page, count):
    text = (ROOT / f"docs/{page}.md").read_text()
    for code in re.findall(r"^```python\n([^`]*class Sharp.*?)^```", text, re.M | re.S):
        Path("sharp.py").write_text(code)
    studies = re.findall(r"^```yaml\n(settings_from.*?)^```", text, re.M | re.S)
    assert len(studies) == count
    for study in studies:
        Path("example.yaml").write_text(study)
        assert checked_study("example.yaml").runs


def test_the_manuals_own_scenes(here):
    text = (ROOT / "docs/data.md").read_text()
    exec(re.findall(r"^```python\n([^`]*write_dataset.*?)^```", text, re.M | re.S)[0], {})
    assert [answer for _, _, answer in load_dataset("mine.safetensors", "test")] == [1, 0]


def priors_table_rows():
    """A line for each cell of `priors`, worked out from its published records alone."""
    study, lines = load_study("priors"), []
    for output in ("penalties", "layout_rate", "longer", "distractors"):
        for row in study.outputs[output].rows:
            records = [published_record(run) for run in row.runs]
            runs = [record["measures"] for record in records]
            errors = [[run["test_error_pct"] for run in runs]]
            if output == "distractors":
                keys = [each.key for each in study.test_sets.values()]
                errors = [[r["test_sets"][key]["error_pct"] for r in records] for key in keys]
            setting = row.keys[study.outputs[output].x]
            fields = [f"`{row.cell.model.name}`", setting or "none", "".join(fit_counts(runs))]
            for values in errors:
                low, high = stats.ttest_1samp(values, 0).confidence_interval(0.9)
                fields.append(f"{mean(values):.1f} [{max(0, low):.1f}, {high:.1f}]")
            if output == "penalties":
                kappas = [run["kappa"] for run in runs]
                fields += [f"{mean(kappas):.2f}", str(sum(kappa > 0.9 for kappa in kappas))]
            if output == "layout_rate":
                fields.append(str(sum(run["p_tree_final"] > 0.75 for run in runs)))
            lines.append(f"| {' | '.join(fields)} |")
    return lines


def test_the_page_of_priors_lists_every_cell_and_verdict_as_its_records_give_them(tmp_path):
    study, text = load_study("priors"), (ROOT / "docs/priors.md").read_text()
    shared = len(study.runs.keys() & load_study("mini").runs.keys())
    assert f"All of its {len(study.runs)} runs are published, and {shared} of them" in text
    assert re.findall(r"^\| `.*", text, re.M) == priors_table_rows()
    tally = Counter(q.verdict for q in answer_questions(Results(Records(study, Store(tmp_path)))))
    assert (
        f"Of its {tally.total()} questions, {tally['supported']} are supported, "
        f"{tally['contradicted']} are contradicted and {tally['inconclusive']} are inconclusive"
    ) in text
