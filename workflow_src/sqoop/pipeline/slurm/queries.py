"""Questions to Slurm. None stands for no answer, which is not the same as an empty one."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

SECONDS = 25  # two questions fit in the minute after which the plugin gives up on a status query


def ask(*command: str) -> str | None:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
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
    folder: str


def live_jobs(*selection: str) -> list[Job] | None:
    """This user's jobs that are queued or running."""
    states = "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED"
    words = ["--noheader", f"--user={os.getuid()}", states, "--format=%i|%T|%r|%k|%Z", *selection]
    rows = table(5, "squeue", "--all", *words)
    return None if rows is None else [Job(*row) for row in rows if row[1] != "COMPLETING"]


def jobs_of(folder: Path) -> dict[str, Job] | None:
    """The live jobs of the workflows in `folder`, by what they make: a dataset's or run's name."""
    jobs = live_jobs()
    if jobs is None:
        return None
    found = {}
    for job in jobs:
        rule, _, made = job.comment.partition("_wildcards_")
        if made and Path(job.folder).resolve() == folder.resolve():
            found[made if rule == "rule_generate" else "/seed".join(made.rsplit("_", 1))] = job
    return found


def states(name: str) -> dict[str, str]:
    """The state of each job called `name`, in words that the plugin acts on.

    The controller knows best but soon forgets, and the accounts remember. A job that neither
    mentions is left out, and the plugin asks again.
    """
    shared = ["--noheader", f"--name={name}"]
    past = ["-X", "--parsable2", "--clusters=all", "--starttime=now-2days", "--endtime=now"]
    current = table(2, "squeue", *shared, "--all", "--states=all", "--format=%i|%T")
    recorded = table(2, "sacct", *shared, *past, "--format=JobIdRaw,State")
    # "CANCELLED by 1000" is CANCELLED.
    found = {job: state.partition(" ")[0] for job, state in [*(recorded or []), *(current or [])]}
    # The plugin waits for these to be requeued. Had they been, the controller would say PENDING.
    final = () if current is None else ("PREEMPTED", "NODE_FAIL")
    return {job: "FAILED" if state in final else state for job, state in found.items()}
