"""The files of `results/STUDY/`, and whether they are up to date.

One of them, the snapshot `study.json`, is the fingerprint of the others: it has the resolved study
and checksums of the records, the code and the files. After any change they are all made again.
Contents are compared, and not dates, because records may be copied in with their old dates.
"""

from contextlib import suppress
from pathlib import Path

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
    to_json,
    write_atomically,
)
from sqoop.store.folders import Store
from sqoop.study.grid import Output, Study

TABLE_FORMATS = ("csv", "html", "tex")
FIGURE_FORMATS = ("svg", "pdf", "png")
FINDING_NAMES = ("comparisons", "shortcuts", "selections")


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

    def files_of(self, output: Output) -> list[Path]:
        """The output's figure, if it has one, and then its table, each in every format."""
        figures = [self.figure(output.name, s) for s in FIGURE_FORMATS if output.has_figure]
        return figures + [self.table(output.name, suffix) for suffix in TABLE_FORMATS]

    def files(self) -> list[Path]:
        """Every file that is made from the records, apart from the snapshot."""
        exhibits = [
            file for output in self.study.outputs.values() for file in self.files_of(output)
        ]
        findings = [self.finding(name, s) for name in FINDING_NAMES for s in TABLE_FORMATS]
        data = [self.runs, self.curves, self.cells, self.claims, self.questions]
        return [*exhibits, *findings, *data, self.page, self.report_page]

    def is_current(self, records: Records) -> bool:
        """Whether every file is there, unaltered, and made from this study, records and code."""
        with suppress(OSError):
            return self.snapshot.read_bytes() == self._fingerprint(records).encode()
        return False

    def write_snapshot(self, records: Records) -> None:
        """Note that the files are made from `records`, and remove those of dropped outputs."""
        if earlier := self._earlier():
            before = {file for output in earlier.outputs.values() for file in self.files_of(output)}
            dropped = before - set(self.files())
            rules = {"tables": "aggregate", "figures": "plot"}
            remove([*dropped, *(self.log(f"{rules[f.parent.name]}-{f.stem}") for f in dropped)])
        write_atomically(self.snapshot, self._fingerprint(records))

    def _fingerprint(self, records: Records) -> str:
        files = {file.relative_to(self.path).as_posix(): file_digest(file) for file in self.files()}
        notices = [*map(str, records.copies), *records.outdated]  # of records that are left out
        sources: Json = {"code": _code_digest(), "records": records.checksums, "notices": notices}
        sources["made_elsewhere"] = records.made_elsewhere
        return to_json("study", self.study.to_json() | sources | {"files": files})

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

    def _earlier(self) -> Study | None:
        """The study that the snapshot was written for. None if that is missing or damaged."""
        with suppress(SqoopError, LookupError, TypeError):
            return Study.from_json(read_json(self.snapshot, "study"))
        return None


def _code_digest() -> str:
    """A checksum of the code that shows a study."""
    packages = ("analysis", "config", "cost", "exhibits", "store", "study")
    files = (path for name in packages for path in listed(PACKAGE / name, "**/*.*"))
    # The paper's page shows the miniature's published runs, which are none of its own records.
    shipped = [f"{p.parent.name}/{p.name}" for p in listed(HOME, "results/published/runs/*/*")]
    return digest([*(file_digest(file) for file in files if file.suffix != ".pyc"), *shipped])
