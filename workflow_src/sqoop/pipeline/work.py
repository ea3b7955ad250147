"""Spend a few minutes on a study's next runs, in one process and without Snakemake."""

import logging
import time
from functools import lru_cache, partial
from pathlib import Path

from sqoop.data.dataset import Dataset
from sqoop.errors import SqoopError
from sqoop.pipeline import stages
from sqoop.pipeline.archive import read_archive, write_archive
from sqoop.pipeline.jobs import guard_cpu
from sqoop.pipeline.locks import is_held
from sqoop.study.grid import Study
from sqoop.study.layout import Layout
from sqoop.study.order import work_order
from sqoop.study.runs import Run
from sqoop.study.settings import DataSettings

log = logging.getLogger(__name__)

_RESERVE_SECONDS = 15  # for the last checkpoint or evaluation, and the archive


def work(study: Study, layout: Layout, seconds: float, archive: Path) -> None:
    deadline = time.monotonic() + seconds - min(_RESERVE_SECONDS, seconds / 10)
    unpublished = [run for run in work_order(study) if not layout.published_run(run).exists()]
    pending = [run for run in unpublished if not layout.run(run).record.exists()]
    guard_cpu(pending, study.execution, "--allow-cpu")

    @lru_cache(maxsize=1)
    def dataset(settings: DataSettings) -> Dataset:
        if layout.dataset(settings).exists() and layout.dataset_record(settings).exists():
            return Dataset.load(layout.dataset(settings))
        return stages.generate(settings, layout)

    def out_of_time() -> bool:
        return time.monotonic() >= deadline

    count, failures = _pack(unpublished, layout, archive), []
    for run in pending:
        folder, load = layout.run(run), partial(dataset, run.cell.data)
        if out_of_time():
            break
        if is_held(folder):  # another `sqoop work` has it
            continue
        try:
            if not stages.train(run, load, folder, study.execution, out_of_time=out_of_time):
                break
            stages.evaluate(load, folder, study.execution, model_folder=run.cell.model.folder)
        except Exception:
            log.exception("%s failed. Going on with the next run.", run.name)
            failures.append(run.name)
        count = _pack(unpublished, layout, archive)  # after every run, in case of a hard stop
    print(f"{archive} holds {count} finished run(s); {len(unpublished) - count} are left.")
    if failures:
        raise SqoopError(f"{len(failures)} run(s) failed, first {failures[0]}. See above for why.")


def _pack(runs: list[Run], layout: Layout, archive: Path) -> int:
    finished = [run for run in runs if layout.run(run).record.exists()]
    members = {f"runs/{run.name}.json": layout.run(run).record for run in finished} | {
        f"data/{run.cell.data.name}.json": layout.dataset_record(run.cell.data) for run in finished
    }
    earlier = read_archive(archive) if archive.exists() else {}  # maybe from another machine
    write_archive(archive, earlier | {n: p.read_bytes() for n, p in members.items() if p.exists()})
    return len(finished)
