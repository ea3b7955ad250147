"""Records in a tar file. Members are only ever read into memory, never extracted by name."""

import hashlib
import io
import logging
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from gzip import BadGzipFile
from pathlib import Path, PurePosixPath

from sqoop.analysis.integrity import DatasetRecord, RunRecord
from sqoop.errors import DamagedFileError, OutdatedError, SqoopError
from sqoop.storage import Json, digest, from_json, is_litter, write_atomically
from sqoop.store.folders import RunFolder, Store
from sqoop.store.locks import holding
from sqoop.store.outdated import makers_of_record, require_current
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import DataSettings

log = logging.getLogger(__name__)

ORIGINS = "origins.json"  # in a packed archive: whose each run is
MANIFEST = "manifest.json"  # in the archive of a whole study
EARLIER = "earlier/"  # before the name of a record whose model has since been edited
MAX_ARCHIVE_BYTES = 1_000_000_000
_SEAL = "sqoop sha256 "  # starts the comment that holds the checksum of all the members
_MAX_END = tarfile.BLOCKSIZE + tarfile.RECORDSIZE  # the most zeros that tar ends an archive with


def run_member(run: Run) -> str:
    return f"runs/{run.name}.json"


def dataset_member(settings: DataSettings) -> str:
    return f"data/{settings.name}.json"


def whole_record(content: bytes, where: object, run: Run | None = None) -> Json:
    """The record of `run`, or of a dataset if no run is given. One that is not sound is refused.

    A run's must be of that run, of all its steps and of the model's present code.
    """
    if run is None:
        DatasetRecord.parse(record := from_json("dataset-record", content, where), where)
        return record
    record = from_json("run-record", content, where)
    RunRecord.parse(record, where)
    try:
        named = Run(Cell.from_json(record["settings"]), record["seed"]).name
        ended = record["curves"]["step"][-1] == run.cell.training.steps
        whole = named == run.name == record["run"] and (ended or record["status"] == "diverged")
    except (KeyError, TypeError, AttributeError):
        whole = False
    if not whole:
        raise DamagedFileError(f"{where} is not a whole record of that run.")
    fix = "Use the same code and files on both sides, or give the two models different names."
    require_current(run.cell.model, makers_of_record(record), where, fix)
    return record


class Archive:
    """A tar file of records, to which only sound ones are added and from which none is removed.

    A record whose model has been edited moves to `earlier/` inside it.
    """

    def __init__(self, path: Path, store: Store) -> None:
        if path.is_dir():
            raise SqoopError(f"{path} is a folder. Name a file, such as {path / 'records.tar'}.")
        self.path, self.store = path, store

    def read(self) -> dict[str, bytes]:
        return read_archive(self.path) if self.path.exists() else {}

    def update(self, change: Callable[[dict[str, bytes]], dict[str, bytes]]) -> None:
        """Add the members that `change` makes of the present ones."""
        with holding(RunFolder(self.store.root / ".archive")):  # others may share the file
            contents = self.read()
            write_archive(self.path, contents | change(contents))

    def runs(self, among: Iterable[Run]) -> set[str]:
        """The names of the runs that have a good record here."""
        contents = self.read()
        return {run.name for run in among if not _fault(contents, run_member(run), run)}

    def add_runs(self, runs: Iterable[Run]) -> None:
        """Add the records of the runs and of their datasets, unless good ones are here already."""
        self.update(lambda contents: dict(self._new_members(runs, contents)))

    def _new_members(
        self, runs: Iterable[Run], contents: dict[str, bytes]
    ) -> Iterator[tuple[str, bytes]]:
        files: dict[str, tuple[Path, Run | None]] = {}
        for each in runs:
            files[run_member(each)] = self.store.run(each).record, each
            files[dataset_member(each.cell.data)] = self.store.dataset_record(each.cell.data), None
        for name, (path, run) in files.items():
            if path.exists() and (fault := _fault(contents, name, run)):
                try:
                    whole_record(content := path.read_bytes(), path, run)
                except SqoopError as error:
                    log.warning("%s It is left out of %s.", error, self.path)
                    continue
                yield name, content
                if isinstance(fault, OutdatedError):
                    yield f"{EARLIER}{zlib.crc32(contents[name]):08x}/{name}", contents[name]


def _fault(contents: dict[str, bytes], name: str, run: Run | None) -> SqoopError | None:
    """Why the member may be replaced: it is missing, damaged or outdated. None if it is good."""
    try:
        whole_record(contents.get(name, b""), name, run)
    except (DamagedFileError, OutdatedError) as error:
        return error
    return None


def checksums(contents: dict[str, bytes]) -> dict[str, str]:
    return {member: hashlib.sha256(content).hexdigest() for member, content in contents.items()}


def write_archive(path: Path, contents: dict[str, bytes]) -> None:
    """Write the members, after a comment with their checksum that other programs pass over."""
    packed = io.BytesIO()
    header = {"comment": _SEAL + digest(checksums(contents))} if contents else {}
    with tarfile.open(fileobj=packed, mode="w", pax_headers=header) as tar:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    write_atomically(path, packed.getvalue())


def read_archive(path: Path) -> dict[str, bytes]:
    """Every member but a file manager's litter. An archive that is not whole is refused."""
    contents, size = {}, 0
    try:
        with tarfile.open(path) as tar:
            for member in tar:
                size += member.size
                if size > MAX_ARCHIVE_BYTES:
                    raise SqoopError(
                        f"{path} unpacks to over {MAX_ARCHIVE_BYTES:,} bytes. Split it."
                    )
                if member.isfile() and (file := tar.extractfile(member)):
                    contents[member.name] = file.read()
            _require_whole(tar, contents)
    except (tarfile.TarError, EOFError, BadGzipFile, zlib.error, lzma.LZMAError) as error:
        raise SqoopError(
            f"{path} is cut short or is not an archive made by `sqoop work` or `sqoop pack`, or "
            "it is damaged. It was left as it is. Copy it again, or name another file."
        ) from error
    records = (name for name in contents if not is_litter(PurePosixPath(name)))
    return {name.removeprefix("./"): contents[name] for name in records}


def _require_whole(tar: tarfile.TarFile, contents: dict[str, bytes]) -> None:
    """Raise an error if `tarfile` stopped early, as it does in silence at a damaged header.

    Archives of release 0.4.0 and of other programs have no checksum, and only their end can tell.
    """
    assert tar.fileobj
    tar.fileobj.seek(tar.offset)
    end = tar.fileobj.read(_MAX_END + 1)
    if any(end) or not tarfile.BLOCKSIZE < len(end) <= _MAX_END:
        raise tarfile.ReadError("it does not end after its last readable member")
    records = (name for name in contents if PurePosixPath(name).match("[!.]*.json"))
    if any(contents[name].endswith(b"\0") for name in records):
        raise tarfile.ReadError("a record ends in zeros")
    comment = tar.pax_headers.get("comment", "")
    if comment.startswith(_SEAL) and comment != _SEAL + digest(checksums(contents)):
        raise tarfile.ReadError("it does not match its checksum")
