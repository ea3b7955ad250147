"""Snakemake's logger plugin `sqoop`, which passes events on to the display of `sqoop run`.

Snakemake finds a plugin by the name of its package, so this one lies outside `sqoop`.
"""

from logging import WARNING
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent


class LogHandler(LogHandlerBase):
    writes_to_stream = writes_to_file = needs_rulegraph = False
    has_filter = has_formatter = True  # so that `--quiet` hides no event from the display

    def emit(self, record: Any) -> None:
        # Every Snakemake imports this module, and must not pick a copy of sqoop by doing so.
        from sqoop.notices import send

        event = getattr(record, "event", None)
        if event == LogEvent.RUN_INFO:
            send("planned", jobs=record.stats)
        elif event == LogEvent.PROGRESS:
            send("progress", done=record.done, total=record.total)
        elif event == LogEvent.JOB_INFO:
            send("started", rule=record.rule_name, wildcards=record.wildcards)
        elif event == LogEvent.JOB_ERROR:
            send("failed", rule=record.rule_name)
        elif event == LogEvent.ERROR:
            send("exception", text=record.getMessage())
        elif record.levelno >= WARNING:
            send("message", text=record.getMessage())
