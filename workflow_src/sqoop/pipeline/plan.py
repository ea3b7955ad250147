"""What the rules ask about one job, as plain paths and numbers."""

import math
import os
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from sqoop.pipeline import jobs
from sqoop.pipeline.site import Site
from sqoop.study import cost
from sqoop.study.fields import refuse
from sqoop.study.grid import Study
from sqoop.study.layout import Layout
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import Execution

Wildcards = Mapping[str, Any]


class Plan:
    """What generate, train and evaluate need. A cluster job has no study, only its job file."""

    def __init__(self, study: Study | None, conda: bool) -> None:
        self.study, self.layout = study, Layout()
        self.site = Site.load() if study else Site()
        python = "python" if conda else sys.executable
        self.command = [python, "-P", str(Path(__file__).with_name("entry.py")), "job"]
        # What only Snakemake knows. rules/resources.smk fills these in.
        self.is_local: Callable[[], bool] = lambda: True
        self.default_resources: Collection[str] = ()
        self.counts_local_gpus = False

    def _job(self, name: str) -> tuple[Cell, Execution]:
        if self.study is None:
            return jobs.read_cell_job(self.layout, name)
        if name not in self.study.cells:
            refuse(name, f"is no cell of the study {self.study.name}. Add --config study=NAME.")
        return self.study.cells[name], self.study.execution

    def _run(self, wildcards: Wildcards) -> Run:
        return Run(self._job(wildcards["cell"])[0], int(wildcards["seed"]))

    def dataset(self, wildcards: Wildcards) -> list[str]:
        """A finished run ignores a deleted dataset, or remaking that would reschedule the run."""
        run = self._run(wildcards)
        path = self.layout.dataset(run.cell.data)
        return [] if self.layout.run(run).record.exists() and not path.exists() else [str(path)]

    def threads(self, wildcards: Wildcards) -> int:
        return self._job(wildcards["cell"])[1].threads

    def run_resources(self) -> dict[str, object]:
        """Those of `train` and `evaluate`, but for time."""
        # In a job they go to srun, which may ask with --gpus only if sbatch did.
        gpu = self.study.execution.device != "cpu" if self.study else "SLURM_GPUS" in os.environ
        return self._resources(gpu, self.memory_mb) | {"gpu_slots": self._gpu_slots}

    def generate_resources(self) -> dict[str, object]:
        return self._resources(False, self.generate_memory_mb)

    def _resources(self, gpu: bool, memory: Callable[[Wildcards, int], int]) -> dict[str, object]:
        def per_cpu(wildcards: Wildcards, attempt: int, threads: int) -> int | None:
            """The plugin drops `mem_mb` where a profile sets this, as some sites must."""
            if "mem_mb_per_cpu" not in self.default_resources:
                return None
            cpus = 1 if {"cpus_per_task", "cpus_per_gpu"} & {*self.default_resources} else threads
            return math.ceil(memory(wildcards, attempt) / cpus)

        found = {"mem_mb": memory, "mem_mb_per_cpu": per_cpu, "site_jobs": self._site_jobs}
        return {**self.site.resources(gpu), **found}

    def _gpu_slots(self, wildcards: Wildcards) -> int:
        """The GPUs of a login node do not limit a cluster's jobs."""
        return int(self.is_local() or not self.counts_local_gpus)

    def _site_jobs(self, wildcards: Wildcards) -> int | None:
        return 1 if self.site.jobs and not self.is_local() else None

    def _minutes(self, need: Callable[[Cell, int, bool], int], name: str, attempt: int) -> int:
        cell, execution = self._job(name)
        return min(self.site.max_minutes, need(cell, attempt, execution.device == "cpu"))

    def train_minutes(self, wildcards: Wildcards, attempt: int) -> int:
        return self._minutes(cost.train_minutes, wildcards["cell"], attempt)

    def evaluate_minutes(self, wildcards: Wildcards, attempt: int) -> int:
        return self._minutes(cost.evaluate_minutes, wildcards["cell"], attempt)

    def generate_minutes(self, wildcards: Wildcards, attempt: int) -> int:
        return min(self.site.max_minutes, 15 * 2 ** (attempt - 1))

    def memory_mb(self, wildcards: Wildcards, attempt: int) -> int:
        return cost.memory_mb(self._run(wildcards).cell, attempt)

    def generate_memory_mb(self, wildcards: Wildcards, attempt: int) -> int:
        name = wildcards["dataset"]
        data = self.study.datasets[name] if self.study else jobs.read_dataset_job(self.layout, name)
        return (6000 if data.source else 1000 + data.train_examples // 2000) * attempt
