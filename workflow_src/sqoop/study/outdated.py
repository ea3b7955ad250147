"""Whether a stored run was made by the code that its model has now. If not, it is outdated."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from sqoop.errors import OutdatedError, SqoopError
from sqoop.storage import Json, Stamp, read_header, read_json, stamp_of
from sqoop.study.code_digest import code_of
from sqoop.study.digest_of_0_3_0 import digest_of_0_3_0
from sqoop.study.runs import ModelSettings

_BEFORE_0_3_0 = ("0.1.", "0.2.")


class Maker(NamedTuple):
    """The code behind one stretch of a run's training or scoring."""

    digest: str
    release: str


def makers_of(stretches: Iterable[Json]) -> frozenset[Maker]:
    return frozenset(
        Maker(str(each["source"]), str(each.get("versions", {}).get("sqoop"))) for each in stretches
    )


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
    """The digests among `makers` of code that the model does not have now."""
    return sorted({maker.digest for maker in makers if not _is_current(model, maker)})


def _is_current(model: ModelSettings, maker: Maker) -> bool:
    code = code_of(model)
    accepted = set(model.same_code) if code.digest in model.same_code else {code.digest}
    if maker.digest in accepted:
        return True
    if code.unedited_digest not in accepted:
        return False
    # Earlier releases' digests cannot be checked, but their built-in models had revisions too.
    if maker.release.startswith(_BEFORE_0_3_0) and not model.is_own:
        return True
    return maker.digest == _old_digest(model)


_old_digests: dict[object, str] = {}


def _old_digest(model: ModelSettings) -> str:
    key = model.name, model.target, model.folder, tuple(code_of(model).stamps.items())
    if key not in _old_digests:
        _old_digests[key] = digest_of_0_3_0(model)
    return _old_digests[key]


def require_current(model: ModelSettings, makers: Iterable[Maker], what: object, fix: str) -> None:
    if others := other_code(model, makers):
        raise OutdatedError(
            f"{what} was made by other code than {model.target} has here. {fix} "
            f"{how_to_keep(model, others)}"
        )


def how_to_keep(model: ModelSettings, others: Iterable[str]) -> str:
    digests = ", ".join(dict.fromkeys([*others, code_of(model).digest]))
    return f"If they compute the same, set models.{model.name}.same_code to [{digests}]."
