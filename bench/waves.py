"""Set many measurements up at once, then time them one by one with the device to themselves.

Compiling a model takes a minute of one core, and timing it a second of the GPU.
"""

import logging
import multiprocessing
import os
import time
import traceback
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

from sqoop.storage import Json

log = logging.getLogger("sqoop.bench")


def _serve(pipe: Connection, arguments: Sequence[Any], threads: int) -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = str(threads)
    from measure import measure

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            pipe.send(("warning", record.getMessage()))

    def wait() -> None:
        pipe.send(("ready", None))
        pipe.recv()

    logging.getLogger("sqoop").addHandler(Forward(logging.WARNING))
    logging.getLogger("sqoop").propagate = False
    try:
        pipe.send(("done", measure(*arguments, wait)))
    except Exception:
        pipe.send(("failed", traceback.format_exc()))


def _hear(name: str, pipe: Connection, deadline: float) -> tuple[str, Any]:
    """The next word of a measurement that is not a warning."""
    try:
        while pipe.poll(max(0, deadline - time.monotonic())):
            word, content = pipe.recv()
            if word in ("warning", "failed"):
                log.warning("%s: %s", name, content)
            if word != "warning":
                return word, content
    except EOFError:
        log.warning("%s: its process died.", name)
        return "failed", None
    return "late", None


def wave(jobs: dict[str, Sequence[Any]], deadline: float) -> Iterator[tuple[str, str, Json]]:
    """`jobs` are arguments of `measure`. Gives each name, done, failed or late, and figures."""
    context, started = multiprocessing.get_context("spawn"), {}
    threads = max(1, len(os.sched_getaffinity(0)) // len(jobs))
    try:
        for name, arguments in jobs.items():
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, arguments, threads))
            process.start()
            theirs.close()
            started[name] = process, ours
        # Whatever is not set up in time leaves the others a few seconds each to be timed.
        ready_by = max(deadline - 4 * len(jobs), (time.monotonic() + deadline) / 2)
        words = {name: _hear(name, pipe, ready_by)[0] for name, (_, pipe) in started.items()}
        for name in [name for name, word in words.items() if word != "ready"]:
            started[name][0].kill()
            yield name, "late" if words[name] == "late" else "failed", {}
        for name in [name for name, word in words.items() if word == "ready"]:
            process, pipe = started[name]
            pipe.send("go")
            word, found = _hear(name, pipe, deadline)
            process.terminate()
            yield name, word, found if word == "done" else {}
    finally:
        for process, _ in started.values():
            process.kill()
            process.join()
