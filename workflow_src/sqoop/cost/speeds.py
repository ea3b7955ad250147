"""Measured speeds, as `bench/step.py` stores them, and what they imply for any cell."""

import math
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sqoop.cost.arithmetic import step_flops
from sqoop.errors import DamagedFileError
from sqoop.home import HOME
from sqoop.storage import Json, listed, read_json
from sqoop.study.layout import Layout
from sqoop.study.runs import Cell

GPU_STEP_FLOOR = 0.5e-3  # seconds; a graph of a few hundred kernels cannot be much quicker


@dataclass(frozen=True)
class Speeds:
    hardware: str
    device: str
    own: bool  # measured in this folder, and not published
    steps: dict[str, tuple[float, float]]  # model -> its plain arithmetic, and seconds a step

    @classmethod
    def of(cls, content: Json, path: str = "fast", own: bool = False) -> "Speeds | None":
        steps = {
            name: (float(model["plain_flops"]), model["paths"][path]["ms"] / 1000)
            for name, model in content["models"].items()
            if path in model["paths"]
        }
        if not all(0 < number < math.inf for step in steps.values() for number in step):
            raise ValueError("a time or a count is not positive")
        return cls(content["hardware"], content["device"], own, steps) if steps else None

    def seconds(self, cell: Cell) -> float:
        """For a whole run: its model's step, or else the nearest in size, scaled by arithmetic."""
        flops = step_flops(cell)
        nearest = min(self.steps.values(), key=lambda step: abs(math.log(step[0] / flops)))
        inherited = self.steps.get(cell.model.like, nearest)
        timed_flops, seconds = self.steps.get(cell.model.name, inherited)
        floor = min(seconds, GPU_STEP_FLOOR) if self.device == "cuda" else 0
        return cell.training.steps * max(floor, seconds * flops / timed_flops)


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
    return _read(Layout().root.absolute())


@cache
def _read(root: Path) -> tuple[Speeds, ...]:
    found = {}
    for folder in (HOME / "results" / "published", root / "published", root):
        for path in listed(folder, "speed/*.speed.json"):
            if speeds := read_speeds(read_json(path, "speed"), path, own=folder == root):
                found[speeds.hardware] = speeds
    return tuple(found.values())
