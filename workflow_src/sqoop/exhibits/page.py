"""The summary page: findings, claims, tables and figures, further analyses and provenance."""

import base64
import gzip
from collections import Counter
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from pandas import DataFrame

from sqoop.analysis.agreement import caveat
from sqoop.analysis.claims import Claim
from sqoop.analysis.departures import departures
from sqoop.analysis.integrity import Stretch
from sqoop.analysis.paper import CITATION
from sqoop.analysis.records import OUTDATED_WARNING
from sqoop.analysis.results import MISFIT_NOTE, Results
from sqoop.analysis.views import Inside, inside_output, inside_published
from sqoop.config.protocol import NONE, deviations, notice
from sqoop.exhibits import against_paper, inside_text, side_studies, tables
from sqoop.exhibits.beyond import Finding
from sqoop.exhibits.cell_view import PLOT, SHADES, CellViews, short_commits
from sqoop.exhibits.formats import TEMPLATES, data_url, span, table
from sqoop.exhibits.key_findings import answer, key_findings
from sqoop.exhibits.missing import missing
from sqoop.exhibits.study_folder import FIGURE_FORMATS, StudyFolder
from sqoop.exhibits.tables import Section
from sqoop.study.grid import Output, Row
from sqoop.study.selectors import rerun_command

# Snakemake's report shows a page through a base64 data URL, which Chromium leaves blank over 2 MiB.
EMBEDDED_BYTES = 1_500_000
_FEW_CELLS = 12  # an unfinished study lists its cells at the top while it has at most this many
_NARROW_INSIDE = 4.4  # inches, at which a look inside has one run abreast
_FORMATS = {
    "svg": ("SVG", "image/svg+xml"),
    "pdf": ("PDF", "application/pdf"),
    "png": ("PNG", "image/png"),
    "csv": ("CSV", "text/csv"),
    "tex": ("LaTeX", "application/x-tex"),
}


class Link(NamedTuple):
    """A file, carried in its own address."""

    name: str
    label: str
    url: str

    @classmethod
    def of(cls, path: Path) -> "Link":
        label, kind = _FORMATS[path.suffix[1:]]
        return cls(path.name, label, data_url(kind, path.read_bytes()))


class Picture(NamedTuple):
    """The addresses of a figure as it is printed, and as it is drawn for the page's whole width."""

    column: str
    wide: str


def _wide(section: Section) -> str:
    """The address of the figure at the page's width. Empty if it has only its printed form."""
    if not section.output.has_wide_form or not section.cells.runs.any():
        return ""
    return _drawn(section).wide


def _drawn(section: Section) -> Picture:
    """The figure in the one form that suits the page best. It needs no file on disk."""
    from sqoop.exhibits.figures import page_svg  # matplotlib is slow to import

    url = data_url(_FORMATS["svg"][1], page_svg(section.output, section.results))
    return Picture("", url) if section.output.has_wide_form else Picture(url, "")


def _inside_pictures(insides: list[Inside]) -> Picture:
    from sqoop.exhibits.figures import inside_webp

    both = inside_webp(insides, _NARROW_INSIDE), inside_webp(insides)
    return Picture(*(data_url("image/webp", content) for content in both))


def render_pages(
    results: Results,
    folder: StudyFolder,
    claims: list[Claim],
    questions: list[Claim],
    findings: dict[str, Finding],
) -> tuple[str, str]:
    """The page, and the one for Snakemake's report. Both carry the files that are on disk."""
    study, records, views = results.study, results.records, CellViews(results, claims)
    sections = [Section(output, results) for output in study.outputs.values()]
    lines = [line for section in sections for line in section.cells.itertuples()]
    hours = _stretches(results.runs)
    downloads = {name: _downloads(output, folder) for name, output in study.outputs.items()}
    figures = {s.output.name: Picture(downloads[s.output.name][0].url, _wide(s)) for s in sections}
    insides = inside_published(results)
    inside_figure = _inside_pictures(insides) if insides else Picture("", "")
    values, lead = against_paper.values(results), None if questions else _lead(sections, figures)
    leads = [lead] if lead else [s for s in sections if values and not questions and _can_lead(s)]
    render = partial(
        TEMPLATES.get_template("index.html").render,
        study=study,
        citation=CITATION,
        notice=notice(study),
        deviations=deviations(study) if study.protocol != NONE else [],
        departures=table(departures(results)),
        counts=Counter(results.runs.origin[~results.runs.replication]),
        key_findings=key_findings(results, claims),
        answer=answer,
        so_far=_so_far(results),
        against_paper=against_paper,
        values=values,
        caveat=partial(caveat, results),
        lead=lead,
        leads=leads,
        miniature=side_studies.miniature(results, claims, values),
        layout_rate=side_studies.layout_rate(results),
        drawn=cache(_drawn),
        insides=insides,
        inside_figure=inside_figure,
        inside_output=partial(inside_output, results=results),
        inside_text=inside_text,
        missing=partial(missing, results),
        claims=claims,
        questions=questions,
        verdicts=Counter(line.verdict for line in lines if line.compared),
        outdated=records.outdated,
        outdated_warning=OUTDATED_WARNING,
        misfit=results.did_not_fit,
        misfit_note=MISFIT_NOTE,
        is_miniature=results.is_judged and not results.judges_numbers,
        shows_paper=any(section.cells.paper_mean.notna().any() for section in sections),
        linear_g=any(cell.model.options.get("g") == "linear" for cell in study.cells.values()),
        copies=records.copies,
        sections=sections,
        figures=figures,
        finding_downloads={
            n: [Link.of(folder.finding(n, s)) for s in ("csv", "tex")] for n in findings
        },
        views=views,
        rerun_command=rerun_command,
        anchor=anchor,
        plot_size=PLOT,
        shades=SHADES,
        findings=findings,
        featured=[(row, errors) for row in _featured(results) if (errors := views.error_map(row))],
        hours=Counter(dict(hours.groupby(["device", "origin"]).hours.sum())),
        machines=_machines(hours),
        sizes=_sizes(results),
        coverage=_coverage(results),
        datasets=tables.datasets(results),
    )
    page = render(downloads=downloads, light=False)
    # The report's copy saves room by having only the wide picture of the look inside.
    render = partial(render, inside_figure=inside_figure._replace(column=""))
    if len(packed := _packed(render(downloads=downloads, light=False))) > EMBEDDED_BYTES:
        light = {
            n: [f for f in links if f.label not in ("PDF", "PNG")] for n, links in downloads.items()
        }
        packed = _packed(render(downloads=light, light=True))
    return page, TEMPLATES.get_template("packed.html").render(
        title=study.title,
        path=f"results/{study.name}/{folder.page.name}",
        packed=packed if len(packed) <= EMBEDDED_BYTES else "",
    )


def _downloads(output: Output, folder: StudyFolder) -> list[Link]:
    """The output's files, of which the first is its SVG if it has a figure."""
    figures = [folder.figure(output.name, s) for s in FIGURE_FORMATS if output.has_figure]
    return list(map(Link.of, [*figures, *(folder.table(output.name, s) for s in ("csv", "tex"))]))


def _packed(page: str) -> str:
    return base64.b64encode(gzip.compress(page.encode(), mtime=0)).decode()


def _lead(sections: list[Section], figures: dict[str, Picture]) -> Section | None:
    """The first wide figure, if at least half of its cells have runs."""
    first = next((section for section in sections if figures[section.output.name].wide), None)
    return first if first and _can_lead(first) else None


def _can_lead(section: Section) -> bool:
    """Whether it has a figure of results, and at least half of its cells have runs."""
    is_figure = section.output.has_figure and section.shows_results
    return is_figure and (section.cells.runs > 0).mean() >= 0.5


def _so_far(results: Results) -> list[tuple[Output, Row, DataFrame]]:
    """The cells that have runs, each with an output that shows it, while there are only a few."""
    study = results.study
    found: dict[str, tuple[Output, Row, DataFrame]] = {}
    for output in study.outputs.values():
        for row in output.rows:
            runs = results.shown(row)
            if row.runs and len(runs) and row.seeds == study.cell_rows[row.cell.name].seeds:
                found.setdefault(row.cell.name, (output, row, runs))
    is_unfinished = not study.runs.keys() <= set(results.runs.run)
    return list(found.values()) if is_unfinished and len(found) <= _FEW_CELLS else []


def anchor(output: Output, row: Row) -> str:
    """The id of the row's opened cell on the page. A pooled row opens its first member."""
    return f"cell-{output.name}-{output.rows.index(row.members[0] if row.members else row) + 1}"


def _featured(results: Results) -> list[Row]:
    """Four cells for the section on errors: the hardest split, from its worst cell to its best."""
    ran = [row for row in results.study.cell_rows.values() if len(results.shown(row))]
    first = min(((row.cell.data.rhs, not row.is_plain) for row in ran), default=None)
    rows = [row for row in ran if (row.cell.data.rhs, not row.is_plain) == first]
    rows.sort(key=lambda row: -results.shown(row).test_error_pct.mean())
    rows = [row for row in rows if not results.did_not_fit(row)] or rows
    return [rows[i] for i in sorted({k * (len(rows) - 1) // 3 for k in range(4)}) if rows]


def _stretches(runs: DataFrame) -> DataFrame:
    """A row for each stretch of training or scoring. Its `hours` include set-up and validation."""
    lines = [
        {"run": run.run, "origin": run.origin, **vars(stretch)}
        for run in runs.itertuples()
        for stretch in (*run.record.training, run.record.evaluation)
    ]
    found = DataFrame(lines, columns=["run", "origin", *(f.name for f in fields(Stretch))])
    return found.assign(hours=(found.seconds + found.setup_seconds) / 3600)


def _machines(hours: DataFrame) -> DataFrame:
    names = {"origin": "Origin", "hardware": "Hardware", "precision": "Precision", "path": "Step"}
    return table(
        dict(zip(names.values(), kind, strict=True))
        | {"Runs": str(used.run.nunique()), "Steps": f"{used.steps.sum():,}"}
        | {"Training hours": f"{used.hours.sum():.2f}"}
        | {"Commits": short_commits(sorted({c or "unknown" for c in used.commit}))}
        for kind, used in hours[hours.path != ""].groupby(list(names), sort=False)
    )


def _sizes(results: Results) -> DataFrame:
    """The parameters and steps of each model and variant. Only a run's record has the former."""
    lines = []
    for row in results.study.cell_rows.values():
        name = row.title_without(*row.keys.keys() - {"model", "variant"}).removesuffix(", default")
        counts, training = list(results.shown(row).parameters) or [None], row.cell.training
        lines += [(name, count, training.steps, training.batch_size) for count in counts]
    found = DataFrame(lines, columns=["Model", "Parameters", "Steps", "Batch size"])
    return found.groupby("Model", sort=False).agg(span).reset_index()


def _coverage(results: Results) -> DataFrame:
    study, lines = results.study, []
    groups = {output.title: output.runs for output in study.outputs.values() if output.rows}
    for title, runs in [*groups.items(), ("The whole study", list(study.runs.values()))]:
        found = results.runs[results.runs.run.isin([run.name for run in runs])]
        published = found.origin.eq("published").sum()
        counts = {"Runs": len(runs), "Trained here": len(found) - published, "Published": published}
        lines.append({"Output": title} | counts | {"Neither": len(runs) - found.run.nunique()})
    return DataFrame(lines).astype(str)
