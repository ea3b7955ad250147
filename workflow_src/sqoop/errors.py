"""The errors that reach users as one plain message."""

from collections.abc import Iterable
from difflib import get_close_matches


class SqoopError(Exception):
    """A problem the user can fix. The message names the cause and the fix."""


class DamagedFileError(SqoopError):
    """A stored file is cut short, altered or not of the expected kind."""


class OutdatedError(SqoopError):
    """A stored run was made by other code than its model has now."""


class EntryError(SqoopError):
    """A wrong entry of a study. Its `keys` let the loader add the file and line that it is on."""

    def __init__(self, keys: tuple[str | int, ...], problem: str) -> None:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        super().__init__(f"{path[1:]}: {problem}")
        self.keys = keys


def suggest(word: object, valid: Iterable[object]) -> str:
    """Name the valid word nearest to `word`, if one is near, and list them all."""
    names = [str(name) for name in valid]
    near = get_close_matches(str(word).lower(), names, n=1)
    hint = f"Did you mean {near[0]!r}? " if near else ""
    return f"{hint}Valid: {', '.join(names) or 'none'}."


def in_one_line(error: Exception) -> str:
    """The start of an error's message, for a line of the log."""
    return " ".join(str(error).split())[:400]
