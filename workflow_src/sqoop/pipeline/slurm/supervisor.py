"""Snakemake's end of the relay: pass on its news, and leave no job behind after Ctrl-C."""

import atexit
import os
import shutil
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from sqoop import notices
from sqoop.pipeline.engine import Engine
from sqoop.pipeline.slurm.link import FOLDERS, Link
from sqoop.pipeline.slurm.queries import SECONDS, cancel

_SOURCES = Path(".snakemake/sqoop-sources")  # the nodes may be unable to write the home folder
_CANCELLED = "Cancelled the Slurm jobs. Ctrl-C again ends Snakemake at once."


def supervise(engine: Engine, gpu_model: str, tell: Callable[[str], None]) -> None:
    """Route the plugin's calls of Slurm through the relay. A local run makes no such calls."""
    if not shutil.which("sbatch") or Link.is_exported():
        return
    name, conf = uuid.uuid4().hex, os.environ.get("SLURM_CONF", "")
    link = Link(str(FOLDERS.absolute() / name), os.getpid(), gpu_model, conf)
    sources = _SOURCES.absolute() / name
    engine.keep_sources_in(sources)
    link.export(sys.executable)
    threading.Thread(target=_pass_on_news, args=(link, tell), daemon=True).start()
    interrupted = threading.Event()

    # The plugin cancels neither the jobs that it is asking about nor those that it is submitting.
    def interrupt(*_: object) -> None:
        if not interrupted.is_set() and not engine.is_local():
            interrupted.set()
            with suppress(OSError):
                link.write("stopped", "yes")
            if (ending := link.read("ending")) and cancel(ending):
                # The logger is avoided, because the signal may have interrupted it.
                os.write(2, f"{_CANCELLED}\n".encode())
                notices.send("message", text=_CANCELLED)
        raise KeyboardInterrupt

    def leave() -> None:
        shutil.rmtree(sources, ignore_errors=True)
        if interrupted.is_set():
            # The folder is kept, because its "stopped" file tells live relays to submit no more.
            _cancel_late_jobs(link)
        else:
            shutil.rmtree(link.folder, ignore_errors=True)

    atexit.register(leave)
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)


def _cancel_late_jobs(link: Link) -> None:
    """Cancel the jobs that were being submitted at the time of Ctrl-C."""
    # After a second Ctrl-C, Python no longer waits for the thread that is submitting.
    deadline = time.monotonic() + SECONDS
    while _is_submitting() and time.monotonic() < deadline:
        time.sleep(0.1)
    if (ending := link.read("ending")) and not cancel(ending):
        advice = f"`scancel` those whose name ends in {ending}"
        print(f"Slurm did not answer, so jobs may live on: {advice}", file=sys.stderr)


def _is_submitting() -> bool:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "sbatch" in process.cmdline():
                return True
    return False


def _pass_on_news(link: Link, tell: Callable[[str], None]) -> None:
    told = {""}
    while True:
        time.sleep(1)
        if (news := link.read("news")) not in told:
            told.add(news)
            tell(news)
