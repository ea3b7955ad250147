"""Move a run into `earlier/` when it is replaced, and bring it back if its code returns.

The caller of a function that moves files holds the run's lock.
"""

import logging
from datetime import UTC, datetime
from pathlib import Path

from sqoop.store.folders import RunFolder, every_attempt

log = logging.getLogger(__name__)

_OUTDATED = "-outdated"  # ends the name of an earlier run that an edit of its model put there


def set_aside(folder: RunFolder) -> None:
    """Move the run into a new folder of `earlier/`, so that training starts from step 0."""
    _clear_strays(folder)
    is_outdated = folder.is_outdated
    aside = _new_earlier_run(folder, _OUTDATED if is_outdated else "")
    _move(folder, aside)
    cause = "Other code made the run in %s." if is_outdated else "The run in %s is trained again."
    log.info(f"{cause} It is kept in %s.", folder.path, aside.path)


def returning_run(folder: RunFolder) -> RunFolder | None:
    """The earlier run that takes the folder's place again, because an edit was undone."""
    kept = folder.earlier_runs()
    if not folder.is_outdated:
        if folder.latest_work:
            return None
        # A folder that a rerun has emptied is meant to be trained from step 0.
        kept = [earlier for earlier in kept[:1] if earlier.path.name.endswith(_OUTDATED)]
    return next((run for run in kept if run.latest_work and not run.is_outdated), None)


def make_current(folder: RunFolder) -> None:
    """Leave in `folder` only work of its model's present code."""
    _clear_strays(folder)
    returning = returning_run(folder)
    if folder.is_outdated:
        set_aside(folder)
    if returning:
        _move(returning, folder)
        log.info("%s is of the present code again, and is back in its place.", returning.path)


def _new_earlier_run(folder: RunFolder, ending: str = "") -> RunFolder:
    return RunFolder(folder.earlier / (datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ") + ending))


def _clear_strays(folder: RunFolder) -> None:
    """Take away weights or a record of another training. `earlier/` keeps a copy of either."""
    if folder.has_restored_weights:
        folder.weights.unlink()
    if folder.record.exists() and not folder.has_record:
        if not folder.is_copy_of_earlier(folder.record):
            content, origin = folder.record.read_bytes(), folder.merged_from
            _new_earlier_run(folder).write_record(content, origin)
        folder.record.unlink()


def _move(source: RunFolder, target: RunFolder) -> None:
    """Move all but the lock and the log of training, which the calling job is using.

    The record goes last, so that a move that was cut short is taken up again.
    """
    target.path.mkdir(parents=True, exist_ok=True)
    logs = [source.evaluate_log, every_attempt(source.evaluate_log), source.tensorboard]
    states = [source.progress, source.checkpoint, source.final_state]
    for path in filter(Path.exists, [*logs, *states, source.weights, source.origin, source.record]):
        path.replace(target.path / path.name)
