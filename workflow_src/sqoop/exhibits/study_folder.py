"""The files of `results/STUDY/`.

One of them, the snapshot `study.json`, says what the others were made from: the resolved study, the
records and the code. It also has their checksums. So a file is known to be out of date by content,
which still works where records were copied in with their old dates.
"""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sqoop.analysis.records import Records
from sqoop.config.study_files import find_study
from sqoop.errors import SqoopError
from sqoop.home import HOME, PACKAGE
from sqoop.storage import (
    Json,
    digest,
    file_digest,
    listed,
    read_json,
    remove,
    write_json,
)
from sqoop.store.folders import Store
from sqoop.study.grid import Output, Study

TABLE_FORMATS = ("csv", "html", "tex")
FIGURE_FORMATS = ("svg", "pdf", "png")
FINDING_NAMES = ("comparisons", "shortcuts", "selections")


class Part(NamedTuple):
    """The files that one job writes."""

    stage: str  # aggregate, plot or page
    output: Output | None = None

    @property
    def name(self) -> str:
        return f"{self.stage}-{self.output.name}" if self.output else self.stage


class StudyFolder:
    def __init__(self, study: Study, store: Store) -> None:
        self.study, self.store = study, store
        self.path = store.root / study.name
        self.snapshot = self.path / "study.json"
        self.page = self.path / "index.html"
        self.runs = self.path / "runs.csv"
        self.curves = self.path / "curves.csv"
        self.questions = self.path / "questions.csv"
        self.cells = self.path / "cells.csv"
        self.claims = self.path / "claims.csv"
        self.report_page = self.path / "report" / "index.html"  # as Snakemake's report can show it

    def table(self, output: str, suffix: str) -> Path:
        return self.path / "tables" / f"{output}.{suffix}"

    def figure(self, output: str, suffix: str) -> Path:
        return self.path / "figures" / f"{output}.{suffix}"

    def finding(self, name: str, suffix: str) -> Path:
        return self.path / "beyond" / f"{name}.{suffix}"

    def log(self, job: str) -> Path:
        return self.path / "logs" / f"{job}.log"

    def parts(self) -> list[Part]:
        outputs = self.study.outputs.values()
        plots = [Part("plot", output) for output in outputs if output.has_figure]
        return [*(Part("aggregate", output) for output in outputs), *plots, Part("page")]

    def files(self, part: Part) -> list[Path]:
        if part.output is None:
            findings = [self.finding(name, s) for name in FINDING_NAMES for s in TABLE_FORMATS]
            data = [self.runs, self.curves, self.cells, self.claims, self.questions]
            return [*findings, *data, self.page, self.report_page]
        if part.stage == "plot":
            return [self.figure(part.output.name, suffix) for suffix in FIGURE_FORMATS]
        return [self.table(part.output.name, suffix) for suffix in TABLE_FORMATS]

    @cached_property
    def _basis(self) -> Json:
        """The resolved study, with a checksum of the code that shows it."""
        files = sorted(
            path
            for name in ("analysis", "config", "cost", "exhibits", "store", "study")
            for path in listed(PACKAGE / name, "**/*.*")
            if path.suffix != ".pyc"
        )
        # The paper's page shows the miniature's published runs, which are none of its own records.
        shipped = [f"{p.parent.name}/{p.name}" for p in listed(HOME, "results/published/runs/*/*")]
        return self.study.to_json() | {"code": digest([*map(file_digest, files), *shipped])}

    def stale_parts(self, records: Records) -> list[Part]:
        """The parts that are missing, altered, or made from another study, records or code."""
        stored = self._stored()
        *exhibits, page = self.parts()
        if stored.get("basis") != digest(self._basis):
            return [*exhibits, page]
        stale = [part for part in exhibits if not self._is_current(part, stored, records)]
        same_notices = stored["notices"] == _notices(records)
        if stale or not same_notices or not self._is_current(page, stored, records):
            stale.append(page)
        return stale

    def _is_current(self, part: Part, stored: Json, records: Records) -> bool:
        then, now = (self._read_by(part, each) for each in (stored["records"], records.checksums))
        with suppress(OSError):
            return then == now and self._checksums([part]).items() <= stored["files"].items()
        return False

    def predates(self, part: Part, records: Records) -> bool:
        """Whether one of the part's records arrived or changed after its files were written."""
        written = min(file.stat().st_mtime for file in self.files(part))
        return any(p.stat().st_ctime > written for p in self._read_by(part, records.files).values())

    def _read_by(self, part: Part, by_record: Json) -> Json:
        """The entries of `by_record`, keyed like `Records.files`, that the part is made from."""
        if part.output is None:
            return by_record
        names = {*self.study.datasets_of(part.output), *(r.cell.name for r in part.output.rows)}
        return {key: value for key, value in by_record.items() if key.split("/")[1] in names}

    def _checksums(self, parts: list[Part]) -> dict[str, str]:
        files = (file for part in parts for file in self.files(part))
        return {file.relative_to(self.path).as_posix(): file_digest(file) for file in files}

    def write_snapshot(self, records: Records, current: list[Part]) -> None:
        """Note that the `current` parts are made from `records`, and remove dropped outputs."""
        if earlier := self._earlier():
            names = {part.name for part in self.parts()}
            for part in StudyFolder(earlier, self.store).parts():
                if part.name not in names:
                    remove([*self.files(part), *self.path.glob(f"logs/{part.name}.*log")])
        content = self._basis | {
            "basis": digest(self._basis),
            "records": records.checksums,
            "notices": _notices(records),
            "files": self._checksums(current),
        }
        write_json(self.snapshot, "study", content)

    def check_owner(self) -> None:
        """Refuse the folder of another study file, for as long as that file exists."""
        earlier = self._earlier()
        if earlier is None or earlier.reference == self.study.reference:
            return
        try:
            (name, theirs), (_, ours) = (find_study(s.reference) for s in (earlier, self.study))
        except SqoopError:
            return
        if name.casefold() == self.study.name.casefold() and not theirs.samefile(ours):
            raise SqoopError(
                f"{self.path} holds the pages of {theirs}, and {ours} would replace them. Rename "
                "one of the two files, or remove that folder, which holds no runs."
            )

    def _stored(self) -> Json:
        """The snapshot's content. A missing or damaged one counts as empty, and is made again."""
        with suppress(SqoopError):
            return read_json(self.snapshot, "study")
        return {}

    def _earlier(self) -> Study | None:
        """The study that the snapshot was written for."""
        with suppress(SqoopError, LookupError, TypeError):
            return Study.from_json(self._stored())
        return None


def _notices(records: Records) -> list[str]:
    """What the page says about records that it leaves out."""
    return [*map(str, records.copies), *records.outdated]
