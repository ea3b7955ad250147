"""What sqoop needs of Snakemake's private API, apart from its Slurm executor."""

import io
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr
from logging import LogRecord
from pathlib import Path
from typing import Any

from sqoop.errors import SqoopError

_UNTESTED = "9.28"  # the first release that pyproject.toml leaves out


class Engine:
    """The running Snakemake: what it was asked to do, and the ways in which the rules steer it."""

    def __init__(self, workflow: Any) -> None:
        if provider := workflow.storage_settings.default_storage_provider:
            raise SqoopError(
                "sqoop's jobs lock and resume their files in results/, so they cannot use the "
                f"storage provider {provider}. Add `--default-storage-provider none`, and make "
                "results/ a symbolic link if need be."
            )
        self._workflow = workflow
        self.is_main_process: bool = workflow.is_main_process  # false in a cluster's job
        self.module: str | None = workflow.modifier.namespace  # its name in the user's Snakefile
        self.config_files = workflow.config_settings.configfiles
        self.config_entries = workflow.config_settings.config_args
        methods = {method.name for method in workflow.deployment_settings.deployment_method}
        self.uses_conda, self.uses_apptainer = "CONDA" in methods, "APPTAINER" in methods
        self.default_resources = list((workflow.resource_settings.default_resources or {}).keys())
        self._modifier = workflow.modifier  # knows sqoop's rules, by the names that a module gave
        if workflow.modifier.modify_path("results/runs", "output") != "results/runs":
            raise SqoopError(
                "sqoop's jobs write to results/ in the working folder. Remove `prefix` or "
                "`replace_prefix` from the module, and make results/ a symbolic link if need be."
            )

    def before_planning(self, action: Callable[[], object]) -> None:
        """Call `action` just before Snakemake works out which jobs to run."""
        self._prepend(action, "_build_dag")

    def before_report(self, action: Callable[[], object]) -> None:
        """Call `action` just before `--report` collects its files. Snakemake has no such hook."""
        self._prepend(action, "create_report")

    def _prepend(self, action: Callable[[], object], method: str) -> None:
        original = getattr(self._workflow, method)

        def both(*args: object, **options: object) -> object:
            action()
            return original(*args, **options)

        setattr(self._workflow, method, both)

    def after_failure(self, action: Callable[[], object]) -> None:
        """Call `action` if a job fails. A cluster's job is never given Snakemake's `onerror`."""
        original = self._workflow.execute

        def execute(**options: object) -> object:
            try:
                return original(**options)
            except Exception:
                action()
                raise

        self._workflow.execute = execute

    def check_batch(self) -> None:
        """Refuse a `--batch` of sqoop's rules, unless it divides only the runs or the datasets.

        Every table and page needs all of its runs, so a batch that holds one would train them all.
        """
        batch, targets = self._workflow.dag_settings.batch, self._workflow.dag_settings.targets
        is_ours = batch and any(rule.name == batch.rulename for rule in self._modifier.rules)
        runs, datasets = map(self._modifier.modify_rulename, ("all-runs", "all-datasets"))
        if is_ours and not (batch.rulename in (runs, datasets) and {*targets} == {batch.rulename}):
            raise SqoopError(
                f"This --batch would not divide the runs. Use `{runs} --batch "
                f"{runs}={batch.idx}/{batch.batches}`, with no other target. After the "
                "last batch, the usual command builds the tables."
            )

    def check_submission(self) -> None:
        """Refuse the ways of submitting that lose jobs, or make one run fail for another's sake."""
        workflow = self._workflow
        if getattr(workflow.remote_execution_settings, "immediate_submit", False):
            raise SqoopError(
                "sqoop cannot use --immediate-submit, because Snakemake has to stay to start each "
                "job when its inputs exist. Leave it out, and run Snakemake in tmux or in a job."
            )
        arrays = re.split(r"[\s,;]+", getattr(workflow.executor_settings, "array_jobs", "") or "")
        for rule in self._modifier.rules:
            if workflow.is_local(rule):
                continue
            if rule.group:
                raise SqoopError(
                    f"The rule {rule.name} cannot be in a group, because each of its jobs is "
                    "watched and retried alone. Take it out of --groups, or of its `group`."
                )
            if {"all", rule.name} & set(arrays):
                raise SqoopError(
                    f"The rule {rule.name} cannot run as a job array, because the Slurm plugin "
                    "judges every task by the first one's files. Add `--slurm-array-jobs none`."
                )

    def bind_in_container(self, folders: Iterable[Path]) -> None:
        """Add the folders to `--apptainer-args`, which leaves the site's own binds as they are."""
        settings, bind = self._workflow.deployment_settings, ",".join(map(str, folders))
        # A cluster's job is handed the arguments with this option already among them.
        if (option := f"--bind {shlex.quote(bind)}") not in settings.apptainer_args:
            settings.apptainer_args += f" {option}"

    def forced(self, files: Iterable[Path]) -> set[Path]:
        """The files that `--force`, `--forcerun` or `--forceall` names, or whose rule it names."""
        named, rules = self._workflow.dag.forcefiles, self._workflow.dag.forcerules
        return {f for f in files if str(f) in named or any(r.is_producer(str(f)) for r in rules)}

    def force(self, files: Iterable[Path]) -> None:
        """Have the files made again if the targets need them, whatever their dates."""
        self._workflow.dag.forcefiles.update(map(str, files))

    @staticmethod
    def ancient(file: Path) -> str:
        """The file as an input whose date is ignored."""
        from snakemake.io import ancient

        return ancient(str(file))

    def is_planned(self) -> bool:
        """Whether Snakemake has decided which jobs to run. The methods below need that."""
        return self._workflow.scheduler is not None

    def is_local(self) -> bool:
        return self._workflow.local_exec

    def cores(self) -> int:
        """What `--cores` allows. A dry run or a cluster's workflow may be given no number."""
        return self._workflow.resource_settings.cores or 1

    def only_touches(self) -> bool:
        return self._workflow.touch

    def pending_outputs(self) -> list[Path]:
        """The outputs of every job that is to run."""
        return [Path(file) for job in self._workflow.dag.needrun_jobs() for file in job.output]

    def limit(self, resource: str, count: int) -> bool:
        """Set a limit as `--resources` does. Returns False if the user has already set one."""
        if resource in self._workflow.global_resources:
            return False
        self._workflow.register_resource(resource, count)
        return True


def use_for_slurm(executor: type) -> None:
    """Have `--executor slurm`, from whichever profile, use this subclass of the plugin's own."""
    from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

    ExecutorPluginRegistry().get_plugin("slurm").executor = executor


def keep_sources_in(workflow: Any, folder: Path) -> None:
    """Have a cluster's jobs put their copies of the rules here, as the home may be read-only."""
    workflow.sourcecache._runtime_cache_path = folder


def parse_options(words: list[str]) -> Namespace:
    """The options as Snakemake reads them, without the note on profiles that it prints."""
    from snakemake.cli import parse_args

    try:
        with redirect_stderr(io.StringIO()) as said:
            return parse_args(words)[1]
    except SystemExit:
        sys.stderr.write(said.getvalue())
        raise


def load_configfile(path: Path) -> dict[str, Any]:
    """A file as `--configfile` reads it."""
    from snakemake.common import configfile

    try:
        return configfile.load_configfile(path)
    except Exception as error:
        raise SqoopError(f"{path}: {error}") from error


def is_worth_logging(record: LogRecord) -> bool:
    """False for two of Snakemake's warnings that are misleading here.

    A report warns of each job that has not run in this folder, which may be a thousand. A failed
    job warns that it has no earlier output to restore, which is so for every first attempt.
    """
    return record.levelname != "WARNING" or record.funcName not in ("auto_report", "restore_output")


def untested_warning(version: str) -> str:
    """The warning for a Snakemake that is newer than any that was tested. Empty for others."""

    def numbers(text: str) -> list[int]:
        return [int(part) for part in text.split(".")[:2]]

    text = (
        f"Warning: sqoop uses Snakemake's internals, and is not tested with {version}. If it "
        f"fails, run: pip install 'snakemake<{_UNTESTED}'"
    )
    return text if numbers(version) >= numbers(_UNTESTED) else ""
