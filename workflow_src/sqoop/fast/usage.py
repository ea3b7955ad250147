"""Which kernels have really run, so that a record can say what made it."""

from collections.abc import Iterator
from contextlib import contextmanager

_watchers: list[set[str]] = []


@contextmanager
def watching(names: set[str]) -> Iterator[None]:
    """Add to `names` each kernel that runs in this block, such as `c.conv` or `triton.stem`.

    What runs in an inner such block is added only to the set of that one.
    """
    _watchers.append(names)
    try:
        yield
    finally:
        _watchers.pop()


def note(name: str) -> None:
    if _watchers:
        _watchers[-1].add(name)
