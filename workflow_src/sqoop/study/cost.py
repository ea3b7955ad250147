"""What a run costs: arithmetic counted from its settings, and the time and memory that follow.

These are estimates, for ordering runs, sizing Slurm jobs and warning. None is ever published.
"""

import math
from collections.abc import Sequence
from typing import Any

from sqoop.errors import SqoopError
from sqoop.study.catalogue import MODELS
from sqoop.study.runs import Cell, Run

CPU_FLOPS = 35e9  # a second, on one core in fp32; see docs/speed.md
GPU_FLOPS = 65e12  # a second, on the fast path: what a prototype of it reached on an H200
_GPU_STEP_FLOOR = 0.5e-3  # seconds; a graph of a few hundred kernels cannot be much quicker
_SLOW_GPU = 8  # how much longer than estimated a Slurm job is given at its first attempt
PAPER_SIZE_SECONDS = 3600  # a run that needs more CPU time than this is not started by accident


def step_flops(cell: Cell) -> float:
    """Multiplications and additions in the convolutions and matrix products of one step."""
    # Nothing is known of a user's model, so it is taken for a tree at the paper's size.
    name = "tree-residual" if cell.model.own_class else cell.model.name
    options = MODELS[name].defaults if cell.model.own_class else cell.model.options
    products = _forward_products(name, options, cell.data.image_size)
    return 2 * 3 * products * cell.training.batch_size  # backward costs twice the forward


def _forward_products(name: str, o: dict[str, Any], side: int) -> float:
    width, channels, total = o["width"], 5 if name == "mac" else 3, 0
    for layer in range(1, o["stem_layers"] + 1):
        outputs = o["dim"] if name == "mac" and layer == o["stem_layers"] else width
        total += side**2 * 9 * channels * outputs
        channels, side = outputs, side // 2 if layer in o["stem_pools"] else side
    grid, hidden = side**2, o["classifier_hidden"]
    if name == "mac":
        return total + (grid * (2 + o["cells"]) + 4 * o["cells"]) * o["dim"] ** 2
    if name == "conv-lstm":
        return total + grid * width * hidden
    if name == "relnet":
        return total + (grid**2 if o["g"] == "relu" else 1) * 3 * o["g_width"] ** 2
    classifier = (grid * width + hidden) * o["classifier_channels"]
    if name == "film":
        encoder = 4 * o["encoder_width"] * (3 * o["embedding"] + 2 * o["encoder_width"])
        return total + o["blocks"] * grid * 10 * width**2 + classifier + encoder
    module = grid * (19 if name.endswith("residual") else 10) * width**2
    modules, classifiers = (5, 2) if name.startswith("stochastic") else (3, 1)
    return total + modules * module + classifiers * classifier


def cpu_seconds(cell: Cell) -> float:
    return cell.training.steps * step_flops(cell) / CPU_FLOPS


def gpu_seconds(cell: Cell) -> float:
    return cell.training.steps * max(step_flops(cell) / GPU_FLOPS, _GPU_STEP_FLOOR)


def train_minutes(cell: Cell, attempt: int) -> int:
    """The time limit of a Slurm job: 10 minutes to start and compile, doubling on each retry."""
    return (10 + math.ceil(_SLOW_GPU * gpu_seconds(cell) / 60)) * 2 ** (attempt - 1)


def memory_mb(cell: Cell, attempt: int) -> int:
    """Host memory: torch and its compiler, the scenes, and a checkpoint on its way to disk."""
    wide = cell.model.name == "conv-lstm" or cell.model.options.get("dim", 0) > 256
    return (6000 + 2000 * wide + cell.data.train_examples // 5000) * (1 + attempt) // 2


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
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
