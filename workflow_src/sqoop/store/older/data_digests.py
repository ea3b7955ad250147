"""Find the digest by which stored results already know a dataset file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.storage import file_digest, listed, read_json
from sqoop.store.folders import Store


def digest_in_use(file: Path, checksum: str, store: Store) -> str:
    """The digest that results on the arrays with this `checksum` have, or else the checksum.

    Release 0.3.0 used that of the file's bytes. Results on the released folder from which the file
    was imported have that folder's.
    """
    in_use = {name for name, arrays in _stored_digests(store) if name and arrays == checksum}
    preferred = [file_digest(file), checksum, *sorted(in_use)]
    return next((name for name in preferred if name in in_use), checksum)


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
