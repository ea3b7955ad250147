"""Versioned files, written whole or not at all."""

import errno
import fnmatch
import glob
import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from sqoop.errors import DamagedFileError, SqoopError

Json = dict[str, Any]
Array = NDArray[Any]
Stamp = tuple[int, int, int]
T = TypeVar("T")

VERSION = 1  # of every stored format
_PARTIAL = f".{'[0-9a-f]' * 8}.partial"
_ATTEMPTS = 10


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path`. A crash or a full disk leaves the earlier file as it was."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    prefix = f".{path.name[:50]}"
    try:
        for left in reversed(range(_ATTEMPTS)):
            try:
                _write_through(path.parent / f"{prefix}.{uuid.uuid4().hex[:8]}.partial", path, data)
                break
            except OSError as error:  # another process may have taken ours for a leftover
                if not left or error.errno not in (errno.ENOENT, errno.ESTALE):
                    raise
    except OSError as error:
        raise SqoopError(
            f"Cannot write {path}: {error.strerror}. Nothing already saved was lost. "
            "Free some space or correct the path, then run the same command again."
        ) from error
    remove(path.parent.glob(glob.escape(prefix) + _PARTIAL))


def _write_through(partial: Path, path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def leftovers(folder: Path) -> list[Path]:
    """The partial files in or below `folder`. Removing one is safe, as its writer tries again."""
    walk = os.walk(folder)  # unlike a glob, it bears with folders that vanish
    return [
        Path(at, name) for at, _, names in walk for name in fnmatch.filter(names, f".*{_PARTIAL}")
    ]


def is_litter(path: PurePath) -> bool:
    """Whether a file manager made it, as macOS makes `.DS_Store` and a `._NAME` beside a file."""
    names = (".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini")
    return any(part.startswith("._") or part in names for part in path.parts)


def listed(folder: Path, pattern: str) -> list[Path]:
    """The paths below `folder` that match, in order and without a file manager's litter."""
    return sorted(path for path in folder.glob(pattern) if not is_litter(path.relative_to(folder)))


def stamp_of(path: Path) -> Stamp | None:
    """A value that changes whenever the file does. None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def cached_until_changed(read: Callable[[Path], T]) -> Callable[[Path], T]:
    """A decorator that keeps what `read` gives for a file, for as long as the file is the same."""
    cached = lru_cache(maxsize=100_000)(lambda path, stamp: read(path))
    return lambda path: cached(path, stamp_of(path))


def remove(paths: Iterable[Path]) -> None:
    """Delete those of the files that can be deleted. Tidying up is never a reason to fail."""
    for path in paths:
        with suppress(OSError):
            path.unlink()


def digest(value: object) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def array_digest(arrays: Mapping[str, Array]) -> str:
    """SHA-256 of the arrays' names, types, shapes and values."""
    sha = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        sha.update(f"{name} {array.dtype} {array.shape}".encode())
        sha.update(array.tobytes())
    return sha.hexdigest()


def to_json(kind: str, content: Json) -> str:
    """The text of a stored file, which names its format, `sqoop-KIND`, and its version."""
    stamped = content | {"format": f"sqoop-{kind}", "version": VERSION}
    return json.dumps(stamped, sort_keys=True, allow_nan=False) + "\n"


def from_json(kind: str, text: str | bytes, where: object) -> Json:
    """The content of a stored file of that `kind`. Errors call the file `where`."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamagedFileError(
            f"{where} is cut short or is not a sqoop {kind} ({error}). Restore or remove it."
        ) from error
    if not isinstance(content, dict) or content.get("format") != f"sqoop-{kind}":
        raise DamagedFileError(f"{where} is not a sqoop {kind}. Check the path.")
    if content.get("version") != VERSION:
        raise SqoopError(
            f"{where} has format version {content.get('version')}, and this release reads "
            f"version {VERSION}. Upgrade sqoop."
        )
    return content


def write_json(path: Path, kind: str, content: Json) -> None:
    write_atomically(path, to_json(kind, content))


def read_json(path: Path, kind: str) -> Json:
    _require_file(path, kind)
    return from_json(kind, path.read_bytes(), path)


def write_arrays(path: Path, kind: str, header: Json, arrays: Mapping[str, Array]) -> None:
    packed = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    # One metadata key: safetensors writes several in an order that varies between processes.
    metadata = {"sqoop": to_json(kind, header | {"checksum": array_digest(packed)})}
    write_atomically(path, safetensors.numpy.save(packed, metadata))


def read_arrays(path: Path, kind: str) -> tuple[Json, dict[str, Array]]:
    with _opened(path, kind) as (header, file):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if "checksum" not in header:
        raise DamagedFileError(
            f"{path} has no checksum, so sqoop did not write it as it is. Restore it, or write "
            "it again with sqoop."
        )
    if array_digest(arrays) != header["checksum"]:
        raise DamagedFileError(f"{path} does not match its checksum. Restore or remove it.")
    return header, arrays


def read_header(path: Path, kind: str) -> Json:
    """The header of a file of arrays, without reading or checking the arrays."""
    with _opened(path, kind) as (header, _):
        return header


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[Json, Any]]:
    _require_file(path, kind)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield from_json(kind, (file.metadata() or {}).get("sqoop", "{}"), path), file
    except safetensors.SafetensorError as error:
        raise DamagedFileError(
            f"{path} is cut short or is not a sqoop {kind} ({error}). Restore or remove it."
        ) from error


@contextmanager
def expecting_whole(path: Path, kind: str) -> Iterator[None]:
    """Turn a missing or unknown entry of a stored file into an error that names the file."""
    try:
        yield
    except (KeyError, TypeError) as error:
        raise DamagedFileError(
            f"{path} is not a whole sqoop {kind}: it lacks or misnames an entry ({error}). "
            "Restore it, or write it again with sqoop."
        ) from error


def _require_file(path: Path, kind: str) -> None:
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise SqoopError(f"{path} {cause}. Name a sqoop {kind} file.")
