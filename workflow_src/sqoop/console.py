"""What a process says, and how it ends. Commands and the workflow's jobs share this."""

import errno
import gc
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.notices import MessageSender

log = logging.getLogger("sqoop")


def _unless_unread(method: Callable[..., int | None], file: int) -> Callable[..., int | None]:
    """The `write` or `flush` of a stream, which drops the text once nobody is left to read it."""
    unread = (errno.EPIPE, errno.EIO) if os.isatty(file) else (errno.EPIPE,)

    def call(*text: str) -> int | None:
        try:
            return method(*text)
        except OSError as error:
            if error.errno not in unread:
                raise
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), file)
            return method(*text)

    return call


def outlast_the_terminal() -> None:
    """Take a closed terminal as SIGTERM, and let no failed write to it or to a pipe end the work.

    So `sqoop check | head -1` keeps its exit status. Under `nohup`, SIGHUP stays ignored.
    """
    # The streams are changed in place, because Snakemake's logger already holds them.
    for file, stream in enumerate((sys.__stdout__, sys.__stderr__), start=1):
        for name in ("write", "flush"):
            if stream and name not in vars(stream):
                setattr(stream, name, _unless_unread(getattr(stream, name), file))
    is_main_thread = threading.current_thread() is threading.main_thread()
    if is_main_thread and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def exit_status(action: Callable[[], int | None], file: Path | None, on_error: int = 1) -> int:
    """Carry out `action`, logging to `file` too. An error ends it with one plain message."""
    gc.set_threshold(100_000)  # importing torch makes many objects and little garbage
    outlast_the_terminal()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a title or a ± in an ASCII locale
        sys.stdout.reconfigure(errors="replace")
    try:
        _start_logging(file)
        return action() or 0
    except SqoopError as error:
        log.error("Error: %s", error)
    except OSError as error:
        log.error("Error: %s. Check the path, its permissions and the free space.", error)
    except KeyboardInterrupt:
        return 130
    except Exception:
        log.exception("Unexpected error:")
    return on_error


def _start_logging(file: Path | None) -> None:
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.INFO)
    if sys.stderr.isatty():  # first clear the line, which may hold a progress bar
        terminal.setFormatter(logging.Formatter("\r\x1b[K%(message)s"))
    log.handlers = [terminal, MessageSender(logging.WARNING)]
    log.setLevel(logging.DEBUG)
    logging.raiseExceptions = False  # a full disk or a closed terminal must not bury the message
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        log.addHandler(logging.FileHandler(file, encoding="utf-8"))
        log.handlers[-1].setFormatter(logging.Formatter("%(asctime)s %(message)s", "%F %T"))
