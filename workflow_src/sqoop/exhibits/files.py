"""The files of `results/STUDY/`, and the snapshot that says what they were made from."""

from contextlib import suppress
from pathlib import Path

from sqoop.analysis.records import Records
from sqoop.errors import SqoopError
from sqoop.exhibits.beyond import FINDINGS
from sqoop.home import PACKAGE
from sqoop.storage import digest, file_digest, read_json, remove, to_json, write_atomically
from sqoop.study.files import find_study
from sqoop.study.grid import Study
from sqoop.study.layout import Layout
from sqoop.study.source import source_digest

TABLE_FORMATS = ("csv", "html", "tex")
FIGURE_FORMATS = ("svg", "pdf", "png")


class StudyFolder:
    def __init__(self, study: Study, layout: Layout) -> None:
        self.study, self.layout = study, layout
        self.path = layout.root / study.name
        self.snapshot = self.path / "study.json"
        self.built_from = self.path / "summary.sha256"  # of the files of the last whole summary
        self.page = self.path / "index.html"
        self.runs = self.path / "runs.csv"
        self.cells = self.path / "cells.csv"
        self.claims = self.path / "claims.csv"
        self.report_page = self.path / "report" / "index.html"  # as Snakemake's report can show it

    def table(self, output: str, suffix: str) -> Path:
        return self.path / "tables" / f"{output}.{suffix}"

    def figure(self, output: str, suffix: str) -> Path:
        return self.path / "figures" / f"{output}.{suffix}"

    def finding(self, name: str, suffix: str) -> Path:
        return self.path / "beyond" / f"{name}.{suffix}"

    def exhibit(self, name: str) -> list[Path]:
        figures = FIGURE_FORMATS if self.study.outputs[name].has_figure else ()
        return [self.table(name, s) for s in TABLE_FORMATS] + [
            self.figure(name, s) for s in figures
        ]

    def exhibits(self) -> list[Path]:
        return [path for name in self.study.outputs for path in self.exhibit(name)]

    def log(self, job: str) -> Path:
        return self.path / "logs" / f"{job}.log"

    def summary_files(self) -> list[Path]:
        findings = [self.finding(name, suffix) for name in FINDINGS for suffix in TABLE_FORMATS]
        spanning = [self.runs, self.cells, self.claims, self.page, self.report_page]
        return [*self.exhibits(), *findings, *spanning]

    def snapshot_text(self, records: Records) -> str:
        """The resolved study, with checksums of its records and of the code that shows them.

        It changes exactly when the pages would.
        """
        files = sorted(
            path
            for name in ("analysis", "exhibits", "study")
            for path in (PACKAGE / name).rglob("*.*")
            if path.suffix != ".pyc"
        )
        models = sorted({source_digest(cell.model) for cell in self.study.cells.values()})
        made_from = {
            "records": records.listing(),
            "code": digest([*map(file_digest, files), models]),
        }
        return to_json("study", self.study.to_json() | made_from)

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

    def write_snapshot(self, text: str) -> None:
        """Also removes the files of outputs that the last snapshot had, and this one has not."""
        self.check_owner()
        if self._has_snapshot(text):
            return
        earlier, outputs = self._earlier(), self.study.outputs
        for name in {*outputs, *(earlier.outputs if earlier else ())}:
            if name not in outputs:
                remove(self.table(name, suffix) for suffix in TABLE_FORMATS)
                remove(self.path.glob(f"logs/aggregate-{name}.*log"))
            if name not in outputs or not outputs[name].has_figure:
                remove(self.figure(name, suffix) for suffix in FIGURE_FORMATS)
                remove(self.path.glob(f"logs/plot-{name}.*log"))
        write_atomically(self.snapshot, text)

    def checksum(self, snapshot: str) -> str:
        return digest([snapshot, *map(file_digest, self.summary_files())])

    def is_current(self, snapshot: str) -> bool:
        """Whether every file is as a summary of this snapshot left it."""
        with suppress(OSError):
            stamp = self.built_from.read_bytes()
            return self._has_snapshot(snapshot) and stamp == self.checksum(snapshot).encode()
        return False

    def _has_snapshot(self, text: str) -> bool:
        return self.snapshot.exists() and self.snapshot.read_bytes() == text.encode()

    def _earlier(self) -> Study | None:
        try:
            return Study.from_json(read_json(self.snapshot, "study"))
        except (SqoopError, LookupError, TypeError):  # it is derived, so it is simply made again
            return None
