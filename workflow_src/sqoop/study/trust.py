"""Code that came in an archive is not imported until the receiver says so.

`sqoop unpack` leaves a marker file above the code, and `--trust` removes it.
"""

from collections.abc import Iterable
from pathlib import Path

from sqoop.study.fields import refuse
from sqoop.study.runs import ModelSettings

MARKER = "UNTRUSTED"
MARKER_TEXT = (
    "The code in this folder came in an archive. sqoop does not run it while this file is here.\n"
    "To let it run, add --trust to `sqoop run` or `sqoop rerun`, or delete this file.\n"
)


def untrusted_marker(folder: str) -> Path | None:
    """The marker in a model's folder or above it, if there is one."""
    places = [Path(folder), *Path(folder).parents] if folder else []
    return next((place / MARKER for place in places if (place / MARKER).is_file()), None)


def require_trusted(model: ModelSettings) -> None:
    if model.own_class and (marker := untrusted_marker(model.folder)):
        refuse(
            f"models.{model.name}",
            f"its code came in an archive, and has not been run. Read it in {model.folder}. To "
            f"let it run, add --trust to `sqoop run` or `sqoop rerun`, or delete {marker}.",
        )


def trust(models: Iterable[ModelSettings]) -> None:
    for model in models:
        while marker := untrusted_marker(model.folder):
            marker.unlink()
