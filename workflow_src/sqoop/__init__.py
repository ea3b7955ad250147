"""SQOOP: the data, models and study of Bahdanau et al. (ICLR 2019)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sqoop.host import unbind_cores

if TYPE_CHECKING:
    from sqoop.api import load_curves, load_results, load_run
    from sqoop.data.drawing import load_dataset
    from sqoop.data.own_scenes import write_dataset
    from sqoop.models import build_model

__all__ = [
    "build_model",
    "load_curves",
    "load_dataset",
    "load_results",
    "load_run",
    "write_dataset",
]
__version__ = "0.4.0"

_HOMES = {"build_model": "sqoop.models", "load_dataset": "sqoop.data.drawing"}
_HOMES |= {"write_dataset": "sqoop.data.own_scenes"}
_HOMES |= dict.fromkeys(("load_curves", "load_results", "load_run"), "sqoop.api")

unbind_cores()  # Every job, command and program passes here before sqoop imports torch.


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that planning a study never pays for importing torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'sqoop' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
