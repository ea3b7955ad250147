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

from sqoop import notices
from sqoop.pipeline.engine import Engine
from sqoop.pipeline.slurm.link import FOLDERS, Link
from sqoop.pipeline.slurm.queries import ask, live_jobs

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
        if not interrupted.is_set() and link.read("ending"):
            interrupted.set()
            with suppress(OSError):
                link.write("stopped", "yes")
            if _cancel(link):
                # The logger is avoided, because the signal may have interrupted it.
                os.write(2, f"{_CANCELLED}\n".encode())
                notices.send("message", text=_CANCELLED)
        raise KeyboardInterrupt

    def leave() -> None:
        # Cancel once more, for a job that was being submitted at the time of the signal.
        if interrupted.is_set() and not _cancel(link):
            advice = f"`scancel` those whose name ends in {link.read('ending')}"
            print(f"Slurm did not answer, so jobs may live on: {advice}", file=sys.stderr)
        for folder in (link.folder, str(sources)):
            shutil.rmtree(folder, ignore_errors=True)

    atexit.register(leave)
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)


def _cancel(link: Link) -> bool:
    jobs = live_jobs(link.read("ending")) if link.read("ending") else None
    return jobs is not None and (not jobs or ask("scancel", *(job.id for job in jobs)) is not None)


def _pass_on_news(link: Link, tell: Callable[[str], None]) -> None:
    told = {""}
    while True:
        time.sleep(1)
        if (news := link.read("news")) not in told:
            told.add(news)
            tell(news)
