"""The identity of a dataset that a study reads from disk."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.storage import digest, file_digest, listed, read_arrays, read_json
from sqoop.store.folders import Store
from sqoop.study.fields import refuse

_RELEASED_FILES = ("vocab.json", "*_questions.h5", "*_features.h5", "*_scenes.json")


def released_files_in(folder: Path) -> list[Path]:
    return [file for pattern in _RELEASED_FILES for file in listed(folder, pattern)]


def folder_digest(folder: Path) -> str:
    """Digest of the files of a folder in the released format, wherever it lies."""
    return digest({file.name: file_digest(file) for file in released_files_in(folder)})


def source_digest(source: Path, store: Store) -> str:
    """What runs on `source` are named after. For a dataset file, it is the checksum of its arrays.

    Results on the same arrays may already have another digest: that of the released folder from
    which the file was imported or, from release 0.3.0, that of a file's bytes. They keep it.
    """
    if not source.is_file():
        return folder_digest(source)
    checksum = read_arrays(source, "dataset")[0]["checksum"]
    in_use = {name for name, arrays in _stored_digests(store) if name and arrays == checksum}
    preferred = [file_digest(source), checksum, *sorted(in_use)]
    return next((name for name in preferred if name in in_use), checksum)


def digest_of_named_source(source: Path, store: Store, key: str) -> str:
    """The digest of the dataset that a study names under `key`. A missing one is refused."""
    if not source.exists():
        refuse(key, f"{source} does not exist. Name a dataset file or a released folder.")
    return source_digest(source, store)


def _stored_digests(store: Store) -> Iterator[tuple[str, str]]:
    """The source digest and the checksum of each dataset, and of one run of each cell."""
    unreadable = suppress(SqoopError, LookupError, TypeError)  # its own reader will report it
    for folder in (store.root / "data", store.root / "published" / "data"):
        for path in listed(folder, "*.json"):
            with unreadable:
                record = read_json(path, "dataset-record")
                yield record["settings"]["source_digest"], record["checksum"]
    for cell in listed(store.root / "runs", "*"):
        for path in listed(cell, "seed*/record.json")[:1]:
            with unreadable:
                record = read_json(path, "run-record")
                yield record["settings"]["data"]["source_digest"], record["dataset"]["checksum"]
