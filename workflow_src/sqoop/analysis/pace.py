"""How long further runs will take, judged from the speed of those that have finished."""

import statistics
from collections.abc import Callable, Iterable

from pandas import DataFrame

from sqoop.cost.arithmetic import step_flops
from sqoop.study.grid import Study
from sqoop.study.runs import Cell


def seconds_at_pace(
    study: Study, runs: DataFrame, wanted: Iterable[Cell]
) -> Callable[[Cell], float] | None:
    """A function from each `wanted` cell to the time of one run, or None if `runs` cannot tell.

    A model's own runs give its pace. A built-in model without any takes that of the other built-in
    ones. That cannot be done for a user's model, whose arithmetic is not known.
    """
    flops = {name: step_flops(cell) for name, cell in study.cells.items()}
    paces = (runs.ms_per_step / 1000 / runs.cell.map(flops)).groupby(runs.model).median().to_dict()
    built_in = {cell.model.name for cell in study.cells.values() if cell.model.spec}
    if known := [pace for name, pace in paces.items() if name in built_in]:
        paces = dict.fromkeys(built_in, statistics.median(known)) | paces
    if any(cell.model.name not in paces for cell in wanted):
        return None
    return lambda cell: paces[cell.model.name] * flops[cell.name] * cell.training.steps
