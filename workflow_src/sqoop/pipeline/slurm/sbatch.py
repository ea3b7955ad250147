"""Submit a workflow's jobs to a Slurm that may be busy or full, and cancel them all on Ctrl-C."""

import os
import re
import shlex
import subprocess
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from snakemake_interface_common.exceptions import WorkflowError

from sqoop.errors import SqoopError
from sqoop.pipeline.slurm import limits, queries

T = TypeVar("T")

_NO_ANSWER = "timed out|Unable to contact|Zero Bytes|receive failure|Connection re|standby mode"
_PASSING = re.compile(f".*(?:{_NO_ANSWER}|temporarily|SubmitJob).*")
_SUBMIT_LIMIT = re.compile(r"\w*SubmitJob\w*")


class Request(NamedTuple):
    """A call of sbatch for a shell, with its standard input and some of its options' values."""

    call: str
    script: str
    name: str
    comment: str
    place: limits.Place


def shell(command: str, script: str = "") -> str:
    """What the command prints. If it fails, its complaint is raised as a `WorkflowError`."""
    done = subprocess.run(
        command, shell=True, input=script, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise WorkflowError(done.stderr)
    return done.stdout


class Submitter:
    """Submits the jobs whose names end in `mark`, and gives its news to `tell`."""

    def __init__(self, mark: str, tell: Callable[[str], None]) -> None:
        self._mark, self._tell = mark, tell
        self._stopped, self._submitting = threading.Event(), threading.Lock()

    def patiently(self, attempt: Callable[[], T]) -> T:
        """Try until Slurm gives an answer that waiting would not change."""
        pause = 1
        while not self._stopped.is_set():
            try:
                return attempt()
            except WorkflowError as error:
                if not (cause := _PASSING.search(str(error))):
                    raise
            self._tell(f"Waiting until Slurm takes more jobs. It says: {cause[0]}")
            self._stopped.wait(pause)
            pause = min(2 * pause, 30)
        raise SqoopError("The workflow was stopped.")

    def submit(self, request: Request) -> str:
        """Submit the job exactly once, and return its number."""
        refusal, had_nothing_to_wait_for = "", False

        def attempt() -> str:
            nonlocal refusal, had_nothing_to_wait_for
            if re.search(_NO_ANSWER, refusal) and (number := self._accepted_late(request)):
                return number
            try:
                return self._sbatch(request)
            except WorkflowError as error:
                refusal = str(error)
            limit = _SUBMIT_LIMIT.search(refusal)
            nothing_to_wait_for = bool(limit and not limits.could_be_freed(limit[0], request.place))
            # A job may end between the refusal and the question, so giving up takes two in a row.
            if nothing_to_wait_for and had_nothing_to_wait_for:
                raise SqoopError(
                    f"{refusal}No job of yours holds this limit, so waiting would not help. "
                    "Set an account and a QOS that may submit jobs in slurm/site.yaml."
                )
            had_nothing_to_wait_for = nothing_to_wait_for
            raise WorkflowError(refusal)

        return self.patiently(attempt)

    def _accepted_late(self, request: Request) -> str | None:
        """The job's number, if a busy controller has accepted it after sbatch gave up."""
        for pause in (0, 3):
            time.sleep(pause)
            if (jobs := queries.live_jobs(self._mark)) is None:
                raise WorkflowError("Unable to contact the controller")
            if accepted := [job.id for job in jobs if job.comment == request.comment]:
                return accepted[0]
        return None

    def _sbatch(self, request: Request) -> str:
        # If Snakemake has gone by the time that Slurm answers, `echo` fails for want of a reader.
        undo = f"scancel --user={os.getuid()} --name={shlex.quote(request.name)}"
        command = f'said=$({request.call}) || exit; trap "" PIPE; echo "$said" || {undo}'
        with self._submitting:
            if self._stopped.is_set():
                raise SqoopError("The workflow was stopped.")
            printed = shell(command, request.script)
            if self._stopped.is_set():  # Ctrl-C cancelled the other jobs before this one existed.
                queries.cancel(self._mark)
        # A site's wrapper of sbatch may print other lines, and other numbers, around the job's.
        numbers = re.findall(r"^(\d+)(?:;\S+)?$", printed, re.MULTILINE)
        if len(numbers) != 1:
            numbers = [*queries.states(self._mark).keys() & re.findall(r"\d+", printed)] or numbers
        if not numbers:
            raise SqoopError(f"sbatch printed no job number: {printed}")
        return max(numbers, key=int)

    def stop(self) -> bool:
        """Submit no more jobs, and cancel those in Slurm. Returns False if it did not answer."""
        self._stopped.set()
        return queries.cancel(self._mark)

    def cancel_late_jobs(self) -> None:
        """Wait a while for the job that was being submitted at Ctrl-C, and cancel it too."""
        self._submitting.acquire(timeout=queries.SECONDS)
        if not self.stop():
            advice = f"`scancel` those whose name ends in {self._mark}"
            self._tell(f"Slurm did not answer, so jobs may live on: {advice}")
