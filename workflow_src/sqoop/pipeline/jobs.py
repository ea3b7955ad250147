"""The commands that the workflow's rules run, one for each stage."""

import logging
import os
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqoop.console import exit_status
from sqoop.errors import SqoopError
from sqoop.host import take_mig_slice
from sqoop.pipeline.attempts import attempt
from sqoop.pipeline.preflight import ALLOW_CPU
from sqoop.pipeline.slurm import node
from sqoop.storage import read_json
from sqoop.store.earlier import set_aside
from sqoop.store.folders import Store
from sqoop.store.job_files import CellJob, is_listed, read_dataset_job
from sqoop.store.locks import free_slot, holding, locked
from sqoop.study.grid import Study
from sqoop.study.runs import Run
from sqoop.training import stages
from sqoop.training.study_checks import check_extras, guard_cpu

log = logging.getLogger(__name__)


def main() -> int:
    parser = ArgumentParser("job")
    parser.add_argument("stage", choices=_STAGES)
    parser.add_argument("name", nargs="?", help="a run's seed, or the name of a table or figure")
    parser.add_argument("--settings", type=Path, nargs="?", help="a job file or a resolved study")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--log", type=Path)
    args = parser.parse_args()
    return exit_status(partial(_run, args), args.log)


def _run(args: Namespace) -> None:
    # Snakemake may schedule finished work, as after `--rerun-triggers code`. The plan then gives
    # the job no settings unless their file is up to date.
    if args.settings is None:
        log.info("This is already done. Nothing to do.")
    else:
        _STAGES[args.stage](args, Store())


def _generate(args: Namespace, store: Store) -> None:
    settings = read_dataset_job(args.settings)
    with attempt(), locked(store.dataset_lock(settings), store.dataset(settings)):
        _reset_future_dates([args.settings])
        stages.generate(settings, store)


def _train_or_evaluate(args: Namespace, store: Store) -> None:
    from sqoop.data.dataset import Dataset

    job = CellJob.read(args.settings)
    run, execution = Run(job.cell, int(args.name)), replace(job.execution, threads=args.threads)
    folder, load = store.run(run), partial(Dataset.load, store.dataset(run.cell.data))
    wants_cpu = execution.device == "cpu"
    with attempt(), free_slot(store.root) as slot:
        _reset_future_dates([args.settings, store.dataset(run.cell.data), folder.weights])
        if not wants_cpu:
            take_mig_slice(slot)
        if not (wants_cpu or execution.allow_cpu) and node.was_given_a_gpu():
            node.require_gpu(ALLOW_CPU)
        if args.stage == "evaluate":
            if again := is_listed(folder, job.rescore):
                log.info("Scoring the same weights again. To train again, force %s", folder.weights)
            stages.evaluate(load, folder, execution, slot, again, job.extras)
            return
        check_extras(execution)
        if node.job_id():  # torch's compiler would start a thread for each core of the whole node
            os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(execution.threads))
        if not (wants_cpu and node.job_id()):
            guard_cpu([run], execution, ALLOW_CPU)
        with holding(folder):
            # A record whose weights were deleted goes too, because this job is to make weights.
            if is_listed(folder, job.retrain) or (folder.is_scored and not folder.has_weights):
                set_aside(folder)
        if not stages.train([(run, folder)], load, execution, slot):
            raise SqoopError(f"{run.name} was interrupted. It resumes from its checkpoint.")


def _exhibit(args: Namespace, store: Store) -> None:
    from sqoop.analysis.records import Records
    from sqoop.exhibits.study_folder import StudyFolder
    from sqoop.exhibits.summary import refresh_summary, run_rule

    study = Study.from_json(read_json(args.settings, "study"))
    folder, records = StudyFolder(study, store), Records(study, store, published=False)
    _reset_future_dates([args.settings, *records.files.values(), *folder.files()])
    if args.stage == "summary":
        refresh_summary(study, store)
    else:
        run_rule(args.stage, args.name, study, store)


def _reset_future_dates(inputs: list[Path]) -> None:
    """Give the present time to inputs that were copied from a machine whose clock is ahead.

    Snakemake fails a job whose output is older than one of its inputs.
    """
    for file in inputs:
        with suppress(OSError):
            if file.stat().st_mtime > time.time():
                os.utime(file)


_STAGES = {
    "generate": _generate,
    **dict.fromkeys(("train", "evaluate"), _train_or_evaluate),
    **dict.fromkeys(("aggregate", "plot", "page", "summary"), _exhibit),
}
