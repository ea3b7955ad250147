"""Write a study's tables and its summary page, from records alone."""

import base64
from collections import Counter

from sqoop.analysis.cells import CELL_COLUMNS, RUN_COLUMNS, output_results, run_rows
from sqoop.analysis.records import Records
from sqoop.exhibits import tables
from sqoop.exhibits.files import FIGURE_FORMATS, TABLE_FORMATS, StudyFolder
from sqoop.exhibits.formats import TEMPLATES, to_csv
from sqoop.storage import Json, file_digest, write_atomically
from sqoop.study.grid import Output, Study
from sqoop.study.layout import Layout
from sqoop.study.protocol import deviations, notice


def refresh_summary(study: Study, layout: Layout) -> StudyFolder:
    """Bring every table, figure and page up to date with the records that exist."""
    folder, records = StudyFolder(study, layout), Records(study, layout)
    folder.write_snapshot(records)
    if folder.is_current():
        return folder
    built_from = file_digest(folder.snapshot)
    folder.built_from.unlink(missing_ok=True)
    for output in study.outputs.values():
        write_tables(output, records, folder)
        if output.has_figure:
            from sqoop.exhibits.figures import write_figure  # matplotlib is slow to import

            write_figure(output, records, folder)
    write_page(records, folder)
    _remove_dropped_outputs(folder)
    write_atomically(folder.built_from, built_from)
    return folder


def _remove_dropped_outputs(folder: StudyFolder) -> None:
    for path in folder.path.glob("tables/*.tex"):
        if path.stem not in folder.study.outputs:
            for suffix in TABLE_FORMATS:
                folder.table(path.stem, suffix).unlink(missing_ok=True)
            for suffix in FIGURE_FORMATS:
                folder.figure(path.stem, suffix).unlink(missing_ok=True)


def _cell_rows(output: Output, records: Records) -> list[Json]:
    return [result.columns() for row in output_results(output, records) for result in row]


def _section(output: Output, records: Records) -> Json:
    return {
        "output": output,
        "table": tables.output_table(output, records),
        "replications": tables.replications(output, records),
    }


def write_tables(output: Output, records: Records, folder: StudyFolder) -> None:
    section, warning = _section(output, records), notice(records.study)
    table = section["table"]
    contents = {
        "csv": to_csv(CELL_COLUMNS, _cell_rows(output, records))
        if output.rows
        else to_csv(table.header, table.records()),
        "html": TEMPLATES.get_template("table.html").render(section=section, notice=warning),
        "tex": table.latex(f"{output.title}. {output.caption} {warning}".strip()),
    }
    for suffix, content in contents.items():
        write_atomically(folder.table(output.name, suffix), content)


def write_page(records: Records, folder: StudyFolder) -> None:
    """runs.csv, cells.csv and index.html, which embeds the figures already on disk."""
    study, runs = records.study, run_rows(records)
    cells = [row for output in study.outputs.values() for row in _cell_rows(output, records)]
    sections = [_section(output, records) for output in study.outputs.values()]
    figures = {
        name: base64.b64encode(folder.figure(name, "svg").read_bytes()).decode()
        for name, output in study.outputs.items()
        if output.has_figure
    }
    page = TEMPLATES.get_template("index.html").render(
        study=study,
        notice=notice(study),
        deviations=deviations(study),
        counts=Counter(run["origin"] for run in runs if not run["replication"]),
        verdicts=Counter(cell["verdict"] for cell in cells if "paper_mean" in cell),
        machines=Counter((run["origin"], run["hardware"], run["path"]) for run in runs),
        older_code=records.older_code,
        sections=sections,
        figures=figures,
        datasets=tables.datasets(records),
    )
    write_atomically(folder.runs, to_csv(RUN_COLUMNS, runs))
    write_atomically(folder.cells, to_csv(CELL_COLUMNS, cells))
    write_atomically(folder.page, page)
