"""What stands between torch and a kernel: the inputs that kernels suit, and how they are called.

A kernel checks nothing and reads raw memory. So each operation's file has a function `covers`, made
of the tests below, and whatever that refuses is left to torch.
"""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

from sqoop.errors import SqoopError
from sqoop.fast.usage import note

F = TypeVar("F", bound=Callable[..., Any])

LARGEST_BATCH = 512  # Some kernels hold a value of every picture in one tile.
WIDEST_MODULE = 64  # A module's kernels hold three matrices of width x width in registers.
# In fp32, the backward kernels would need up to 257 KB of shared memory, which no card has.
TRAINING_TYPES = (torch.bfloat16,)


def is_on_card(tensor: Tensor) -> bool:
    """Whether `tensor` is on the current GPU, which is where Triton launches."""
    return tensor.is_cuda and tensor.device.index == torch.cuda.current_device()


def card() -> tuple[int, int]:
    """The current GPU's compute capability."""
    properties = torch.cuda.get_device_properties(torch.cuda.current_device())
    return properties.major, properties.minor


def is_tile(size: int, largest: int = 4096) -> bool:
    """Whether `size` can be a side of a tile in a matrix product: a power of two, from 16 up."""
    return 16 <= size <= largest and size & (size - 1) == 0


def compute_dtype(like: Tensor) -> torch.dtype:
    """The type in which maps are stored and multiplied. Every sum is taken in fp32."""
    device = like.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32


def takes(x: Tensor, parameters: Iterable[Tensor]) -> bool:
    """Whether the batch `x` is on the card in bf16 or fp32, and `parameters` are fp32 and dense."""
    types = torch.bfloat16, torch.float32
    if not (is_on_card(x) and x.dtype in types and compute_dtype(x) in types):
        return False
    return 1 <= len(x) <= LARGEST_BATCH and all(
        p.dtype == torch.float32 and (p.ndim == 4 or p.is_contiguous()) for p in parameters
    )


def is_module_map(h: Tensor, width: int) -> bool:
    """Whether `h` is a square map of `width` channels, which tiles of whole rows can cover."""
    if h.ndim != 4 or h.shape[1:] != (width, h.shape[2], h.shape[2]):
        return False
    return is_tile(width, WIDEST_MODULE) and is_tile(h.shape[2] ** 2)


def can_differentiate(
    tensors: Iterable[Tensor], dtype: torch.dtype, norms: Iterable[nn.Module] = ()
) -> bool:
    """Whether none of an operation's input `tensors` takes a gradient, or its kernels can give it.

    The backward kernels need maps in bf16, and cannot pass a frozen batch norm.
    """
    if not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)):
        return True
    return dtype in TRAINING_TYPES and all(norm.training for norm in norms)


def operation(name: str) -> Callable[[F], F]:
    """Mark the function that launches an operation's kernels.

    Records then name it, and torch.compile leaves it alone and compiles what lies around it.
    """

    def mark(launch: F) -> F:
        @wraps(launch)
        def noted(*arguments: Any) -> Any:
            note(f"triton.{name}")
            return launch(*arguments)

        return cast(F, torch.compiler.disable(noted))

    return mark


def only_once(backward: F) -> F:
    """Refuse a second derivative, and a second backward pass after the first has freed its maps."""

    @wraps(backward)
    def guarded(ctx: Any, *gradients: Tensor) -> Any:
        if torch.is_grad_enabled() or getattr(ctx, "is_spent", False):
            raise SqoopError("The GPU's kernels take one backward pass, and no second derivatives.")
        ctx.is_spent = True
        return backward(ctx, *gradients)

    return cast(F, guarded)
