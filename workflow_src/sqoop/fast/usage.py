"""Which kernels have really run, so that a record can say what made it."""

from collections.abc import Iterator
from contextlib import contextmanager

_watchers: list[set[str]] = []


@contextmanager
def watching(names: set[str]) -> Iterator[None]:
    """Add to `names` each kernel that runs in this block, such as `c.conv` or `triton.stem`."""
    _watchers.append(names)
    try:
        yield
    finally:
        _watchers.pop()


def note(name: str) -> None:
    for names in _watchers:
        names.add(name)
