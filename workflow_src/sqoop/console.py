"""What a process says, and how it ends. Commands and the workflow's jobs share this."""

import gc
import io
import logging
import sys
from collections.abc import Callable
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.notices import MessageSender

log = logging.getLogger("sqoop")


def exit_status(action: Callable[[], int | None], file: Path | None, on_error: int = 1) -> int:
    """Carry out `action`, logging to `file` too. An error ends it with one plain message."""
    gc.set_threshold(100_000)  # importing torch makes many objects and little garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # a title or a ± in an ASCII locale
        sys.stdout.reconfigure(errors="replace")
    try:
        _start_logging(file)
        return action() or 0
    except SqoopError as error:
        log.error("Error: %s", error)
    except BrokenPipeError:
        pass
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
