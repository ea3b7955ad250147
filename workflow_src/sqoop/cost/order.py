"""The order in which scarce GPU minutes are spent: most claims a minute first, cell by cell."""

from collections.abc import Callable, Sequence
from itertools import groupby

from sqoop.cost.speeds import h200_speeds
from sqoop.study.grid import Study
from sqoop.study.runs import Run

# These cells are trained before all others, in this order. Each is (model, rhs, p0).
_FIRST: list[tuple[str, int, float | None]] = [
    ("chain-find", 1, None),
    *[("mac", rhs, None) for rhs in (1, 2)],
    *[(f"stochastic-{m}", 1, p0) for p0 in (0.5, 0.1, 0.9) for m in ("residual", "find")],
    ("tree-find", 1, None),
    *[(model, 18, None) for model in ("film", "mac")],
]


def work_order(study: Study) -> list[Run]:
    plain = {row.cell.name for row in study.rows if row.is_plain}

    def rank(run: Run) -> tuple[int, bool, float, str, int]:
        cell = run.cell
        key = (cell.model.name, cell.data.rhs, cell.model.options.get("p0"))
        place = _FIRST.index(key) if key in _FIRST and cell.name in plain else len(_FIRST)
        return place, cell.model.name == "relnet", h200_speeds().seconds(cell), cell.name, run.seed

    return sorted(study.runs.values(), key=rank)


def next_group(
    pending: Sequence[Run], together: int, can_finish: Callable[[Sequence[Run]], bool]
) -> Sequence[Run]:
    """The most seeds that can finish, of the first cell that has any. Else the first run alone."""
    for cell, runs in groupby(pending, key=lambda run: run.cell):
        # A user's model trains alone: it may draw random numbers, and runs would take each other's.
        seeds = list(runs)[: 1 if cell.model.own_class else together]
        for count in range(len(seeds), 0, -1):
            if can_finish(seeds[:count]):
                return seeds[:count]
    return pending[:1]
