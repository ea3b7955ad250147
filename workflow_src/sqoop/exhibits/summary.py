"""Write all the files of a study's folder, from records alone."""

import logging

from sqoop.analysis.cells import CELL_COLUMNS, RUN_COLUMNS, run_rows
from sqoop.analysis.claims import CLAIM_COLUMNS, judge_claims
from sqoop.analysis.records import COPY_WARNING, Records
from sqoop.data.dataset import Dataset
from sqoop.data.record import dataset_record
from sqoop.exhibits.beyond import FINDINGS
from sqoop.exhibits.files import StudyFolder
from sqoop.exhibits.formats import TEMPLATES, to_csv
from sqoop.exhibits.page import for_report, render_page
from sqoop.exhibits.tables import Section
from sqoop.storage import leftovers, remove, write_atomically, write_json
from sqoop.study.grid import Output, Study
from sqoop.study.layout import Layout
from sqoop.study.protocol import notice

log = logging.getLogger(__name__)


def refresh_summary(study: Study, layout: Layout) -> StudyFolder:
    """Bring every table, figure and page up to date with the records that exist."""
    remove(leftovers(layout.root))
    _remake_dataset_records(study, layout)
    folder, records = StudyFolder(study, layout), Records(study, layout)
    snapshot = folder.snapshot_text(records)
    folder.write_snapshot(snapshot)
    for path in records.copies:
        log.warning(COPY_WARNING, path)
    if folder.is_current(snapshot):
        return folder
    records.check()  # before any file is replaced
    folder.built_from.unlink(missing_ok=True)
    for output in study.outputs.values():
        write_tables(output, records, folder)
        if output.has_figure:
            from sqoop.exhibits.figures import write_figure  # matplotlib is slow to import

            write_figure(output, records, folder)
    write_page(records, folder)
    write_atomically(folder.built_from, folder.checksum(snapshot))
    return folder


def _remake_dataset_records(study: Study, layout: Layout) -> None:
    for settings in study.datasets.values():
        file, record = layout.dataset(settings), layout.dataset_record(settings)
        if file.exists() and not record.exists():
            write_json(record, "dataset-record", dataset_record(Dataset.load(file)))


def write_tables(output: Output, records: Records, folder: StudyFolder) -> None:
    section, warning = Section.of(output, records), notice(records.study)
    contents = {
        "csv": section.csv(),
        "html": TEMPLATES.get_template("table.html").render(section=section, notice=warning),
        "tex": section.latex(warning),
    }
    for suffix, content in contents.items():
        write_atomically(folder.table(output.name, suffix), content)


def write_page(records: Records, folder: StudyFolder) -> None:
    """What spans the outputs. The page embeds the figures that are already on disk."""
    warning, claims = notice(records.study), judge_claims(records)
    sections = [Section.of(output, records) for output in records.study.outputs.values()]
    findings = {name: find(records) for name, find in FINDINGS.items()}
    page = render_page(records, folder, sections, claims, findings)
    contents = {
        folder.runs: to_csv(RUN_COLUMNS, run_rows(records)),
        folder.cells: to_csv(CELL_COLUMNS, [row for s in sections for row in s.cell_rows()]),
        folder.claims: to_csv(CLAIM_COLUMNS, [row for claim in claims for row in claim.rows()]),
        folder.page: page,
        folder.report_page: for_report(page, folder),
    }
    for name, finding in findings.items():
        html = TEMPLATES.get_template("finding.html").render(finding=finding, notice=warning)
        tex = finding.table.latex(f"{finding.title}. {finding.caption} {warning}".strip())
        formats = {"csv": finding.csv, "html": html, "tex": tex}
        contents |= {folder.finding(name, suffix): text for suffix, text in formats.items()}
    for path, content in contents.items():
        write_atomically(path, content)
