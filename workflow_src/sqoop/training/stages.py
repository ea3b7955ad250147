"""Generate, train and evaluate. Each is safe to repeat: finished work returns at once."""

import gc
import logging
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from sqoop.data.dataset import Dataset
from sqoop.data.dataset_record import dataset_record
from sqoop.data.dataset_sources import make_dataset
from sqoop.errors import SqoopError
from sqoop.storage import read_json, to_json, write_json
from sqoop.store.earlier import make_current
from sqoop.store.folders import RunFolder, Store
from sqoop.store.locks import holding
from sqoop.study.extras import NO_EXTRAS, Extras, with_extras
from sqoop.study.runs import Run
from sqoop.study.settings import DataSettings, Execution

log = logging.getLogger(__name__)


def generate(settings: DataSettings, store: Store) -> Dataset:
    dataset, record = make_dataset(settings, store), store.dataset_record(settings)
    for known in (record, store.published_dataset(settings)):
        if known.exists() and read_json(known, "dataset-record")["checksum"] != dataset.checksum:
            raise SqoopError(
                f"{settings.name} no longer comes out with the checksum in {known}, so the "
                "generator has changed. Restore it, or give it a new revision."
            )
    write_json(record, "dataset-record", dataset_record(dataset))
    dataset.save(store.dataset(settings))
    log.info("Wrote %s", store.dataset(settings))
    return dataset


def train(
    runs: Sequence[tuple[Run, RunFolder]],
    load: Callable[[], Dataset],
    execution: Execution,
    slot: int = 0,
    out_of_time: Callable[[], bool] = lambda: False,
) -> bool:
    """Train runs of one cell at once. False if a signal or the clock stopped them early."""
    with ExitStack() as held:
        untrained = []
        for run, folder in runs:
            held.enter_context(holding(folder))
            make_current(folder)
            if folder.is_trained:
                log.info("%s is already trained. Nothing to do.", run.name)
                continue
            untrained.append((run, folder))
            for leftover in folder.path.glob(".*.partial"):  # left by a process that was killed
                leftover.unlink()
        if not untrained:
            return True
        from sqoop.training.concurrent_runs import Team
        from sqoop.training.loop import Trainer  # torch takes seconds to import
        from sqoop.training.machine import prepare_device

        dataset, device = load(), prepare_device(execution, slot)
        builders = [partial(Trainer, r, dataset, f, execution, device) for r, f in untrained]
        team = Team(builders, device)
        # Restore Python's default for collecting garbage, as a model may leave tensors in cycles.
        gc.set_threshold(700)
        with _catching_signals() as signalled:
            return team.train(lambda: signalled.is_set() or out_of_time(), slot)


def evaluate(
    load: Callable[[], Dataset],
    folder: RunFolder,
    execution: Execution,
    slot: int = 0,
    again: bool = False,
    extras: Extras = NO_EXTRAS,
) -> None:
    """Write the run's record, or add the `extras` that it lacks. `again` replaces the record."""
    with holding(folder):
        make_current(folder)
        if folder.is_complete(extras) and not again:
            log.info("%s is already evaluated. Nothing to do.", folder.path)
            return
        # The checkpoint was kept until now, because Snakemake deletes the weights of a training
        # job that is killed just after it has written them.
        if folder.has_weights:
            folder.remove_checkpoint()
        from sqoop.training.extra_results import extra_results
        from sqoop.training.machine import prepare_device
        from sqoop.training.stored_run import StoredRun

        device, lean = prepare_device(execution, slot), execution.path != "plain"
        stored = StoredRun(folder.weights, load(), device, folder.model, lean)
        if folder.is_scored and not again:
            stored.require_own_dataset()
            record, extras = read_json(folder.record, "run-record"), extras.not_in(folder.record)
        else:
            record = stored.record()
        content = to_json("run-record", with_extras(record, extra_results(stored, extras)))
        folder.write_record(content.encode(), folder.merged_from)
        log.info("%s: held-out error %.2f%%", record["run"], record["measures"]["test_error_pct"])


@contextmanager
def _catching_signals() -> Iterator[threading.Event]:
    signalled = threading.Event()
    numbers = (signal.SIGTERM, signal.SIGINT)
    earlier = {number: signal.signal(number, lambda *_: signalled.set()) for number in numbers}
    try:
        yield signalled
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
