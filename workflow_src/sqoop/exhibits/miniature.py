"""The miniature's published findings, which the paper's page shows while it lacks runs itself."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sqoop.analysis.claims import Claim, judge_claims
from sqoop.analysis.records import Records
from sqoop.analysis.results import Results
from sqoop.exhibits.key_findings import KeyFinding, key_findings
from sqoop.exhibits.tables import Section
from sqoop.study.grid import Row
from sqoop.study.layout import Layout
from sqoop.study.loading import load_study
from sqoop.study.protocol import is_the_papers
from sqoop.study.study_files import MINI


@dataclass(frozen=True)
class Miniature:
    results: Results
    claims: list[Claim]
    findings: list[KeyFinding]
    figure3: Section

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
        return cls(mini, judged, findings, Section(mini.study.outputs["figure3"], mini))

    def error(self, row: Row) -> str:
        """The miniature's mean held-out error for the same model, split, p0 and variant."""
        for twin in self.results.study.cell_rows.values():
            if twin.keys == row.keys and len(runs := self.results.shown(twin)):
                return f"{runs.test_error_pct.mean():.2f}"
        return ""
