"""Records in a tar file. Members are only ever read into memory, never extracted by name."""

import hashlib
import io
import logging
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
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
Check = Callable[[bytes, object], Json]


def run_member(run: Run) -> str:
    return f"runs/{run.name}.json"


def dataset_member(settings: DataSettings) -> str:
    return f"data/{settings.name}.json"


def whole_run(run: Run, content: bytes, where: object) -> Json:
    """The record, if it is sound, of `run`, of all its steps and of the model's present code."""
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


def whole_dataset(content: bytes, where: object) -> Json:
    record = from_json("dataset-record", content, where)
    DatasetRecord.parse(record, where)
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
        return {r.name for r in among if _is_good(contents, run_member(r), partial(whole_run, r))}

    def add_runs(self, runs: Iterable[Run]) -> None:
        files: dict[str, tuple[Path, Check]] = {}
        for run in runs:
            data = run.cell.data
            files[run_member(run)] = self.store.run(run).record, partial(whole_run, run)
            files[dataset_member(data)] = self.store.dataset_record(data), whole_dataset

        def new(contents: dict[str, bytes]) -> dict[str, bytes]:
            found: dict[str, bytes] = {}
            for name, (path, check) in files.items():
                if path.exists() and not _is_good(contents, name, check):
                    try:
                        check(content := path.read_bytes(), path)
                        found |= {name: content} | _if_outdated(contents, name, check)
                    except SqoopError as error:
                        log.warning("%s It is left out of %s.", error, self.path)
            return found

        self.update(new)


def _is_good(contents: dict[str, bytes], name: str, check: Check) -> bool:
    try:
        return name in contents and bool(check(contents[name], name))
    except (DamagedFileError, OutdatedError):
        return False


def _if_outdated(contents: dict[str, bytes], name: str, check: Check) -> dict[str, bytes]:
    """The member under a name of its own in `earlier/`, if other code made it. Else nothing."""
    try:
        check(contents[name], name)
    except OutdatedError:
        return {f"{EARLIER}{zlib.crc32(contents[name]):08x}/{name}": contents[name]}
    except (KeyError, DamagedFileError):
        pass
    return {}


def checksums(contents: dict[str, bytes]) -> dict[str, str]:
    return {member: hashlib.sha256(content).hexdigest() for member, content in contents.items()}


def write_archive(path: Path, contents: dict[str, bytes]) -> None:
    """The checksum goes into a comment before the first member, which other programs pass over."""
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
    """`tarfile` stops in silence at a damaged header or a block of zeros, so look at the rest.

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
