"""Find a finished run from which a longer one can go on."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.storage import Json, listed, read_header
from sqoop.store.folders import RunFolder
from sqoop.store.outdated import other_code, stored_makers
from sqoop.study.runs import Cell, Run


def longest_shorter_run(run: Run, folder: RunFolder, dataset: Json) -> Path | None:
    """The final state of the longest run that has taken the very steps with which `run` begins.

    There is none under a cosine schedule, whose every rate depends on the number of steps. Nor is
    there for a run that is being trained again, which is to start from step 0.
    """
    steps, found = run.cell.training.steps, {}
    if run.cell.training.schedule != "constant" or folder.earlier_runs():
        return None
    for path in listed(folder.path.parent.parent, f"*/seed{run.seed}/{folder.final_state.name}"):
        with suppress(SqoopError):  # A damaged file only saves no time.
            history = read_header(path, "checkpoint")["history"]
            cell = Cell.from_json(history["settings"])
            is_alike = (
                replace(cell, training=replace(cell.training, steps=steps)).name == run.cell.name
            )
            is_start = is_alike and history["step"] < steps and history["dataset"] == dataset
            if is_start and not other_code(run.cell.model, stored_makers(path)):
                found[history["step"]] = path
    return found[max(found)] if found else None
