"""Which files each job reads, and which existing files are out of date.

Snakemake decides what to run from the files that are missing or forced. Two things keep it from
repeating finished work. A finished job takes its inputs as `ancient()`, so that dates do not
matter. And it lists only inputs that need not be made, because Snakemake would run it again after
making one.

Planning writes nothing in `results/`, so a dry run or a listing changes nothing there.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

from sqoop.analysis.records import Records
from sqoop.exhibits.study_folder import StudyFolder
from sqoop.home import PACKAGE
from sqoop.pipeline.engine import Engine
from sqoop.pipeline.wildcards import Wildcards, cell_name
from sqoop.storage import digest, to_json, write_atomically
from sqoop.store.earlier import returning_run
from sqoop.store.folders import RunFolder, Store
from sqoop.store.job_files import CellJob, dataset_job_text, read_dataset_job, result_checksums
from sqoop.study.extras import Extras
from sqoop.study.fields import refuse
from sqoop.study.grid import Output, Study
from sqoop.study.runs import Run
from sqoop.study.settings import DataSettings

STUDIES = Path(".snakemake/sqoop-studies")
Inputs = dict[str, list[str]]  # a job's input files, under the names that its rule uses


class Plan:
    """The rules' view of a study. In a cluster's job, the settings come from its job file."""

    def __init__(self, study: Study | None, engine: Engine) -> None:
        self.study, self.engine, self.store = study, engine, Store()
        python = "python" if engine.uses_conda or engine.uses_apptainer else sys.executable
        self.command = [python, "-P", str(PACKAGE / "pipeline/run_job.py")]
        self._job_texts: dict[Path, str] = {}  # what each job file should hold
        self._stale_job_files: set[Path] = set()
        self._forced: set[Path] = set()  # the files that the user has asked to be made again
        if study:
            self.folder = StudyFolder(study, self.store)
            self.folder.check_owner()
            # The tables' jobs read this copy. Its name is its checksum, so it never changes.
            self.resolved_study = STUDIES / f"{digest(study.to_json())[:16]}.json"

    def force_stale_files(self) -> None:
        """Tell Snakemake of the files that exist but are out of date, which dates cannot show."""
        study, store, forced = self.folder.study, self.store, self.engine.forced
        if not self.resolved_study.exists():
            write_atomically(self.resolved_study, to_json("study", study.to_json()))
        stale: list[Path] = []
        for name, data in study.datasets.items():
            self._forced |= forced([store.dataset(data), store.dataset_record(data)])
            self._job_texts[store.dataset_job(name)] = dataset_job_text(data)
        for name, cell in study.cells.items():
            folders = [store.run(run) for run in store.runs(cell)]
            self._forced |= forced(file for f in folders for file in (f.weights, f.record))
            retrain = result_checksums([f for f in folders if f.weights in self._forced])
            rescore = result_checksums([f for f in folders if f.record in self._forced])
            job = CellJob(cell, study.execution, retrain, rescore, study.extras(cell))
            self._job_texts[store.cell_job(name)] = job.text()
            stale += [f.weights for f in folders if f.weights.exists() and not f.has_weights]
            scored = (f for f in folders if f.record.exists())
            stale += [f.record for f in scored if self._will_evaluate(f, job.extras)]
        self._stale_job_files = {
            file
            for file, text in self._job_texts.items()
            if not file.exists() or file.read_bytes() != text.encode()
        }
        if not self.folder.is_current(Records(study, store)):
            stale += self.folder.files()
        self.engine.force(file for file in [*stale, *self._stale_job_files] if file.exists())

    def _will_evaluate(self, folder: RunFolder, extras: Extras) -> bool:
        is_forced = folder.weights in self._forced or folder.record in self._forced
        return is_forced or not folder.is_complete(extras)

    def job_text(self, wildcards: Wildcards) -> str:
        """The content of the job file that `resolve-settings` is to write."""
        return self._job_texts[self.store.root / f"{wildcards['of']}job.json"]

    def generate_inputs(self, wildcards: Wildcards) -> Inputs:
        data = self.data(wildcards)
        outputs = self.store.dataset(data), self.store.dataset_record(data)
        has_work = any(file in self._forced or not file.exists() for file in outputs)
        return {"settings": self._input(self.store.dataset_job(data.name), has_work)}

    def train_inputs(self, wildcards: Wildcards) -> Inputs:
        job, folder = self._place(wildcards)
        trains = not folder.has_weights or folder.weights in self._forced
        return {
            "settings": self._input(self.store.cell_job(job.cell.name), trains),
            "dataset": self._input(self.store.dataset(job.cell.data), trains),
        }

    def evaluate_inputs(self, wildcards: Wildcards) -> Inputs:
        job, folder = self._place(wildcards)
        scores = has_work = self._will_evaluate(folder, job.extras)
        # After an edit of the model is undone, the job only moves the old run back into place.
        if has_work and folder.weights not in self._forced and (old := returning_run(folder)):
            scores = not old.is_complete(job.extras)
        return {
            "weights": self._input(folder.weights, scores) if scores or folder.has_weights else [],
            "settings": self._input(self.store.cell_job(job.cell.name), has_work),
            "dataset": self._input(self.store.dataset(job.cell.data), scores),
        }

    def _input(self, file: Path, has_work: bool) -> list[str]:
        """The file as an input of a job, which is finished unless it `has_work`.

        A job with work must not take it as `ancient()`. Snakemake skips even a forced job if one
        of its ancient inputs is being made again.
        """
        if has_work:
            return [str(file)]
        is_ready = file.exists() and file not in self._stale_job_files
        return [self.engine.ancient(file)] if is_ready else []

    def dataset_records(self, outputs: Iterable[Output]) -> list[str]:
        """The records of the datasets that the outputs read, unless they are published."""
        study, store = self.folder.study, self.store
        names = dict.fromkeys(name for output in outputs for name in study.datasets_of(output))
        datasets = (study.datasets[name] for name in names)
        unpublished = (data for data in datasets if not store.published_dataset(data).exists())
        return [str(store.dataset_record(data)) for data in unpublished]

    def cell_job(self, wildcards: Wildcards) -> CellJob:
        name = cell_name(wildcards)
        if not (self.study and self.engine.is_main_process):
            return CellJob.read(self.store.cell_job(name))
        if name not in self.study.cells:
            refuse(name, f"is no cell of the study {self.study.name}. Add --config study=NAME.")
        cell = self.study.cells[name]
        return CellJob(cell, self.study.execution, extras=self.study.extras(cell))

    def _place(self, wildcards: Wildcards) -> tuple[CellJob, RunFolder]:
        job = self.cell_job(wildcards)
        return job, self.store.run(Run(job.cell, int(wildcards["seed"])))

    def data(self, wildcards: Wildcards) -> DataSettings:
        name = wildcards["dataset"]
        if not (self.study and self.engine.is_main_process):
            return read_dataset_job(self.store.dataset_job(name))
        if name not in self.study.datasets:
            refuse(name, f"is no dataset of the study {self.study.name}. Add --config study=NAME.")
        return self.study.datasets[name]

    def pending_runs(self, *names: str) -> list[Run]:
        """The runs for which Snakemake is to make a file with one of these names."""
        cells, runs = self.folder.study.cells, self.store.root / "runs"
        files = (file for file in self.engine.pending_outputs() if file.name in names)
        folders = dict.fromkeys(file.parent for file in files if file.parent.parent.parent == runs)
        return [
            Run(cells[folder.parent.name], int(folder.name.removeprefix("seed")))
            for folder in folders
            if folder.parent.name in cells
        ]
