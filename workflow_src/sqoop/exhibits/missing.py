"""What a page lacks, what that would cost, and the commands to type."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from sqoop.analysis.pace import seconds_at_pace
from sqoop.analysis.results import Results
from sqoop.cost import estimates
from sqoop.study.grid import Row
from sqoop.study.runs import Run

_INSTALLED = "sqoop installed by pip, or by ./run and then source .venv/bin/activate"


@dataclass(frozen=True)
class Missing:
    count: int
    total: int
    cost: str
    commands: dict[str, str]  # each under the words that say where to type it, and what it needs


def missing(results: Results, rows: Sequence[Row], target: str = "") -> Missing | None:
    """The runs of `rows` that have no record at all."""
    runs = {run.name: run for row in rows for run in row.runs}
    known = set(results.runs.run)
    left = [run for name, run in runs.items() if name not in known]
    if not left:
        return None
    on_cpu = results.study.execution.device == "cpu" or not estimates.is_paper_size(left)
    ours, config = list(results.study.arguments), []
    if "--" in ours:  # `--config` and the study's changed keys follow it.
        at = ours.index("--")
        ours, config = ours[:at], ours[at + 1 :]

    def run(*options: str) -> str:
        theirs = [word for word in (target, *options, *config) if word]
        return shlex.join(["sqoop", "run", *ours, *(["--", *theirs] if theirs else [])])

    commands = {f"With {_INSTALLED}:": run()}
    if not on_cpu:
        changes = (word for change in config[1:] for word in ("--set", change))
        on_gpu = "Or the whole study on one NVIDIA GPU, which also needs its driver:"
        commands = {
            f"On a Slurm cluster, with {_INSTALLED}:": run("--profile", "slurm"),
            on_gpu: shlex.join(["sqoop", "work", *ours, *changes]),
        }
    cost = _cost(results, left, on_cpu)
    if len(left) < len(runs) and (results.runs.origin == "published").any():
        cost += "; the command also trains the runs that are only published"
    return Missing(len(left), len(runs), cost, commands)


def _cost(results: Results, left: list[Run], on_cpu: bool) -> str:
    cells = [run.cell for run in left]
    cpu = estimates.duration(sum(map(estimates.cpu_seconds, cells)))
    if not on_cpu:
        gpu = estimates.duration(sum(map(estimates.gpu_work_seconds, cells)))
        return f"an estimated {gpu} on one fast GPU, or {cpu} on one CPU core"
    if seconds := seconds_at_pace(results.study, results.runs, cells):
        time = estimates.duration(sum(map(seconds, cells)))
        return f"about {time} at the pace of the finished runs"
    return f"at least {cpu} on one CPU core"
