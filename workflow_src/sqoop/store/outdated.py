"""Whether a stored run was made by the code and files that its model has now.

If it was not, it is outdated.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sqoop.errors import OutdatedError, SqoopError
from sqoop.storage import Json, Stamp, digest, read_header, read_json, stamp_of, write_json
from sqoop.store.code_digest import code_of
from sqoop.store.file_watch import files_read
from sqoop.store.model_files import code_folders, content_digest, locate
from sqoop.store.older.digest_of_0_3_0 import digest_of_0_3_0
from sqoop.study.runs import ModelSettings

_BEFORE_0_3_0 = ("0.1.", "0.2.")
_FIRST_SEEN = ".sqoop"  # a folder beside a model's code; see `_as_first_seen`


class Maker(NamedTuple):
    """The code behind one stretch of a run's training or scoring, and the files that it read."""

    digest: str
    release: str
    files: tuple[tuple[str, str], ...] | None  # None for a built-in model, and up to release 0.4.0

    @classmethod
    def of(cls, stretch: Json) -> "Maker":
        files = stretch.get("files")
        named = None if files is None else tuple((name, str(then)) for name, then in files.items())
        return cls(str(stretch["source"]), str(stretch.get("versions", {}).get("sqoop")), named)


def makers_of(stretches: Iterable[Json]) -> frozenset[Maker]:
    return frozenset(map(Maker.of, stretches))


def makers_of_record(record: Json) -> frozenset[Maker]:
    return makers_of([*record["training"], record["evaluation"]])


def stored_makers(path: Path) -> frozenset[Maker]:
    """Of a record, weights or a checkpoint. Empty if it is damaged, which its reader reports."""
    return _stored_makers(path, stamp_of(path))


@lru_cache(maxsize=100_000)
def _stored_makers(path: Path, stamp: Stamp | None) -> frozenset[Maker]:
    try:
        if path.suffix == ".json":
            return makers_of_record(read_json(path, "run-record"))
        return makers_of(read_header(path, "checkpoint")["history"]["segments"])
    except (SqoopError, OSError, LookupError, TypeError, AttributeError):
        return frozenset()


def other_code(model: ModelSettings, makers: Iterable[Maker]) -> list[str]:
    """The digests that `same_code` would have to list for all of `makers` to count."""
    others = set[str]()
    for maker in (_as_first_seen(model, each) for each in makers):
        if not _has_present_code(model, maker):
            others.add(maker.digest)
        folders = code_folders(model) if maker.files else []
        for name, then in maker.files or ():
            word = re.sub(r"[^\w.-]", "_", PurePosixPath(name).name)
            both = {f"{word}@{each[:8]}" for each in (then, content_digest(locate(name, folders)))}
            if len(both) > 1 and not both <= set(model.same_code):
                others |= both
    return sorted(others)


def files_of(model: ModelSettings, makers: Iterable[Maker]) -> set[str]:
    """The names of the files that the makers read."""
    return {name for maker in makers for name, _ in _as_first_seen(model, maker).files or ()}


def _has_present_code(model: ModelSettings, maker: Maker) -> bool:
    code = code_of(model)
    is_vouched_for = {code.digest, code.digest_of_0_4_0} & set(model.same_code)
    accepted = {code.digest, *(model.same_code if is_vouched_for else ())}
    if maker.digest in accepted:
        return True
    if maker.files is not None:
        return False
    if maker.digest == code.digest_of_0_4_0:
        return True
    if code.unedited_digest not in accepted:
        return False
    # Earlier releases' digests cannot be checked, but their built-in models had revisions too.
    if maker.release.startswith(_BEFORE_0_3_0) and not model.is_own:
        return True
    return maker.digest == _digest_of_0_3_0(model)


def _as_first_seen(model: ModelSettings, maker: Maker) -> Maker:
    """A maker of release 0.4.0 or before, with what its digest leaves out as we first saw it.

    That is the digest that its code has today and, once this process has built the model, the files
    that it reads. They are stored beside the code, so that they hold wherever the run is kept.
    """
    if maker.files is not None or not (model.own_class and (folders := code_folders(model))):
        return maker
    key = digest([model.target, model.options, maker.digest])[:16]
    path, code, known = folders[0] / _FIRST_SEEN / f"{key}.json", code_of(model), maker
    if path.exists():
        stored = Maker.of(read_json(path, "first-seen"))
        if stored.files is not None or not _has_present_code(model, stored._replace(files=())):
            return stored._replace(files=stored.files or ())
        known = stored
    elif not _has_present_code(model, maker):
        return maker
    is_of_other_code = known.digest in model.same_code and known.digest != code.digest_of_0_4_0
    source = known.digest if is_of_other_code else code.digest
    files = files_read(model)
    if files or source != known.digest:
        with suppress(SqoopError):  # Reading results must work without write access.
            write_json(path, "first-seen", {"source": source, "files": files})
    return known


_digests_of_0_3_0: dict[object, str] = {}


def _digest_of_0_3_0(model: ModelSettings) -> str:
    key = model.name, model.target, model.folder, tuple(code_of(model).stamps.items())
    if key not in _digests_of_0_3_0:
        _digests_of_0_3_0[key] = digest_of_0_3_0(model)
    return _digests_of_0_3_0[key]


def require_current(model: ModelSettings, makers: Iterable[Maker], what: object, fix: str) -> None:
    if others := other_code(model, makers):
        raise OutdatedError(
            f"{what} was made by other code or files than {model.target} has here. {fix} "
            f"{how_to_keep(model, others)}"
        )


def how_to_keep(model: ModelSettings, others: Iterable[str]) -> str:
    digests = ", ".join(dict.fromkeys([*others, code_of(model).digest]))
    return f"If they compute the same, set models.{model.name}.same_code to [{digests}]."
