"""What each job asks for: cores, memory, time and a GPU."""

import math
import os
from collections.abc import Callable
from functools import cached_property

from sqoop.cost import estimates
from sqoop.pipeline.plan import Plan
from sqoop.pipeline.site import Site, local_gpus
from sqoop.pipeline.wildcards import Wildcards
from sqoop.study.runs import Cell

Need = Callable[[Wildcards, int], int]  # from a job's wildcards and the number of its attempt


class JobResources:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.engine = plan, plan.engine
        study = plan.study if self.engine.is_main_process else None
        self.site = Site.load(self.engine.default_resources) if study else Site()
        # Inside a cluster's job these go to srun, which may ask with --gpus only if sbatch did.
        self._wants_gpu = study.execution.device != "cpu" if study else "SLURM_GPUS" in os.environ
        self.gpus = local_gpus(study.execution) if study else 0
        # Each local GPU takes one job at a time, unless `--resources gpu_slots=N` allows more.
        self._limits_gpus = bool(self.gpus) and self.engine.limit("gpu_slots", self.gpus)
        if self.site.jobs:
            self.engine.limit("site_jobs", self.site.jobs)

    def threads(self, wildcards: Wildcards) -> int:
        """The study's `execution.threads`, or else the cores that are spare for this run."""
        if threads := self.plan.cell_job(wildcards).execution.threads:
            return threads
        if not self.engine.is_main_process:
            return int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
        # Snakemake asks once while it plans, and again when the job is ready to start.
        return self.cores_a_run if self.engine.is_planned() else 1

    @cached_property
    def cores_a_run(self) -> int:
        """An equal share of `--cores` for each run, where runs train on this machine's CPU."""
        if self.gpus or not self.engine.is_local():
            return 1
        runs = self.plan.pending_runs("weights.safetensors", "record.json")
        return max(1, self.engine.cores() // max(1, len(runs)))

    def generate(self) -> dict[str, object]:
        def memory_mb(wildcards: Wildcards, attempt: int) -> int:
            data = self.plan.data(wildcards)
            return (6000 if data.source else 1000 + data.train_examples // 2000) * attempt

        def minutes(wildcards: Wildcards, attempt: int) -> int:
            return min(self.site.max_minutes, 15 * 2 ** (attempt - 1))

        return self._of_job(False, memory_mb, minutes)

    def train(self) -> dict[str, object]:
        return self._of_run(estimates.train_minutes)

    def evaluate(self) -> dict[str, object]:
        return self._of_run(estimates.evaluate_minutes)

    def _of_run(self, estimate: Callable[[Cell, int, bool], int]) -> dict[str, object]:
        def memory_mb(wildcards: Wildcards, attempt: int) -> int:
            return estimates.memory_mb(self.plan.cell_job(wildcards).cell, attempt)

        def minutes(wildcards: Wildcards, attempt: int) -> int:
            job = self.plan.cell_job(wildcards)
            on_cpu = job.execution.device == "cpu"
            return min(self.site.max_minutes, estimate(job.cell, attempt, on_cpu))

        # The GPUs of a login node do not limit a cluster's jobs.
        slots = (lambda _: int(self.engine.is_local())) if self._limits_gpus else 1
        return self._of_job(self._wants_gpu, memory_mb, minutes) | {"gpu_slots": slots}

    def _of_job(self, gpu: bool, memory_mb: Need, minutes: Need) -> dict[str, object]:
        """A rule's `resources`. Only those in use are listed, since each one slows planning."""
        defaults = set(self.engine.default_resources)

        def per_cpu(wildcards: Wildcards, attempt: int, threads: int) -> int:
            cpus = 1 if {"cpus_per_task", "cpus_per_gpu"} & defaults else threads
            return math.ceil(memory_mb(wildcards, attempt) / cpus)

        found: dict[str, object] = {**self.site.resources(gpu), "mem_mb": memory_mb}
        # Some sites want memory by the CPU. The Slurm plugin then ignores `mem_mb`.
        if "mem_mb_per_cpu" in defaults:
            found["mem_mb_per_cpu"] = per_cpu
        if self.site.jobs:
            found["site_jobs"] = lambda _: None if self.engine.is_local() else 1
        return found | {"runtime": minutes}
