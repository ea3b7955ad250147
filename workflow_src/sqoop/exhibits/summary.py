"""Write all the files of a study's folder, from records alone."""

import logging
from functools import cached_property, partial

from pandas import DataFrame

from sqoop.analysis.answers import QUESTION_COLUMNS, answer_questions
from sqoop.analysis.cell_table import CELL_COLUMNS, axis_columns, cells_table
from sqoop.analysis.claims import CLAIM_COLUMNS, Claim, judge_claims
from sqoop.analysis.records import COPY_WARNING, Records
from sqoop.analysis.results import Results
from sqoop.analysis.run_table import curves_table
from sqoop.config.protocol import notice
from sqoop.data.dataset import Dataset
from sqoop.data.dataset_record import dataset_record
from sqoop.exhibits.beyond import FINDINGS
from sqoop.exhibits.formats import TEMPLATES, study_csv, to_latex
from sqoop.exhibits.page import render_pages
from sqoop.exhibits.study_folder import Part, StudyFolder
from sqoop.exhibits.tables import Section
from sqoop.storage import leftovers, remove, write_atomically, write_json
from sqoop.store.folders import Store
from sqoop.study.grid import Output, Study

log = logging.getLogger(__name__)


def refresh_summary(study: Study, store: Store) -> StudyFolder:
    """Bring every table, figure and page up to date with the records that exist."""
    remove(leftovers(store.root))
    for settings in study.datasets.values():
        file, record = store.dataset(settings), store.dataset_record(settings)
        if file.exists() and not record.exists():
            write_json(record, "dataset-record", dataset_record(Dataset.load(file)))
    summary = Summary(study, store)
    folder, records = summary.folder, summary.records
    folder.check_owner()
    for path in records.copies:
        log.warning(COPY_WARNING, path)
    if stale := folder.stale_parts(records):
        for part in stale:
            summary.make(part)
        folder.write_snapshot(records, folder.parts())
    return folder


def make_part(study: Study, store: Store, part: Part) -> None:
    """Write one table, one figure or the page, as the workflow's jobs do.

    The page comes last, so its job also writes the snapshot. That vouches only for the parts that
    are up to date, since a record can be merged in after a table's job has run.
    """
    summary = Summary(study, store)
    folder, records = summary.folder, summary.records
    summary.make(part)
    if part.output is None:
        stale = [p for p in folder.stale_parts(records) if folder.predates(p, records)]
        folder.write_snapshot(records, [p for p in folder.parts() if p not in stale])


class Summary:
    def __init__(self, study: Study, store: Store) -> None:
        self.folder, self.records = StudyFolder(study, store), Records(study, store)

    @cached_property
    def results(self) -> Results:
        """The checked records. A damaged one is reported here, before any file is replaced."""
        self.records.check()
        return Results(self.records)

    def make(self, part: Part) -> None:
        """Write the files of `part`."""
        if part.output is None:
            self._write_page()
        elif part.stage == "aggregate":
            self._write_tables(part.output)
        else:
            from sqoop.exhibits.figures import write_figure  # matplotlib is slow to import

            write_figure(part.output, self.results, self.folder)
        log.debug("Wrote %s", ", ".join(map(str, self.folder.files(part))))

    def _write_tables(self, output: Output) -> None:
        section, warning = Section(output, self.results), notice(self.folder.study)
        html = TEMPLATES.get_template("table.html").render(section=section, notice=warning)
        contents = {"csv": section.csv(), "html": html, "tex": section.latex(warning)}
        for suffix, content in contents.items():
            write_atomically(self.folder.table(output.name, suffix), content)

    def _write_page(self) -> None:
        """Write the page, and the CSV files and findings that cover all the outputs."""
        results, folder = self.results, self.folder
        outputs, warning = list(folder.study.outputs.values()), notice(folder.study)
        findings = {name: find(results) for name, find in FINDINGS.items()}
        for name, finding in findings.items():
            html = TEMPLATES.get_template("finding.html").render(finding=finding, notice=warning)
            tex = to_latex(
                finding.table, f"{finding.title}. {finding.caption} {warning}".strip(), name
            )
            for suffix, content in {"csv": finding.csv, "html": html, "tex": tex}.items():
                write_atomically(folder.finding(name, suffix), content)
        claims, questions = judge_claims(results), answer_questions(results)
        page, packed = render_pages(results, folder, claims, questions, findings)
        cells, csv = cells_table(results, outputs), partial(study_csv, folder.study)
        contents = {
            folder.runs: csv(results.runs.drop(columns="record")),
            folder.curves: csv(curves_table(results.runs)),
            folder.cells: csv(cells, [*CELL_COLUMNS, *axis_columns(outputs)]),
            folder.claims: csv(_tests(claims), CLAIM_COLUMNS),
            folder.questions: csv(
                _tests(questions).rename(columns={"claim": "question"}), QUESTION_COLUMNS
            ),
            folder.page: page,
            folder.report_page: packed,
        }
        for path, content in contents.items():
            write_atomically(path, content)


def _tests(claims: list[Claim]) -> DataFrame:
    return DataFrame([row for claim in claims for row in claim.rows()], dtype=object)
