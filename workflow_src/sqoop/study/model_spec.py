"""All that the pipeline knows of a model without importing it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqoop.study.fields import Field
from sqoop.study.settings import TrainingSettings

Options = Mapping[str, Any]
GENERIC, MODULAR = "generic", "modular"  # the families; each has its own panel in Figure 3


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str  # this and the line are matplotlib's
    line: str = "-"


@dataclass(frozen=True)
class ModelSpec:
    """A built-in model's entry in the catalogue."""

    label: str
    target: str  # module:Class
    family: str
    look: Look
    options: Mapping[str, Field]
    # Multiplications for one example beyond those of a stem, given how many cells that puts out.
    products: Callable[[Options, int], float]
    training: TrainingSettings = field(default_factory=TrainingSettings)
    fixed: Mapping[str, str] = field(default_factory=dict)  # arguments implied by the name
    revision: int = 1  # raise it whenever the model computes something else
    # For options that are each valid but impossible together: a key, and what is wrong with it.
    conflicts: Callable[[Options], Mapping[str, str]] = lambda options: {}
    is_large: Callable[[Options], bool] = lambda options: False  # its job needs 2 GB more
    stem_coords: bool = False  # its stem is given two more channels
    stem_output: str = "width"  # the option that gives the width of the stem's last layer
    has_modules: bool = False  # `training/module_responses.py` can look inside it
    yardstick: bool = False  # it is also drawn beside the generic models

    @property
    def defaults(self) -> dict[str, object]:
        return {key: option.default for key, option in self.options.items()}


def size(default: int) -> Field:
    return Field(default, 1, 8192)


def encoder(embedding: int, width: int) -> dict[str, Field]:
    return {
        "embedding": size(embedding),
        "encoder": Field("lstm", choices=("lstm", "gru", "bilstm", "bigru")),
        "encoder_width": size(width),
    }


def encoder_conflicts(o: Options) -> dict[str, str]:
    odd = o["encoder"].startswith("bi") and o["encoder_width"] % 2
    return {"encoder_width": "must be even for a two-way encoder."} if odd else {}


COMMON = {
    "width": Field(64, 1, 1024),
    "stem_layers": Field(6, 1, 32),
    "stem_pools": Field((2, 4), 1, 32),
    "stem_kernel": Field("3x3", choices=("3x3", "1x1")),
    "classifier_hidden": size(1024),
    "norm_init": Field("ones", choices=("ones", "uniform")),
}
POOLING = COMMON | {"classifier_channels": size(512)}


def pooling_products(o: Options, cells: int) -> int:
    return (cells * o["width"] + o["classifier_hidden"]) * o["classifier_channels"]
