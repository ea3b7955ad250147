"""Train a study's runs in one process and without Snakemake: all of them, or for a fixed time."""

import logging
import math
import time
from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from pathlib import Path

from sqoop.analysis.integrity import read_run_record
from sqoop.cost import estimates
from sqoop.cost.order import next_group, work_order
from sqoop.data.dataset import Dataset
from sqoop.errors import DamagedFileError, SqoopError
from sqoop.exchange.archive import Archive
from sqoop.host import usable_cores
from sqoop.storage import write_atomically
from sqoop.store.folders import RunFolder, Store
from sqoop.store.job_files import CellJob
from sqoop.store.locks import is_held, require_locks
from sqoop.store.trust import require_trusted
from sqoop.study.extras import Extras
from sqoop.study.grid import Study
from sqoop.study.runs import Run
from sqoop.study.settings import DataSettings, Execution
from sqoop.training import machine, stages
from sqoop.training.study_checks import guard_cpu

log = logging.getLogger(__name__)

_RESERVE_SECONDS = 15  # for the last checkpoint or evaluation, and the archive


class _Clock:
    """The time that is left, and what fits into it at the pace of the runs so far."""

    def __init__(self, seconds: float, store: Store, execution: Execution) -> None:
        self._deadline = time.monotonic() + seconds - min(_RESERVE_SECONDS, seconds / 10)
        self._store, self._execution = store, execution
        self._expected = self._taken = 0.0

    def is_out(self) -> bool:
        return time.monotonic() >= self._deadline

    def estimate(self, group: Sequence[Run]) -> float:
        cell, start = group[0].cell, estimates.RUN_START_SECONDS
        if machine.uses_gpu(self._execution):
            whole = estimates.gpu_work_seconds(cell, len(group)) - start
        else:
            threads = self._execution.threads or usable_cores()
            whole = estimates.wall_seconds([estimates.cpu_seconds(cell)], 1, threads)
        return sum(start + whole * self._store.run(run).share_left(run) for run in group)

    def can_finish(self, group: Sequence[Run]) -> bool:
        pace = self._taken / self._expected if self._expected else 1
        return time.monotonic() + pace * self.estimate(group) <= self._deadline

    def learn(self, expected: float, taken: float) -> None:
        self._expected, self._taken = self._expected + expected, self._taken + taken


def work(
    study: Study,
    store: Store,
    seconds: float | None = None,
    path: Path | None = None,
    together: int | None = None,
    skip: Collection[str] = (),
) -> None:
    """Train the study's runs, up to `together` at once, and add them to any archive at `path`.

    A limit of `seconds` is spent only on runs that are not published. With no limit, those are
    trained too, last. `skip` names runs that train elsewhere.
    """
    clock = _Clock(math.inf if seconds is None else seconds, store, study.execution)
    archive = Archive(path, store) if path else None
    require_locks(store.root)
    wanted = sorted(work_order(study), key=store.is_published)
    if seconds is not None:
        wanted = [run for run in wanted if not store.is_published(run)]
    archived = archive.runs(wanted) if archive else ()
    left = {run.name: run for run in wanted if run.name not in archived}
    finished = [r for r in left.values() if _is_finished(r, store.run(r), study.extras(r.cell))]
    not_pending = {*skip, *(run.name for run in finished)}
    pending = [run for name, run in left.items() if name not in not_pending]
    for run in pending:
        require_trusted(run.cell.model)
    guard_cpu(
        [run for run in pending if not store.run(run).is_scored], study.execution, "--allow-cpu"
    )

    @lru_cache(maxsize=1)
    def dataset(settings: DataSettings) -> Dataset:
        if store.dataset(settings).exists() and store.dataset_record(settings).exists():
            return Dataset.load(store.dataset(settings))
        return stages.generate(settings, store)

    def keep(runs: list[Run]) -> None:
        for run in runs:
            del left[run.name]
        if archive:
            archive.add_runs(runs)

    keep(finished)
    together = together or machine.runs_at_once(study.execution)
    whole, failures = True, []
    while pending and whole and not clock.is_out():
        group = next_group(pending, together, clock.can_finish)
        pending = [run for run in pending if run not in group]
        cell, started, expected = group[0].cell, time.monotonic(), clock.estimate(group)
        extras = study.extras(cell)
        # A run that is held belongs to another `sqoop work`.
        runs = [(run, folder) for run in group if not is_held(folder := store.run(run))]
        load = partial(dataset, cell.data)
        # The job file tells `load_run` where a user's model is.
        job = store.cell_job(cell.name)
        if cell.model.own_class and not job.exists():
            write_atomically(job, CellJob(cell, study.execution).text())
        try:
            whole = stages.train(runs, load, study.execution, out_of_time=clock.is_out)
            for folder in (folder for _, folder in runs if folder.is_trained):
                stages.evaluate(load, folder, study.execution, extras=extras)
        except Exception:
            log.exception("%s failed. Going on with the next run.", cell.name)
            failures += [run.name for run, folder in runs if not folder.is_complete(extras)]
        if done := [run for run, folder in runs if folder.is_complete(extras)]:
            keep(done)
            clock.learn(expected, time.monotonic() - started)
    holder = path or store.root
    print(f"{holder} holds {len(wanted) - len(left)} finished run(s); {len(left)} are left.")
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
