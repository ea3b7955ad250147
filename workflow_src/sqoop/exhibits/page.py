"""The summary page: claims, then tables and figures, what the paper did not show, provenance."""

import base64
import gzip
from collections import Counter
from urllib.parse import quote

from sqoop.analysis import provenance
from sqoop.analysis.claims import Claim
from sqoop.analysis.paper import CITATION
from sqoop.analysis.records import MISFIT_NOTE, Records
from sqoop.exhibits import tables
from sqoop.exhibits.beyond import Finding
from sqoop.exhibits.cell_view import PLOT, SHADES, CellViews, short_commits
from sqoop.exhibits.files import StudyFolder
from sqoop.exhibits.formats import TEMPLATES, Table
from sqoop.exhibits.tables import Section
from sqoop.study.grid import Output, Row
from sqoop.study.protocol import deviations, notice
from sqoop.study.selectors import rerun_command

# Snakemake's report shows a page through a base64 data URL, which Chromium leaves blank over 2 MiB.
EMBEDDED_BYTES = 1_500_000
_FEATURED = ("chain-residual", "mac", "film", "tree-residual")


def render_page(
    records: Records,
    folder: StudyFolder,
    sections: list[Section],
    claims: list[Claim],
    findings: dict[str, Finding],
) -> str:
    study, views = records.study, CellViews(records)
    results = [result for section in sections for row in section.results for result in row]
    everything = list(records.everything())
    return TEMPLATES.get_template("index.html").render(
        study=study,
        citation=CITATION,
        notice=notice(study),
        deviations=deviations(study),
        counts=Counter(origin for origin, record in everything if record["run"] in study.runs),
        claims=claims,
        claim_verdicts=Counter(c.verdict for c in claims if c.protocol == study.protocol),
        released_code=records.released_code and records.released_code.study,
        verdicts=Counter(result.verdict for result in results if result.compared),
        older_code=records.older_code,
        misfit=lambda row: records.misfit(records.shown(row)[1]) is not None,
        misfit_note=MISFIT_NOTE,
        is_miniature=records.is_judged and not records.judges_numbers,
        shows_paper=any(result.paper for result in results),
        former=records.former_notice,
        linear_g=any(cell.model.options.get("g") == "linear" for cell in study.cells.values()),
        copies=records.copies,
        sections=sections,
        figures={
            name: quote(folder.figure(name, "svg").read_text("utf-8"), safe=" /=:;,()\n")
            for name, output in study.outputs.items()
            if output.has_figure
        },
        views=views,
        rerun_command=rerun_command,
        anchor=anchor,
        plot_size=PLOT,
        shades=SHADES,
        findings=findings,
        featured=[(row, errors) for row in _featured(records) if (errors := views.error_map(row))],
        gpu_hours=provenance.gpu_hours(records),
        machines=_machines(records),
        coverage=_coverage(records),
        datasets=tables.datasets(records),
    )


def anchor(output: Output, row: Row) -> str:
    return f"cell-{output.name}-{output.rows.index(row) + 1}"


def _featured(records: Records) -> list[Row]:
    """Four cells for the section on errors: the hardest split of the most telling models."""

    def rank(row: Row) -> tuple[int, bool, int]:
        models = (*_FEATURED, row.keys["model"])
        return row.cell.data.rhs, not row.is_plain, models.index(row.keys["model"])

    ran = [row for row in records.study.cell_rows.values() if records.shown(row)[1]]
    return sorted(ran, key=rank)[:4]


def _machines(records: Records) -> Table:
    return Table.of(
        [
            {
                "Origin": origin,
                "Hardware": hardware,
                "Precision": precision,
                "Step": path,
                "Runs": str(len(used.runs)),
                "Steps": f"{used.steps:,}",
                "Training hours": f"{used.hours:.2f}",
                "Commits": short_commits("; ".join(sorted(used.commits))),
            }
            for (origin, _, hardware, precision, path), used in provenance.usage(records).items()
        ]
    )


def _coverage(records: Records) -> Table:
    study = records.study
    groups = {output.title: output.runs for output in study.outputs.values() if output.rows}
    lines = []
    for title, runs in [*groups.items(), ("The whole study", list(study.runs.values()))]:
        local, published = ({r["run"] for r in records.of(runs, o)} for o in ("local", "published"))
        counts = {"Runs": len(runs), "Trained here": len(local), "Published": len(published)}
        counts["Neither"] = len(runs) - len(local | published)
        lines.append({"Output": title} | {name: str(count) for name, count in counts.items()})
    return Table.of(lines)


def for_report(page: str, folder: StudyFolder) -> str:
    """The page itself, or if that is too large to embed, one that unpacks it."""
    if len(page.encode()) <= EMBEDDED_BYTES:
        return page
    packed = base64.b64encode(gzip.compress(page.encode(), mtime=0)).decode()
    return TEMPLATES.get_template("packed.html").render(
        title=folder.study.title,
        path=f"results/{folder.study.name}/{folder.page.name}",
        packed=packed if len(packed) <= EMBEDDED_BYTES else "",
    )
