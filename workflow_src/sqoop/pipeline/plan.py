"""What the rules ask about one job, as plain paths and numbers."""

import sys
from collections.abc import Mapping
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

    def train_minutes(self, wildcards: Wildcards, attempt: int) -> int:
        return min(self.site.max_minutes, cost.train_minutes(self._run(wildcards).cell, attempt))

    def short_minutes(self, wildcards: Wildcards, attempt: int) -> int:
        return min(self.site.max_minutes, 15 * 2 ** (attempt - 1))

    def memory_mb(self, wildcards: Wildcards, attempt: int) -> int:
        return cost.memory_mb(self._run(wildcards).cell, attempt)

    def generate_memory_mb(self, wildcards: Wildcards, attempt: int) -> int:
        name = wildcards["dataset"]
        data = self.study.datasets[name] if self.study else jobs.read_dataset_job(self.layout, name)
        return (6000 if data.source else 1000 + data.train_examples // 2000) * attempt
