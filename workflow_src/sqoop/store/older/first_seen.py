"""Hold a run of release 0.4.0 or before to the code and files that we first saw its model have.

Such a run lists no files, and its digest misses some edits. So what it leaves out is noted in a
folder `.sqoop` beside the model's code, where it holds for every copy of the run.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.storage import digest, read_json, write_json
from sqoop.store.code_digest import code_of
from sqoop.store.file_watch import files_read
from sqoop.store.model_files import code_folders
from sqoop.store.module_files import is_library
from sqoop.store.older.code_digests import digest_of_0_3_0, digest_of_0_4_0
from sqoop.study.runs import ModelSettings


def as_first_seen(
    model: ModelSettings, source: str, release: str, accepted: Collection[str]
) -> tuple[str, dict[str, str]]:
    """The digest and the files to which a stretch with the digest `source` is held.

    `accepted` are the digests that count as the model's present code.
    """
    path = _note(model, source)
    note = read_json(path, "first-seen") if path and path.exists() else {}
    held_to = note["source"] if note else _todays_digest(model, source, release, accepted)
    # The files are known only once this process has built the model.
    if path and held_to in accepted and note.get("files") is None:
        files = files_read(model)
        if files or (held_to != source and not note):
            with suppress(SqoopError):  # Reading results must work without write access.
                write_json(path, "first-seen", {"source": held_to, "files": files})
    return held_to, note.get("files") or {}


def _note(model: ModelSettings, source: str) -> Path | None:
    """The file for what was first seen. It never lies among installed packages."""
    folders = code_folders(model) if model.own_class else []
    name = f".sqoop/{digest([model.target, model.options, source])[:16]}.json"
    return next((folder / name for folder in folders if not is_library("", folder)), None)


def _todays_digest(
    model: ModelSettings, source: str, release: str, accepted: Collection[str]
) -> str:
    """The model's digest if `source` is an earlier release's for the same code, else `source`."""
    code = code_of(model)
    if source in (code.digest, digest_of_0_4_0(code)):
        return code.digest
    if code.unedited_digest not in accepted:
        return source
    # The digests before 0.3.0 cannot be checked, but the built-in models had revisions then too.
    is_unchecked = release.startswith(("0.1.", "0.2.")) and not model.is_own
    return code.digest if is_unchecked or source == digest_of_0_3_0(code) else source
