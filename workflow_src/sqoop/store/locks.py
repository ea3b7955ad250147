"""Locks that the system frees when their process dies, however it dies."""

import fcntl
import itertools
import logging
import socket
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sqoop.errors import SqoopError
from sqoop.store.folders import RunFolder

log = logging.getLogger(__name__)


def require_locks(folder: Path) -> None:
    """Refuse a file system without flock, where a killed job would leave its run locked."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.is_dir())
    # A folder that cannot be written is ignored here. The first real write reports it.
    with suppress(OSError), tempfile.TemporaryFile(dir=existing) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            raise SqoopError(
                f"The file system of {existing.resolve()} has no flock on {socket.gethostname()} "
                f"({error.strerror}), so two jobs could write one run. Move the results to one "
                "that has, and leave a symbolic link; or have it mounted with locks (Lustre: "
                "-o flock)."
            ) from error


@contextmanager
def locked(path: Path, what: Path) -> Iterator[None]:
    """Be the only process at work on `what`. A second one waits for the first."""
    require_locks(path.parent)
    if is_locked(path):
        log.info("Another process is working on %s. Waiting for it.", what)
    with FileLock(path).acquire(poll_interval=0.5):
        yield


def is_locked(path: Path) -> bool:
    """Whether a process holds the lock. Asking needs no write access."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def holding(folder: RunFolder) -> AbstractContextManager[None]:
    return locked(folder.lock, folder.path)


def is_held(folder: RunFolder) -> bool:
    return is_locked(folder.lock)


@contextmanager
def free_slot(root: Path) -> Iterator[int]:
    """The lowest number that no other job on this machine holds. It picks the job's GPU."""
    require_locks(root)
    for slot in itertools.count():
        try:
            held = FileLock(root / ".slots" / f"{socket.gethostname()}-{slot}").acquire(timeout=0)
        except Timeout:
            continue
        with held:
            yield slot
        return
