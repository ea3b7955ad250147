"""The time and memory that a run needs: from measured steps where there are any, else estimated."""

import heapq
import math
from collections.abc import Sequence

from sqoop.cost.arithmetic import step_flops
from sqoop.cost.speeds import TOGETHER, Speeds, h200_speeds, measured_speeds
from sqoop.errors import SqoopError
from sqoop.study.runs import Cell, Run

CPU_FLOPS = 35e9  # plain arithmetic a second, for a CPU that has not been measured
# docs/speed.md says where these three come from.
WITH_VALIDATION = 1.2  # a run's training on a GPU, over its steps alone
JOB_START_SECONDS = 60  # for a run's own jobs on a GPU to start, compile, check and score
RUN_START_SECONDS = 10  # the same for a run of `sqoop work`, whose process has started already
SERIAL_SHARE = 0.15  # of a step on a CPU, which more threads do not shorten
# How many times its expected time a Slurm job is given at its first attempt.
_ALLOWANCE = 8
_ALLOWANCE_IF_MEASURED_HERE = 3
PAPER_SIZE_SECONDS = 3600  # a run that needs more CPU time than this is not started by accident


def _measured(device: str) -> list[Speeds]:
    found = [speeds for speeds in measured_speeds() if speeds.device == device]
    return [speeds for speeds in found if speeds.own] or found


def cpu_seconds(cell: Cell) -> float:
    estimate = cell.training.steps * step_flops(cell) / CPU_FLOPS
    return max((speeds.seconds(cell) for speeds in _measured("cpu")), default=estimate)


def wall_seconds(seconds: Sequence[float], at_once: int, threads: int) -> float:
    """How long runs that take these `seconds` of one core take, `at_once` on `threads` each."""
    ends = [0.0] * at_once
    for run in seconds:
        heapq.heapreplace(ends, ends[0] + run)
    return max(ends) * (SERIAL_SHARE + (1 - SERIAL_SHARE) / threads)


def gpu_speeds() -> list[Speeds]:
    return _measured("cuda") or [h200_speeds()]


def _gpu_training_seconds(cell: Cell, together: int = 1, speeds: Speeds | None = None) -> float:
    """On the card of `speeds`, or else on the slowest that was measured."""
    cards = [speeds] if speeds else gpu_speeds()
    return WITH_VALIDATION * max(card.seconds(cell, together) for card in cards)


def gpu_seconds(cell: Cell, speeds: Speeds | None = None) -> float:
    """A whole run as Snakemake's jobs, which have a GPU to themselves."""
    return JOB_START_SECONDS + _gpu_training_seconds(cell, 1, speeds)


def gpu_work_seconds(cell: Cell, together: int = TOGETHER, speeds: Speeds | None = None) -> float:
    """A whole run's share of `sqoop work`, when `together` runs share the GPU."""
    return RUN_START_SECONDS + _gpu_training_seconds(cell, together, speeds)


def _allowed_minutes(cell: Cell, on_cpu: bool) -> float:
    here = any(speeds.own for speeds in _measured("cpu" if on_cpu else "cuda"))
    allowance = _ALLOWANCE_IF_MEASURED_HERE if here else _ALLOWANCE
    return allowance * (cpu_seconds(cell) if on_cpu else _gpu_training_seconds(cell)) / 60


def train_minutes(cell: Cell, attempt: int, on_cpu: bool = False) -> int:
    """The time limit of a Slurm job: 10 minutes to start and compile, doubling on each retry."""
    return (10 + math.ceil(_allowed_minutes(cell, on_cpu))) * 2 ** (attempt - 1)


def evaluate_minutes(cell: Cell, attempt: int, on_cpu: bool = False) -> int:
    """Scoring is about a hundredth of training's work, which matters only on a CPU."""
    return (15 + (int(_allowed_minutes(cell, on_cpu) / 100) if on_cpu else 0)) * 2 ** (attempt - 1)


def memory_mb(cell: Cell, attempt: int) -> int:
    """Host memory: torch and its compiler, the scenes, and a checkpoint on its way to disk."""
    wide = bool(cell.model.spec and cell.model.spec.is_large(cell.model.options))
    return (6000 + 2000 * wide + cell.data.train_examples // 5000) * (1 + attempt) // 2


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= (5 if unit == "days" else 2) * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} seconds"


def is_paper_size(runs: Sequence[Run]) -> bool:
    return any(cpu_seconds(run.cell) > PAPER_SIZE_SECONDS for run in runs)


def refuse_paper_size_on_cpu(runs: Sequence[Run], to_insist: str) -> None:
    if is_paper_size(runs):
        cells = [run.cell for run in runs]
        cpu, gpu = (duration(sum(map(cost, cells))) for cost in (cpu_seconds, gpu_seconds))
        raise SqoopError(
            f"There is no GPU here, and training {len(cells)} run(s) would take about {cpu} on "
            f"one CPU core (about {gpu} on a fast GPU). Nothing was started. You can:\n"
            "  train on a cluster        snakemake --profile slurm\n"
            "  train the small demo      snakemake --cores all --config study=demo\n"
            "  report on what exists     snakemake --cores 1 summary\n"
            f"  train here all the same   add {to_insist}"
        )
