"""The miniature's published findings, which the paper's page shows while it lacks runs itself."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pandas import DataFrame

from sqoop.analysis.claims import UNFINISHED, Claim, judge_claims
from sqoop.analysis.inference import Sample, weighted_sum
from sqoop.analysis.records import Records
from sqoop.analysis.results import MISFIT, Results, has_succeeded
from sqoop.config.loading import load_study
from sqoop.config.protocol import is_the_papers
from sqoop.config.study_files import MINI
from sqoop.exhibits.formats import bracketed, spread, table
from sqoop.exhibits.key_findings import KeyFinding, key_findings
from sqoop.exhibits.tables import Section
from sqoop.store.folders import Store
from sqoop.study.grid import Row


@dataclass(frozen=True)
class Miniature:
    claims: list[Claim]
    findings: list[KeyFinding]
    figure3: Section
    comparison: DataFrame  # a line for each cell that has runs at both sizes
    has_misfit: bool  # whether a cell of the comparison did not fit its seen pairs

    @classmethod
    def beside(cls, results: Results, claims: list[Claim]) -> "Miniature | None":
        """None unless `results` are of the paper's own study, and some claim still lacks runs."""
        study = results.study
        is_whole = all(claim.verdict not in UNFINISHED for claim in claims)
        if study.name != "paper" or not is_the_papers(study) or is_whole:
            return None
        with TemporaryDirectory() as empty:  # so that only the records shipped with sqoop count
            mini = Results(Records(load_study(str(MINI)), Store(Path(empty))))
        if mini.runs.empty:
            return None
        judged = judge_claims(mini)
        # The finding on one object is about the scenes, which both studies share.
        said = set(key_findings(results, claims))
        findings = [finding for finding in key_findings(mini, judged) if finding not in said]
        figure3 = Section(mini.study.outputs["figure3"], mini)
        pairs = _cells_at_both_sizes(results, mini)
        comparison = table(_line(results, row, mini, small_row) for row, small_row in pairs)
        has_misfit = any(results.did_not_fit(a) or mini.did_not_fit(b) for a, b in pairs)
        return cls(judged, findings, figure3, comparison, has_misfit)


def _cells_at_both_sizes(full: Results, mini: Results) -> list[tuple[Row, Row]]:
    """Cells are paired by their model, split, p0 and variant."""
    small = {tuple(r.selector): r for r in mini.study.cell_rows.values() if len(mini.shown(r))}
    return [
        (row, small[tuple(row.selector)])
        for row in full.study.cell_rows.values()
        if tuple(row.selector) in small and len(full.shown(row))
    ]


def _line(full: Results, row: Row, mini: Results, small_row: Row) -> dict[str, str]:
    large = Sample.of(full.shown(row).test_error_pct)
    small = Sample.of(mini.shown(small_row).test_error_pct)
    assert large and small
    gap = weighted_sum([(1, small), (-1, large)])
    interval = bracketed(*gap.interval) if gap.interval else ""
    return {
        "Cell": row.title,
        "Full size": spread(large) + MISFIT * full.did_not_fit(row),
        "Miniature": spread(small) + MISFIT * mini.did_not_fit(small_row),
        "Difference": f"{gap.value:+.2f} {interval}".strip(),
        "Succeeded at full size": _succeeded(full, row),
        "Succeeded in the miniature": _succeeded(mini, small_row),
    }


def _succeeded(results: Results, row: Row) -> str:
    runs = results.shown(row)
    return f"{has_succeeded(runs).sum()} of {len(runs)}"
