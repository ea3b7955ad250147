"""Code that came in an archive is not imported until the receiver says so.

`sqoop unpack` leaves a marker file above the code, and `--trust` removes it. The marker holds for
every file below it, by whatever name or path a model comes to that file.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from sqoop.store.code_digest import code_of
from sqoop.study.fields import refuse
from sqoop.study.runs import ModelSettings

MARKER = "UNTRUSTED"
MARKER_TEXT = (
    "The code in this folder came in an archive. sqoop does not run it while this file is here.\n"
    "To let it run, add --trust to `sqoop run` or `sqoop rerun`, or delete this file.\n"
)


def untrusted_marker(path: str | Path) -> Path | None:
    """The marker in a folder or above it, or above a file, if there is one."""
    real = Path(path).resolve()
    places = [real, *real.parents] if path else []
    return next(filter(os.path.isfile, (place / MARKER for place in places)), None)


def require_trusted(model: ModelSettings) -> None:
    for path in _places(model):
        require_trusted_path(path, model)


def require_trusted_path(path: str | Path, model: ModelSettings) -> None:
    if marker := untrusted_marker(path):
        refuse(
            f"models.{model.name}",
            f"its code came in an archive, and has not been run. Read it in {marker.parent}. To "
            f"let it run, add --trust to `sqoop run` or `sqoop rerun`, or delete {marker}.",
        )


def trust(models: Iterable[ModelSettings]) -> None:
    for path in {path for model in models for path in _places(model)}:
        while marker := untrusted_marker(path):
            marker.unlink()


def _places(model: ModelSettings) -> list[str | Path]:
    return [model.folder, *code_of(model).own_files.values()] if model.own_class else []
