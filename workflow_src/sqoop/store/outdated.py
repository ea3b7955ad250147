"""Whether a stored run was made by the code and files that its model has now.

If it was not, it is outdated.
"""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sqoop.errors import OutdatedError, SqoopError
from sqoop.storage import Json, cached_until_changed, read_header, read_json
from sqoop.store.code_digest import code_of
from sqoop.store.model_files import code_folders, content_digest, locate
from sqoop.store.older.code_digests import digest_of_0_4_0
from sqoop.store.older.first_seen import as_first_seen
from sqoop.study.runs import ModelSettings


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

    def held_to(self, model: ModelSettings) -> tuple[str, dict[str, str]]:
        """The digest of the code, and of each file by its name, that `model` must still have."""
        if self.files is None:
            return as_first_seen(model, self.digest, self.release, _accepted(model))
        return self.digest, dict(self.files)


def makers_of(stretches: Iterable[Json]) -> frozenset[Maker]:
    return frozenset(map(Maker.of, stretches))


def makers_of_record(record: Json) -> frozenset[Maker]:
    return makers_of([*record["training"], record["evaluation"]])


@cached_until_changed
def stored_makers(path: Path) -> frozenset[Maker]:
    """The makers of a record, weights or a checkpoint. A damaged file is left to its reader."""
    try:
        if path.suffix == ".json":
            return makers_of_record(read_json(path, "run-record"))
        return makers_of(read_header(path, "checkpoint")["history"]["segments"])
    except (SqoopError, OSError, LookupError, TypeError, AttributeError):
        return frozenset()


def other_code(model: ModelSettings, makers: Iterable[Maker]) -> list[str]:
    """The digests that `same_code` would have to list for all of `makers` to count."""
    others = set[str]()
    for source, files in (maker.held_to(model) for maker in makers):
        others |= {source} - _accepted(model)
        folders = code_folders(model) if files else []
        for name, then in files.items():
            word = re.sub(r"[^\w.-]", "_", PurePosixPath(name).name)
            both = {f"{word}@{each[:8]}" for each in (then, content_digest(locate(name, folders)))}
            if len(both) > 1 and not both <= set(model.same_code):
                others |= both
    return sorted(others)


def _accepted(model: ModelSettings) -> set[str]:
    """The digests that count: the present one, and all of `same_code` while that lists it."""
    code = code_of(model)
    is_vouched_for = {code.digest, digest_of_0_4_0(code)} & set(model.same_code)
    return {code.digest, *(model.same_code if is_vouched_for else ())}


def require_current(model: ModelSettings, makers: Iterable[Maker], what: object, fix: str) -> None:
    """Refuse `what` if it is outdated. `fix` is a sentence that tells the user what to do."""
    if others := other_code(model, makers):
        raise OutdatedError(
            f"{what} was made by other code or files than {model.target} has here. {fix} "
            f"{how_to_keep(model, others)}"
        )


def how_to_keep(model: ModelSettings, others: Iterable[str]) -> str:
    """The sentence that tells the user how to make runs with the digests `others` count."""
    digests = ", ".join(dict.fromkeys([*others, code_of(model).digest]))
    return f"If they compute the same, set models.{model.name}.same_code to [{digests}]."
