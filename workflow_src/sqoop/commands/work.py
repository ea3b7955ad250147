"""Spend a few minutes on a study's next runs, in one process and without Snakemake."""

import logging
import time
from collections.abc import Callable, Collection
from functools import lru_cache, partial
from pathlib import Path

from sqoop.analysis.integrity import read_run_record
from sqoop.cost.order import work_order
from sqoop.data.dataset import Dataset
from sqoop.errors import DamagedFileError, SqoopError
from sqoop.exchange.archive import Archive
from sqoop.pipeline import stages
from sqoop.pipeline.preflight import guard_cpu
from sqoop.storage import write_atomically
from sqoop.study.extras import Extras
from sqoop.study.grid import Study
from sqoop.study.job_files import CellJob
from sqoop.study.layout import Layout, RunFolder
from sqoop.study.locks import is_held, require_locks
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import DataSettings
from sqoop.study.trust import require_trusted

log = logging.getLogger(__name__)

_RESERVE_SECONDS = 15  # for the last checkpoint or evaluation, and the archive


def work(
    study: Study,
    layout: Layout,
    seconds: float,
    path: Path,
    together: int = 1,
    skip: Collection[str] = (),
    run_seconds: Callable[[Cell], float] = lambda cell: 0,
) -> None:
    """Train the study's next runs for `seconds`, and add their records to the archive at `path`.

    `skip` names runs that train elsewhere. `run_seconds` estimates a run's time, so that fewer
    runs share the device when that lets them finish.
    """
    deadline = time.monotonic() + seconds - min(_RESERVE_SECONDS, seconds / 10)
    archive = Archive(path, layout)
    require_locks(layout.root)
    unpublished = [run for run in work_order(study) if not layout.is_published(run)]
    archived = archive.runs(unpublished)
    left = [run for run in unpublished if run.name not in archived]
    finished = [run for run in left if _is_finished(run, layout.run(run), study.extras(run.cell))]
    not_pending = {*skip, *(run.name for run in finished)}
    pending = [run for run in left if run.name not in not_pending]
    for run in pending:
        require_trusted(run.cell.model)
    guard_cpu(
        [run for run in pending if not layout.run(run).is_scored], study.execution, "--allow-cpu"
    )

    @lru_cache(maxsize=1)
    def dataset(settings: DataSettings) -> Dataset:
        if layout.dataset(settings).exists() and layout.dataset_record(settings).exists():
            return Dataset.load(layout.dataset(settings))
        return stages.generate(settings, layout)

    def out_of_time() -> bool:
        return time.monotonic() >= deadline

    archive.add_runs(finished)
    whole, failures = True, []
    while pending and whole and not out_of_time():
        cell = pending[0].cell
        extras = study.extras(cell)
        # A user's model trains alone: it may draw random numbers, and runs would take each other's.
        size = 1 if cell.model.own_class else together
        group = [run for run in pending[:size] if run.cell == cell]
        costs = [run_seconds(cell) * layout.run(run).share_left(run) for run in group]
        while len(group) > 1 and sum(costs[: len(group)]) > deadline - time.monotonic():
            group.pop()
        del pending[: len(group)]
        # A run that is held belongs to another `sqoop work`.
        runs = [(run, folder) for run in group if not is_held(folder := layout.run(run))]
        load = partial(dataset, cell.data)
        # The job file tells `load_run` where a user's model is.
        job = layout.cell_job(cell.name)
        if cell.model.own_class and not job.exists():
            write_atomically(job, CellJob(cell, study.execution).text())
        try:
            whole = stages.train(runs, load, study.execution, out_of_time=out_of_time)
            for folder in (folder for _, folder in runs if folder.is_trained):
                stages.evaluate(load, folder, study.execution, extras=extras)
        except Exception:
            log.exception("%s failed. Going on with the next run.", cell.name)
            failures += [run.name for run, folder in runs if not folder.is_complete(extras)]
        if done := [run for run, folder in runs if folder.is_complete(extras)]:
            archive.add_runs(done)
    count = len(archive.runs(unpublished))
    print(f"{path} holds {count} finished run(s); {len(unpublished) - count} are left.")
    if failures:
        raise SqoopError(f"{len(failures)} run(s) failed, first {failures[0]}. See above for why.")


def _is_finished(run: Run, folder: RunFolder, extras: Extras) -> bool:
    """Whether the run is scored, extras included. A damaged record is set aside and made again."""
    if folder.record.exists():
        try:
            read_run_record(folder.record, run.name)
        except DamagedFileError:
            aside = folder.record.replace(folder.record.with_suffix(".damaged"))
            log.warning("%s is damaged. Kept it as %s; making it again.", folder.record, aside.name)
    return folder.is_complete(extras)
