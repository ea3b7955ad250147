"""Measured speeds, as `bench/step.py` stores them, and what they imply for any cell."""

import csv
import math
import re
import statistics
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sqoop.cost.arithmetic import step_flops
from sqoop.errors import DamagedFileError
from sqoop.home import HOME
from sqoop.storage import Json, listed, read_json
from sqoop.store.folders import Store
from sqoop.study.runs import Cell

GPU_STEP_FLOOR = 0.5e-3  # seconds; a graph of a few hundred kernels cannot be much quicker
TOGETHER = 5  # how many runs share a GPU: a cell's usual number of seeds


@dataclass(frozen=True, eq=False)
class Speeds:
    hardware: str
    device: str
    own: bool  # measured in this folder, and not published
    steps: dict[str, tuple[float, float]]  # model -> its plain arithmetic, and seconds a step
    shared: dict[str, float]  # model -> seconds a step for each of TOGETHER runs side by side

    @property
    def method(self) -> str:
        if self is h200_speeds():
            return "on the first version of the kernels"
        return "by your benchmark" if self.own else "by the published benchmark"

    @classmethod
    def of(cls, content: Json, path: str = "fast", own: bool = False) -> "Speeds | None":
        steps = {
            name: (float(model["plain_flops"]), model["paths"][path]["ms"] / 1000)
            for name, model in content["models"].items()
            if path in model["paths"]
        }
        shared = {
            name: content["models"][name]["paths"]["together"]["ms"] / 1000
            for name in steps
            if "together" in content["models"][name]["paths"]
        }
        numbers = [*(number for step in steps.values() for number in step), *shared.values()]
        if not all(0 < number < math.inf for number in numbers):
            raise ValueError("a time or a count is not positive")
        return cls(content["hardware"], content["device"], own, steps, shared) if steps else None

    def seconds(self, cell: Cell, together: int = 1) -> float:
        """All the steps of one run, as its share of a device that holds `together` such runs.

        A step is that of the cell's model, or else of the nearest in size, scaled by arithmetic.
        """
        flops = step_flops(cell)
        nearest = min(self.steps, key=lambda name: abs(math.log(self.steps[name][0] / flops)))
        timed = next(n for n in (cell.model.name, cell.model.like, nearest) if n in self.steps)
        timed_flops, seconds = self.steps[timed]
        floor = min(seconds, GPU_STEP_FLOOR) if self.device == "cuda" else 0
        alone = cell.training.steps * max(floor, seconds * flops / timed_flops)
        return alone * self._share(timed, min(together, TOGETHER))

    def _share(self, model: str, together: int) -> float:
        """A run's time among `together`, over its time alone. Each further run adds the same."""
        shares = {name: seconds / self.steps[name][1] for name, seconds in self.shared.items()}
        among_all = shares.get(model) or statistics.mean(shares.values() or [1])
        further_run = (TOGETHER * among_all - 1) / (TOGETHER - 1)
        return (1 + (together - 1) * further_run) / together


@cache
def h200_speeds() -> Speeds:
    """The first version of the GPU's kernels, which stands in until a GPU has been measured."""
    lines = Path(__file__).with_name("h200_timings.csv").read_text().splitlines()
    rows = {row["model"]: row for row in csv.DictReader(lines) if row["kernels_ms"]}
    steps = {n: (float(r["plain_flops"]), float(r["kernels_ms"]) / 1000) for n, r in rows.items()}
    shared = {name: float(row["kernels_five_together_ms"]) / 1000 for name, row in rows.items()}
    return Speeds("NVIDIA H200", "cuda", False, steps, shared)


def speed_file(hardware: str, other_study: str = "") -> str:
    """Where figures lie, under `results/`, `published/` or in an archive.

    Those of a study that is not the paper's size would mislead, so estimates do not look there.
    """
    kind = f"{other_study}.other" if other_study else "speed"
    return "speed/" + re.sub(r"\W+", "-", hardware.lower()).strip("-") + f".{kind}.json"


def with_new_steps(known: Json, more: Json) -> Json:
    """`known`, and the paths of `more` that it has not timed."""
    models = more["models"] | known["models"]
    for name in more["models"].keys() & known["models"].keys():
        paths = more["models"][name]["paths"] | known["models"][name]["paths"]
        models[name] = models[name] | {"paths": paths}
    return known | {"models": models}


def read_speeds(content: Json, where: object, own: bool = False) -> Speeds | None:
    try:
        return Speeds.of(content, own=own)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DamagedFileError(f"{where} is damaged. Remove it, or measure again.") from error


def measured_speeds() -> tuple[Speeds, ...]:
    """One for each kind of hardware. The user's own figures replace published ones."""
    return _read(Store().root.absolute())


@cache
def _read(root: Path) -> tuple[Speeds, ...]:
    found = {}
    for folder in (HOME / "results" / "published", root / "published", root):
        for path in listed(folder, "speed/*.speed.json"):
            if speeds := read_speeds(read_json(path, "speed"), path, own=folder == root):
                found[speeds.hardware] = speeds
    return tuple(found.values())
