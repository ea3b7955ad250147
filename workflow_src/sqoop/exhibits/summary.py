"""Write all the files of a study's folder, from records alone."""

import logging
from collections.abc import Iterable
from functools import partial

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
from sqoop.exhibits.study_folder import StudyFolder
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
    folder, records = StudyFolder(study, store), Records(study, store)
    folder.check_owner()
    for path in records.copies:
        log.warning(COPY_WARNING, path)
    if not folder.is_current(records):
        _write_page(_checked(records), folder, study.outputs.values())
    return folder


def run_rule(rule: str, output: str | None, study: Study, store: Store) -> None:
    """Write the files of one job of the workflow's rule `aggregate`, `plot` or `page`."""
    folder, results = StudyFolder(study, store), _checked(Records(study, store))
    if output is None:
        # A record may have been merged in after the job of its table had run.
        overtaken = [o for o in study.outputs.values() if _predates(o, results.records, folder)]
        _write_page(results, folder, overtaken)
    else:
        write = _write_figure if rule == "plot" else _write_table
        write(study.outputs[output], results, folder)
    log.debug("Wrote the files of %s in %s", output or "the page", folder.path)


def _checked(records: Records) -> Results:
    """The records' results. A damaged record is reported here, before any file is replaced."""
    records.check()
    return Results(records)


def _predates(output: Output, records: Records, folder: StudyFolder) -> bool:
    """Whether one of the output's records arrived or changed after its files were written."""
    written = min(file.stat().st_mtime for file in folder.files_of(output))
    names = {*folder.study.datasets_of(output), *(row.cell.name for row in output.rows)}
    own = (file for key, file in records.files.items() if key.split("/")[1] in names)
    return any(file.stat().st_ctime > written for file in own)


def _write_figure(output: Output, results: Results, folder: StudyFolder) -> None:
    from sqoop.exhibits.figures import write_figure  # matplotlib is slow to import

    write_figure(output, results, folder)


def _write_table(output: Output, results: Results, folder: StudyFolder) -> None:
    section, warning = Section(output, results), notice(folder.study)
    html = TEMPLATES.get_template("table.html").render(section=section, notice=warning)
    contents = {"csv": section.csv(), "html": html, "tex": section.latex(warning)}
    for suffix, content in contents.items():
        write_atomically(folder.table(output.name, suffix), content)


def _write_page(results: Results, folder: StudyFolder, stale: Iterable[Output]) -> None:
    """Write the `stale` outputs, the files that cover all outputs, and last the snapshot."""
    for output in stale:
        _write_table(output, results, folder)
        if output.has_figure:
            _write_figure(output, results, folder)
    outputs, warning = list(folder.study.outputs.values()), notice(folder.study)
    findings = {name: find(results) for name, find in FINDINGS.items()}
    for name, finding in findings.items():
        html = TEMPLATES.get_template("finding.html").render(finding=finding, notice=warning)
        tex = to_latex(finding.table, f"{finding.title}. {finding.caption} {warning}".strip(), name)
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
    folder.write_snapshot(results.records)


def _tests(claims: list[Claim]) -> DataFrame:
    return DataFrame([row for claim in claims for row in claim.rows()], dtype=object)
