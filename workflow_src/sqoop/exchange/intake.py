"""The one way in for an archive's records, whether `merge`, `publish` or `unpack` takes them.

A record must be whole, and a run must be of the dataset that is on record. Nothing is replaced: a
record that is here already only gains the further test sets and views that it lacks.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.exchange.archive import dataset_member, read_archive, run_member, whole_record
from sqoop.storage import Json, read_json, to_json
from sqoop.study.extras import with_extras, without_extras
from sqoop.study.runs import Run


@dataclass
class Intake:
    """The members of the archive at `path`, and the `problems` of those that were left out."""

    path: Path
    contents: dict[str, bytes]
    problems: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, path: Path, made_by: str) -> "Intake":
        """`made_by` is the command that makes such archives, for the message if there is none."""
        if not path.is_file():
            raise SqoopError(f"{path} is no file. Name an archive made by `sqoop {made_by}`.")
        return cls(path, read_archive(path))

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Note an error as a problem, so that the other members can still be taken."""
        try:
            yield
        except SqoopError as error:
            self.problems.append(str(error))

    def dataset(self, member: str) -> Json:
        """The dataset's record in that member, if it is whole."""
        return whole_record(self.contents[member], f"{self.path}: {member}")

    def run(self, run: Run, our_dataset: Path) -> Json:
        """The run's record, if it is whole and of `our_dataset` or, lacking that, the archive's."""
        where, data = f"{self.path}: {run_member(run)}", dataset_member(run.cell.data)
        record = whole_record(self.contents[run_member(run)], where, run)
        if our_dataset.exists():
            dataset = read_json(our_dataset, "dataset-record")
        else:
            dataset = self.dataset(data) if data in self.contents else {}
        if dataset.get("checksum") != record["dataset"]["checksum"]:
            raise SqoopError(
                f"{where} comes with no record of its dataset, or was trained on other data than "
                f"{run.cell.data.name} is here."
            )
        return record

    def reconcile(self, member: str, record: Json, ours: Path, clash: str) -> bytes:
        """What to store for the member's checked `record`, or nothing if `ours` has all of it.

        If the file `ours` holds another run or dataset, the error has the message `clash`.
        """
        if not ours.exists():
            return self.contents[member]
        kind = record["format"].removeprefix("sqoop-")
        known = read_json(ours, kind)
        identity = without_extras if kind == "run-record" else lambda each: each.get("checksum")
        if identity(known) != identity(record):
            raise SqoopError(clash)
        fuller = with_extras(known, record)
        return b"" if fuller == known else to_json(kind, fuller).encode()
