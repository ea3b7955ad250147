"""A linear layer on all of the kernels' threads."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sqoop.fast.native.calls import covers, run

FEWEST_PRODUCTS = 2**22  # below this many multiplications, torch's own call is quicker


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`."""
    if weight.ndim != 2 or not _gains(input, weight.T):
        return functional.linear(input, weight, bias)
    y = _Linear.apply(input.reshape(-1, input.shape[-1]), weight)
    return (y if bias is None else y.add_(bias)).view(*input.shape[:-1], -1)


def product(a: Tensor, b: Tensor) -> Tensor:
    """[..., k] times [k, n], for use inside a Function. A transposed matrix is not copied."""
    if not _gains(a, b):
        return a @ b
    matrices = a.flatten(0, -2) if a.ndim > 1 else a[None], b
    stored = [(t.T, True) if t.T.is_contiguous() else (t.contiguous(), False) for t in matrices]
    c = a.new_empty(*a.shape[:-1], b.shape[1])
    run(c.dtype, "matrix_product", len(matrices[0]), b.shape[1], len(b), *stored[0], *stored[1], c)
    return c


def _gains(a: Tensor, b: Tensor) -> bool:
    """torch keeps the small products, those in bf16, and those for which it has an error."""
    is_large = a.numel() * b.shape[1] >= FEWEST_PRODUCTS
    fits = is_large and a.shape[-1] == len(b) and a.dtype is b.dtype
    return fits and covers(b) and not torch.is_autocast_enabled("cpu")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight.T)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, Tensor]:
        x, weight = ctx.saved_tensors
        return product(dy, weight) if ctx.needs_input_grad[0] else None, product(dy.T, x)
