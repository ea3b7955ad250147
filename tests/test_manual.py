"""The results that the manual quotes are those of the published records."""

import json
import re
from statistics import mean, stdev

import pytest
from scipy import stats

from sqoop.analysis.claims import judge_claims
from sqoop.analysis.records import Records
from sqoop.analysis.results import Results
from sqoop.study.layout import Layout
from sqoop.study.loading import load_study
from support import ROOT

PAGES = ["README.md", "docs/miniature.md"]
ROW = re.compile(
    r"^\| `([\w-]+)`(?:, p0 ([\d.]+))? \| (\d+) \| (\d+)[^|]*\| (\S+) ± (\S+) \|", re.M
)


@pytest.mark.parametrize("page", PAGES)
def test_quoted_errors_of_the_miniature(page):
    text, study, errors = (ROOT / page).read_text(), load_study("mini"), {}
    plain = {row.cell.name for row in study.rows if row.is_plain}
    paths = {name: ROOT / f"results/published/runs/{name}.json" for name in study.runs}
    published = [study.runs[name] for name, path in paths.items() if path.exists()]
    assert f"{len(published)} of its 480 runs" in text
    for run in (run for run in published if run.cell.name in plain):
        model, measures = run.cell.model, json.loads(paths[run.name].read_text())["measures"]
        key = model.name, str(model.options.get("p0", "")), str(run.cell.data.rhs)
        errors.setdefault(key, []).append(measures["test_error_pct"])
    rows = ROW.findall(text)
    assert rows
    for row in rows:
        found = errors[row[:3]]
        assert row[3:] == (str(len(found)), f"{mean(found):.1f}", f"{stdev(found):.1f}")


def test_quoted_count_of_claims(tmp_path):
    claims = judge_claims(Results(Records(load_study("mini"), Layout(tmp_path))))
    supported, contradicted = (
        sum(claim.verdict == verdict for claim in claims)
        for verdict in ("supported", "contradicted")
    )
    for page in PAGES:
        text = " ".join((ROOT / page).read_text().split())
        pattern = r"(\d+) \w+ supported in the miniature, (\d+) \w+ contradicted and (\d+) \w+ open"
        (counts,) = re.findall(pattern, text)
        assert list(map(int, counts)) == [supported, contradicted, 13 - supported - contradicted]


def test_the_page_of_beyond_lists_every_cell_that_has_runs_as_its_records_give_it():
    study, text, cells = load_study("beyond"), (ROOT / "docs/beyond.md").read_text(), {}
    for name, run in study.runs.items():
        if (path := ROOT / f"results/published/runs/{name}.json").exists():
            cells.setdefault(run.cell.name, (run.cell, []))[1].append(json.loads(path.read_text()))
    count = f"{sum(len(records) for _, records in cells.values())} of its {len(study.runs)} runs"
    assert count in text and count in (ROOT / "README.md").read_text()
    expected = set()
    for cell, records in cells.values():
        errors = [record["measures"]["test_error_pct"] for record in records]
        seen = mean(record["measures"]["seen_error_pct"] for record in records)
        label, held_out = f"`{cell.model.name}`", f"{mean(errors):.1f}"
        if "p0" in cell.model.options:
            label += f", p0 {cell.model.options['p0']}"
        if cell.data.placement == "neighbours":
            label += ", neighbours"
        if len(errors) > 1:
            low, high = stats.ttest_1samp(errors, 0).confidence_interval()
            held_out += f" [{low:.1f}, {high:.1f}]"
        expected.add(
            f"| {label} | {cell.data.rhs} | {len(errors)} | {seen:.1f}{' †' * (seen >= 1)} "
            f"| {held_out} | {min(errors):.1f} to {max(errors):.1f} |"
        )
    assert set(re.findall(r"^\| `.*", text, re.M)) == expected
