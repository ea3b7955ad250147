"""What the paper's page shows of two other shipped studies, from their published runs alone."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sqoop.analysis.answers import answer_questions
from sqoop.analysis.claims import UNFINISHED, Claim, judge_claims
from sqoop.analysis.records import Records
from sqoop.analysis.results import Results
from sqoop.config.loading import load_study
from sqoop.config.study_files import SHIPPED
from sqoop.exhibits.against_paper import Value
from sqoop.exhibits.key_findings import KeyFinding, answer, key_findings
from sqoop.exhibits.tables import Section
from sqoop.storage import Json
from sqoop.store.folders import Store
from sqoop.study.measures import ERROR


def _published(name: str, beside: Results) -> Results | None:
    """A shipped study's published runs. None if it has none, or `beside` is not the paper."""
    if beside.study.name != "paper" or not beside.judges_numbers:
        return None
    with TemporaryDirectory() as empty:  # so that only the records shipped with sqoop count
        study = load_study(str(SHIPPED / f"{name}.yaml"))
        found = Results(Records(study, Store(Path(empty))))
    return None if found.runs.empty else found


def miniature(results: Results, claims: list[Claim], values: list[Value]) -> Json | None:
    """The miniature's findings and its Figure 3, while some claim of the paper lacks runs."""
    is_whole = all(claim.verdict not in UNFINISHED for claim in claims)
    if is_whole or not (mini := _published("mini", results)):
        return None
    # The finding on one object is about the scenes, which both studies share.
    said = key_findings(results, claims)
    return {
        "findings": [each for each in key_findings(mini, judge_claims(mini)) if each not in said],
        "figure3": Section(mini.study.outputs["figure3"], mini),
        "gap": _widest_gap(mini, values),
    }


def _widest_gap(mini: Results, values: list[Value]) -> str:
    """The end of a sentence, on the cell in which the miniature is furthest from full size."""
    rows = (row for row in mini.study.cell_rows.values() if row.is_plain)
    small = {row.title_without("variant"): mini.shown(row)[ERROR].mean() for row in rows}
    both = [(v.title, small[v.title], v.line.mean) for v in values if v.title in small]
    if not both:
        return ""
    title, there, here = max(both, key=lambda cell: abs(cell[1] - cell[2]))
    return f": {title} errs {there:.0f}% in it, and {here:.0f}% at full size"


def layout_rate(results: Results) -> Json | None:
    """The answers, table and figure of the study that asks why our Table 1 is not the paper's."""
    if not (found := _published("layout-rate", results)):
        return None
    answers = ((question.statement, *answer(question)) for question in answer_questions(found))
    sections = {name: Section(output, found) for name, output in found.study.outputs.items()}
    return sections | {"answers": [KeyFinding(f"{ask} {said}", why) for ask, said, why in answers]}
