"""Locks that the system frees when their process dies, however it dies."""

import itertools
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sqoop.study.layout import RunFolder

log = logging.getLogger(__name__)


def try_lock(path: Path) -> FileLock | None:
    """The lock, now held, or None if another process has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


@contextmanager
def holding(folder: RunFolder) -> Iterator[None]:
    """Be the only process at work on a run. A second one waits for the first."""
    lock = try_lock(folder.lock)
    if lock is None:
        log.info("Another process is working on %s. Waiting for it.", folder.path)
        lock = FileLock(folder.lock)
        lock.acquire(poll_interval=0.5)
    try:
        yield
    finally:
        lock.release()


def is_held(folder: RunFolder) -> bool:
    if not folder.lock.exists():
        return False
    if lock := try_lock(folder.lock):
        lock.release()
    return lock is None


@contextmanager
def free_slot(root: Path) -> Iterator[int]:
    """The lowest number that no other job on this machine holds. It picks the job's GPU."""
    for slot in itertools.count():
        if lock := try_lock(root / ".slots" / f"{socket.gethostname()}-{slot}"):
            try:
                yield slot
            finally:
                lock.release()
            return
