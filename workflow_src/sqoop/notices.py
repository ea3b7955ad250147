"""The channel through which `sqoop run` hears of progress, warnings and errors.

It names a file in an environment variable. Snakemake's logger plugin and the jobs each append a
line of JSON to that file for every notice.
"""

import json
import logging
import os
from contextlib import suppress
from pathlib import Path

VARIABLE = "SQOOP_NOTICES"


def send(kind: str, **details: object) -> None:
    """Tell `sqoop run` something. Nothing happens if it did not start this process."""
    if path := os.environ.get(VARIABLE):
        with suppress(OSError), Path(path).open("a") as file:
            file.write(json.dumps({"kind": kind, **details}) + "\n")


class MessageSender(logging.Handler):
    """Sends each log message as a notice."""

    def emit(self, record: logging.LogRecord) -> None:
        send("message", text=record.getMessage())
