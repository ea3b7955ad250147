"""A run's state as one safetensors file.

Tensors are named `last.*`, `val.*` and `val_seen.*` for the three weight selections. While a run
is unfinished there are also `adam.*` or `optimizers`, `loss_sum` and `rng.*`. The rest is JSON in
the header, which has a run's stretches under `segments`. Its record has them under `training`.
A file of published weights has only `val.*`, with its matrices in half precision.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sqoop.storage import Json, expecting_whole, read_arrays, write_arrays

SELECTIONS = ("val", "val_seen", "last")


@dataclass
class History:
    settings: Json
    seed: int
    dataset: Json  # checksum, alphabet, image_size
    step: int = 0
    status: str = "running"  # then finished or diverged; published, in a file of published weights
    curves: dict[str, list[Any]] = field(default_factory=dict)
    best: dict[str, Json] = field(default_factory=dict)  # selection -> step and error
    stretches: list[Json] = field(default_factory=list)  # one for each process that took steps
    training_pairs: list[str] = field(default_factory=list)  # empty in files of release 0.3.0

    @property
    def selections(self) -> tuple[str, ...]:
        """The selections of weights that the file can be scored with."""
        return ("val",) if self.status == "published" else SELECTIONS


def save_checkpoint(path: Path, history: History, tensors: Mapping[str, Tensor]) -> None:
    arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
    stored = asdict(history)
    stored["segments"] = stored.pop("stretches")
    write_arrays(path, "checkpoint", {"history": stored}, arrays)


def load_checkpoint(path: Path) -> tuple[History, dict[str, Tensor]]:
    header, arrays = read_arrays(path, "checkpoint")
    with expecting_whole(path, "checkpoint"):
        stored = dict(header["history"])
        history = History(stretches=stored.pop("segments"), **stored)
    return history, {name: torch.tensor(a) for name, a in arrays.items()}


def group(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors named `prefix.*`, without the prefix."""
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
