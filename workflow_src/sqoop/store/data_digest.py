"""The identity of a dataset that a study reads from disk."""

from pathlib import Path

from sqoop.storage import digest, file_digest, listed, read_arrays
from sqoop.store.folders import Store
from sqoop.store.older.data_digests import digest_in_use
from sqoop.study.fields import refuse

_RELEASED_FILES = ("vocab.json", "*_questions.h5", "*_features.h5", "*_scenes.json")


def released_files_in(folder: Path) -> list[Path]:
    return [file for pattern in _RELEASED_FILES for file in listed(folder, pattern)]


def folder_digest(folder: Path) -> str:
    """Digest of the files of a folder in the released format, wherever it lies."""
    return digest({file.name: file_digest(file) for file in released_files_in(folder)})


def source_digest(source: Path, store: Store) -> str:
    """What runs on `source` are named after. For a dataset file, it is its arrays' checksum."""
    if not source.is_file():
        return folder_digest(source)
    return digest_in_use(source, read_arrays(source, "dataset")[0]["checksum"], store)


def digest_of_named_source(source: Path, store: Store, key: str) -> str:
    """The digest of the dataset that a study names under `key`. A missing one is refused."""
    if not source.exists():
        refuse(key, f"{source} does not exist. Name a dataset file or a released folder.")
    return source_digest(source, store)
