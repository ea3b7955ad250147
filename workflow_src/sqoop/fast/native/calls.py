"""Call the C kernels with tensors."""

import ctypes
import logging
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from sqoop.errors import SqoopError
from sqoop.fast.native.compiler import load_library
from sqoop.fast.usage import note

log = logging.getLogger(__name__)

Argument = Tensor | Sequence[Tensor] | int | float | None

_C_TYPES = {torch.float32: "float", torch.float64: "double"}
_Arguments = ctypes.c_long * 24
_threads: int | None = None


@cache
def library(dtype: torch.dtype) -> ctypes.CDLL | None:
    """The kernels for `dtype`, compiled on first use. None if there are none."""
    if dtype not in _C_TYPES:
        return None
    try:
        loaded = load_library(_C_TYPES[dtype])
    except OSError as error:
        log.warning(
            "The CPU's kernels could not be compiled (%s), so torch does their work, several times "
            "more slowly. Install a C compiler such as gcc, or name one in CC.",
            " ".join(str(error).split())[:200],
        )
        return None
    loaded.run.argtypes = ctypes.c_void_p, _Arguments, ctypes.c_long
    loaded.lanes.restype = loaded.flops.restype = ctypes.c_long
    return loaded


def lanes(dtype: torch.dtype) -> int:
    """How many numbers one of this CPU's vectors holds. 0 if there are no kernels."""
    loaded = library(dtype)
    return loaded.lanes() if loaded else 0


def covers(tensor: Tensor, *widths: int) -> bool:
    """Whether there are kernels for this tensor's device and type, and these numbers of channels.

    A kernel reads and writes whole vectors, so any other width would take it outside its arrays.
    """
    size = tensor.is_cpu and lanes(tensor.dtype)
    return bool(size) and all(width % size == 0 for width in widths)


def set_threads(count: int | None) -> None:
    """Give the kernels their own number of threads. With None they take as many as torch has."""
    global _threads
    _threads = count


def threads() -> int:
    return _threads or torch.get_num_threads()


def flops() -> int:
    """The operations of all matrix products that the fp32 kernels have done in this process."""
    loaded = library.cache_info().currsize and library(torch.float32)  # Counting compiles nothing.
    return loaded.flops() if loaded else 0


def run(dtype: torch.dtype, kernel: str, *arguments: Argument) -> None:
    """Call a kernel on all threads.

    C gets an integer as a long, a float as a pointer to a double, a tensor as a pointer to its
    values, a list of tensors as a pointer to such pointers, and None as a null pointer.
    """
    loaded = library(dtype)
    assert loaded is not None
    note("c." + kernel.removesuffix("_forward").removesuffix("_backward"))
    is_recorded = torch.is_grad_enabled()  # inside a Function, only if `create_graph` is set
    kept: list[object] = []  # what the pointers point to, which must outlive the call

    def as_long(value: Argument) -> int:
        if value is None or isinstance(value, int):
            return value or 0
        if isinstance(value, Tensor):
            assert value.is_contiguous() and (value.dtype is dtype or not value.is_floating_point())
            if is_recorded and value.requires_grad:
                raise SqoopError(
                    "The CPU's kernels have no second derivatives. Set execution.path to plain."
                )
            return value.data_ptr()
        held = (
            ctypes.c_double(value)
            if isinstance(value, float)
            else (ctypes.c_long * len(value))(*map(as_long, value))
        )
        kept.append(held)
        return ctypes.addressof(held)

    loaded.run(getattr(loaded, kernel), _Arguments(*map(as_long, arguments)), threads())


def channels_last(maps: Tensor, dtype: torch.dtype) -> Tensor:
    """[B, C, H, W] maps as the [B, H, W, C] that kernels take. This seldom has to copy."""
    return maps.permute(0, 2, 3, 1).to(dtype).contiguous()


def channels_first(maps: Tensor) -> Tensor:
    return maps.permute(0, 3, 1, 2)
