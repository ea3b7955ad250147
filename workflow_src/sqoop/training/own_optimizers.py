"""The optimisers that a model makes for itself, whose state may be anything that torch can save."""

import inspect
import io
from collections.abc import Callable

import torch
from torch import Tensor


def step_with(optimizer: torch.optim.Optimizer, find_gradients: Callable[[], Tensor]) -> None:
    """Take one step. An optimiser that needs a closure, such as L-BFGS, is given one."""
    closure = inspect.signature(optimizer.step).parameters.get("closure")
    if closure and closure.default is closure.empty:
        optimizer.step(find_gradients)  # type: ignore[arg-type]
    else:
        optimizer.step()


def pack_states(optimizers: list[torch.optim.Optimizer]) -> Tensor:
    """The optimisers' states as bytes, which a checkpoint can hold beside its other tensors."""
    packed = io.BytesIO()
    torch.save([optimizer.state_dict() for optimizer in optimizers], packed)
    return torch.frombuffer(bytearray(packed.getvalue()), dtype=torch.uint8)


def unpack_states(optimizers: list[torch.optim.Optimizer], packed: Tensor) -> None:
    states = torch.load(io.BytesIO(packed.numpy().tobytes()), "cpu", weights_only=True)
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict(state)
