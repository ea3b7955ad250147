"""The Slurm plugin's executor, with our own way to submit, watch and cancel jobs.

The plugin's takes any failed submission for a failed job, forgets every job when one status query
fails, knows no "CANCELLED by 1000", asks for time that Slurm will never grant, and names all jobs
alike. On Ctrl-C it cancels neither the jobs that it is asking about nor those it is submitting.
"""

import atexit
import os
import shlex
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from snakemake_executor_plugin_slurm import Executor, efficiency_report
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import get_job_wildcards
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from sqoop.pipeline.engine import keep_sources_in
from sqoop.pipeline.slurm import limits, queries
from sqoop.pipeline.slurm.sbatch import Request, Submitter, shell

_FAILURES = ("BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "OUT_OF_MEMORY", "TIMEOUT")
_NAMED_WILDCARDS = {"dataset": "", "model": "", "rhs": "rhs", "p0": "p0=", "seed": "seed"}


class PatientExecutor(Executor):
    next_seconds_between_status_checks: float

    def __init__(self, workflow: Any, logger: Any) -> None:
        self._settings = workflow.executor_settings  # The plugin's `__init__` starts to watch jobs.
        # Inside an allocation the plugin removes SLURM_CONF, which some sites need.
        conf = os.environ.get("SLURM_CONF")
        for name in os.environ.keys() - queries.unfiltered():
            del os.environ[name]
        super().__init__(workflow, logger)
        if conf:
            os.environ["SLURM_CONF"] = conf
        keep_sources_in(workflow, Path(self.tmpdir, "sources"))
        queries.USED_HERE.mkdir(exist_ok=True)
        self._mark = self.run_uuid[-12:]  # the end of every job's name
        self._tell_once, self._max_minutes = cache(logger.warning), cache(self._ask_max_minutes)
        self._submitter = Submitter(self._mark, self._tell_once)
        # `--slurm-efficiency-report` would ask sacct for the jobs that have the plugin's one name.
        self._names, ask = {self.run_uuid}, efficiency_report.get_sacct_data
        efficiency_report.get_sacct_data = lambda _, logger: ask(",".join(self._names), logger)

    def run_job(self, job: Any) -> None:
        """Submit the job. The plugin calls this in a thread, where an error would go unseen."""
        try:
            kind = "group" if job.is_group() else "rule"
            logs = self.slurm_logdir / f"{kind}_{job.name}" / get_job_wildcards(job)
            logs.mkdir(parents=True, exist_ok=True)
            number = self._submitter.submit(self._request(job, logs / "%j.log"))
            log = logs / f"{number}.log"
            self.logger.info(
                f"Job {job.jobid} has been submitted with SLURM jobid {number} (log: {log})."
            )
            self.report_job_submission(SubmittedJobInfo(job, number, {"slurm_logfile": log}))
        except Exception as error:
            self.report_job_error(SubmittedJobInfo(job), msg=f"SLURM sbatch failed: {error}\n")

    def _request(self, job: Any, log: Path) -> Request:
        validate_slurm_extra(job)
        self._names.add(name := f"{_purpose(job)}.{self._mark}")
        wildcards = get_job_wildcards(job)
        comment = f"rule_{job.name}_wildcards_{wildcards}" if wildcards else f"rule_{job.name}"
        account = self._submitter.patiently(lambda: next(self.get_account_arg(job)))
        partition = self._submitter.patiently(lambda: self.get_partition_arg(job))
        options = {"run_uuid": name, "comment_str": comment, "slurm_logfile": log}
        options |= {"account": account, "partition": partition}
        options["workdir"] = self.workflow.workdir_init
        call = get_submit_command(job, options, self._settings, self._failed_nodes)
        qos = self._settings.qos or job.resources.get("qos") or ""
        place = limits.Place(_value(partition), _value(account), qos)
        # A requeued job would overwrite its own output. Of two time limits, the later one counts.
        words = ["--open-mode=append", *_gpu_options(job), *self._shorter_time(job, place)]
        command = self.format_job_exec(job)
        words.append("/dev/stdin" if self._settings.pass_command_as_script else f"--wrap={command}")
        return Request(f"{call} {shlex.join(words)}", f"#!/bin/sh\n{command}", name, comment, place)

    def _shorter_time(self, job: Any, place: limits.Place) -> list[str]:
        """The option that cuts the job's time to what Slurm allows, if it asks for more."""
        asked = job.resources.get("runtime")
        if not isinstance(asked, int) or _is_elsewhere(job):
            return []
        if asked <= (limit := self._max_minutes(place)):
            return []
        self._tell_once(f"Slurm allows {limit:.0f} minutes there, so longer jobs ask for that.")
        return [f"--time={limit:.0f}"]

    def _ask_max_minutes(self, place: limits.Place) -> float:
        listing = ""
        with suppress(WorkflowError):
            listing = self._submitter.patiently(lambda: shell("scontrol -a -o show partitions"))
        return limits.max_minutes(*place, listing)

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        """Report the jobs that have ended, and yield the others, even if Slurm does not answer."""
        states = queries.states(self._mark) if active_jobs else {}
        first_pause = self._settings.init_seconds_before_status_checks
        pause = min(self.next_seconds_between_status_checks + 10, 180)
        for job in active_jobs:
            number, log = job.external_jobid, job.aux["slurm_logfile"]
            # A task of an array, such as 12_3, may be listed only under the array's number.
            state = states.get(number) or states.get(number.partition("_")[0])
            if state == "COMPLETED":
                self.report_job_success(job)
                pause = first_pause
                if not self._settings.keep_successful_logs:
                    with suppress(OSError):
                        log.unlink()
            elif state in _FAILURES:
                message = f"SLURM-job '{number}' failed, SLURM status is: '{state}'. "
                self.report_job_error(job, msg=message, aux_logs=[str(log)])
            else:
                yield job
        self.next_seconds_between_status_checks = pause if active_jobs else first_pause

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        """Cancel every job of this workflow, of which `active_jobs` may be only a part."""
        atexit.register(self._submitter.cancel_late_jobs)
        if self._submitter.stop():
            self.logger.warning("Cancelled the Slurm jobs. Ctrl-C again ends Snakemake at once.")
        if elsewhere := [job.external_jobid for job in active_jobs if _is_elsewhere(job.job)]:
            queries.ask("scancel", "--clusters=all", *elsewhere)


def _purpose(job: Any) -> str:
    """What the job does, such as train_tree-find_rhs1_seed0."""
    found = {} if job.is_group() else job.wildcards_dict
    words = [label + found[key] for key, label in _NAMED_WILDCARDS.items() if found.get(key)]
    return "_".join([job.name, *words])


def _is_elsewhere(job: Any) -> bool:
    """Whether the job goes to another cluster, of which this one's controller knows nothing."""
    named = any(map(job.resources.get, ("cluster", "clusters", "slurm_cluster")))
    return named or bool(os.environ.get("SBATCH_CLUSTERS"))


def _gpu_options(job: Any) -> list[str]:
    """These are spelt here because the plugin refuses a type with a hyphen, such as a100-80gb."""
    gres, count, model = map(job.resources.get, ("gres", "gpu", "gpu_model"))
    options = {"--gres": gres, "--gpus": f"{model}:{count or 1}" if model else count}
    return [f"{flag}={value}" for flag, value in options.items() if value]


def _value(option: str) -> str:
    """The value in one of the plugin's options, such as ` -A lab`. Empty if the option is."""
    return shlex.split(option)[-1] if option else ""
