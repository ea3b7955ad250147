"""A linear layer on all of the kernels' threads."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sqoop.fast.native.calls import covers, run

FEWEST_PRODUCTS = 2**22  # below this many multiplications, torch's own call is quicker


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, which is left small products and those in bf16."""
    is_large = weight.ndim == 2 and input.numel() * len(weight) >= FEWEST_PRODUCTS
    fits = is_large and input.shape[-1] == weight.shape[1] and input.dtype is weight.dtype
    if not (fits and covers(weight)) or torch.is_autocast_enabled("cpu"):
        return functional.linear(input, weight, bias)
    y = _Linear.apply(input.reshape(-1, input.shape[-1]), weight)
    return (y if bias is None else y.add_(bias)).view(*input.shape[:-1], -1)


def _product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b. A transposed matrix is read where it lies."""
    stored = [(t.T, True) if t.T.is_contiguous() else (t.contiguous(), False) for t in (a, b)]
    c = a.new_empty(len(a), b.shape[1])
    run(c.dtype, "matrix_product", *c.shape, len(b), *stored[0], *stored[1], c)
    return c


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight.T)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, Tensor]:
        x, weight = ctx.saved_tensors
        return _product(dy, weight) if ctx.needs_input_grad[0] else None, _product(dy.T, x)
