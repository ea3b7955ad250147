"""All that the rules need of Snakemake's private API. Nothing else touches `workflow`."""

from collections.abc import Callable, Iterable
from logging import LogRecord
from pathlib import Path
from typing import Any

from sqoop.errors import SqoopError

# The releases that this is tested with: from the first, and below the second. See pyproject.toml.
TESTED = ("9.20", "9.28")


class Engine:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.is_main_process: bool = workflow.is_main_process  # false in a cluster's job
        self.module: str | None = workflow.modifier.namespace  # its name in the user's Snakefile
        self.config_files = workflow.config_settings.configfiles
        self.config_entries = workflow.config_settings.config_args
        methods = {method.name for method in workflow.deployment_settings.deployment_method}
        self.uses_conda, self.uses_apptainer = "CONDA" in methods, "APPTAINER" in methods
        self.default_resources = list((workflow.resource_settings.default_resources or {}).keys())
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

    def is_forced(self, file: Path) -> bool:
        """Whether `--force`, `--forcerun` or `--forceall` names the file or its rule."""
        dag = self._workflow.dag
        return str(file) in dag.forcefiles or any(r.is_producer(str(file)) for r in dag.forcerules)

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
        """What `--cores` allows. Only a local workflow is sure to have it."""
        return self._workflow.cores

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

    def keep_sources_in(self, folder: Path) -> None:
        """Have a cluster's jobs put their copies of the rules here, and not in the home folder."""
        self._workflow.sourcecache._runtime_cache_path = folder


def is_worth_logging(record: LogRecord) -> bool:
    """False for two of Snakemake's warnings that are misleading here.

    A report warns of each job that has not run in this folder, which may be a thousand. A failed
    job warns that it has no earlier output to restore, which is so for every first attempt.
    """
    return record.levelname != "WARNING" or record.funcName not in ("auto_report", "restore_output")


def untested_warning(version: str) -> str:
    def numbers(text: str) -> list[int]:
        return [int(part) for part in text.split(".")[:2]]

    text = (
        f"Warning: sqoop uses Snakemake's internals, and is not tested with {version}. If it "
        f"fails, run: pip install 'snakemake<{TESTED[1]}'"
    )
    return text if numbers(version) >= numbers(TESTED[1]) else ""
