"""One attempt at a job: what its log says of how it began and ended."""

import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from sqoop.errors import SqoopError
from sqoop.pipeline.slurm import node
from sqoop.store.folders import every_attempt

log = logging.getLogger("sqoop")


class _Terminated(BaseException):
    """Raised on SIGTERM. It is no `Exception`, so code that falls back on errors lets it pass."""


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


@contextmanager
def attempt() -> Iterator[None]:
    """Log where the job started, and turn SIGTERM into an error that the log explains."""
    _keep_log()
    job = f", as Slurm job {node.job_id()}" if node.job_id() else ""
    log.info("Started on %s%s.", socket.gethostname(), job)
    earlier = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except _Terminated:
        raise SqoopError("The job was stopped by SIGTERM. Nothing saved was lost.") from None
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _keep_log() -> None:
    """Copy the log to a second file, because Snakemake deletes the first before each attempt."""
    for handler in list(log.handlers):
        if isinstance(handler, logging.FileHandler):
            kept = logging.FileHandler(every_attempt(Path(handler.baseFilename)), encoding="utf-8")
            kept.setFormatter(handler.formatter)
            log.addHandler(kept)
