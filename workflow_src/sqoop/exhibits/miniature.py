"""The miniature's published findings, which the paper's page shows while it lacks runs itself."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pandas import DataFrame

from sqoop.analysis.claims import Claim, judge_claims
from sqoop.analysis.inference import Sample, weighted_sum
from sqoop.analysis.records import Records
from sqoop.analysis.results import MISFIT, SUCCESS, Results
from sqoop.exhibits.formats import bracketed, spread, table
from sqoop.exhibits.key_findings import KeyFinding, key_findings
from sqoop.exhibits.tables import Section
from sqoop.study.grid import Row
from sqoop.study.layout import Layout
from sqoop.study.loading import load_study
from sqoop.study.protocol import is_the_papers
from sqoop.study.study_files import MINI


@dataclass(frozen=True)
class Miniature:
    claims: list[Claim]
    findings: list[KeyFinding]
    figure3: Section
    comparison: DataFrame  # a line for each cell that has runs at both sizes

    @classmethod
    def beside(cls, results: Results, claims: list[Claim]) -> "Miniature | None":
        """None unless `results` are of the paper's own study, and some claim still lacks runs."""
        study = results.study
        is_whole = all(claim.verdict not in ("partial", "not run") for claim in claims)
        if study.name != "paper" or not is_the_papers(study) or is_whole:
            return None
        with TemporaryDirectory() as empty:  # so that only the records shipped with sqoop count
            mini = Results(Records(load_study(str(MINI)), Layout(Path(empty))))
        if mini.runs.empty:
            return None
        judged = judge_claims(mini)
        # The finding on one object is about the scenes, which both studies share.
        said = set(key_findings(results, claims))
        findings = [finding for finding in key_findings(mini, judged) if finding not in said]
        figure3 = Section(mini.study.outputs["figure3"], mini)
        return cls(judged, findings, figure3, _comparison(results, mini))


def _comparison(full: Results, mini: Results) -> DataFrame:
    """Cells are paired by their model, split, p0 and variant."""
    small_rows = {tuple(row.selector): row for row in mini.study.cell_rows.values()}
    lines = []
    for row in full.study.cell_rows.values():
        if not (small_row := small_rows.get(tuple(row.selector))):
            continue
        large = Sample.of(full.shown(row).test_error_pct)
        small = Sample.of(mini.shown(small_row).test_error_pct)
        if not (large and small):
            continue
        gap = weighted_sum([(1, small), (-1, large)])
        interval = bracketed(*gap.interval) if gap.interval else ""
        lines.append(
            {
                "Cell": row.title,
                "Full size": spread(large) + MISFIT * full.did_not_fit(row),
                "Miniature": spread(small) + MISFIT * mini.did_not_fit(small_row),
                "Difference": f"{gap.value:+.2f} {interval}".strip(),
                "Succeeded at full size": _succeeded(full, row),
                "In the miniature": _succeeded(mini, small_row),
            }
        )
    return table(lines)


def _succeeded(results: Results, row: Row) -> str:
    errors = results.shown(row).test_error_pct
    return f"{(errors < SUCCESS).sum()} of {len(errors)}"
