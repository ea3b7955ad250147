"""Questions to Slurm. None stands for no answer, which is not the same as an empty one."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

SECONDS = 25  # how long Slurm may take to answer
USED_HERE = Path(".snakemake/sqoop-slurm")  # exists once a workflow in this folder has used Slurm


def unfiltered() -> dict[str, str]:
    """The environment without defaults such as SQUEUE_PARTITION, which would hide jobs from us."""
    hiding = re.compile(r"S(QUEUE|CANCEL|INFO|ACCT)_(?!FEDERATION)")
    return {name: value for name, value in os.environ.items() if not hiding.match(name)}


def ask(*command: str) -> str | None:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SECONDS,
            env=unfiltered(),
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else os.fsdecode(done.stdout)


def table(columns: int, *command: str) -> list[list[str]] | None:
    """The rows of an answer whose columns are parted by `|`. Only the last may hold one."""
    answer = ask(*command)
    if answer is None:
        return None
    rows = (line.split("|", columns - 1) for line in answer.splitlines())
    return [row for row in rows if len(row) == columns]


class Job(NamedTuple):
    id: str
    state: str
    reason: str
    comment: str  # the plugin puts the rule and its wildcards here
    name: str
    folder: str


def live_jobs(ending: str = "") -> list[Job] | None:
    """This user's jobs that are queued or running, and whose name has this ending."""
    states = "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED"
    words = ["--noheader", f"--user={os.getuid()}", states, "--format=%i|%T|%r|%k|%j|%Z"]
    rows = table(6, "squeue", "--all", *words)
    jobs = [Job(*row) for row in rows or [] if row[1] != "COMPLETING" and row[4].endswith(ending)]
    return None if rows is None else jobs


def cancel(ending: str) -> bool:
    """Cancel the live jobs whose name has this ending. Returns False if Slurm did not answer."""
    jobs = live_jobs(ending)
    return jobs is not None and (not jobs or ask("scancel", *(job.id for job in jobs)) is not None)


def jobs_of(folder: Path) -> dict[str, Job] | None:
    """The live jobs of the workflows in `folder`, by their wildcards."""
    jobs = live_jobs()
    if jobs is None:
        return None
    found = {}
    for job in jobs:
        made = job.comment.partition("_wildcards_")[2]
        if made and Path(job.folder).resolve() == folder.resolve():
            found[made] = job
    return found


def states(ending: str) -> dict[str, str]:
    """The state of each job whose name has this ending.

    The controller knows best but soon forgets, and the accounts remember. A job that neither
    mentions is left out.
    """
    shared = ["--noheader", f"--user={os.getuid()}"]
    past = ["-X", "--parsable2", "--clusters=all", "--starttime=now-2days", "--endtime=now"]
    current = table(3, "squeue", *shared, "--all", "--states=all", "--format=%i|%T|%j")
    recorded = table(3, "sacct", *shared, *past, "--format=JobIdRaw,State,JobName")
    # "CANCELLED by 1000" is CANCELLED.
    rows = [*(recorded or []), *(current or [])]
    found = {job: state.partition(" ")[0] for job, state, name in rows if name.endswith(ending)}
    # A job in these states may be requeued. Had it been, the controller would say PENDING.
    final = () if current is None else ("PREEMPTED", "NODE_FAIL")
    return {job: "FAILED" if state in final else state for job, state in found.items()}
