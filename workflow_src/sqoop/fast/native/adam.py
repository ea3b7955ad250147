"""Adam on all of the kernels' threads."""

from typing import Any

import numpy as np
import torch
from torch import nn

from sqoop.fast.native.calls import run


class NativeAdam(torch.optim.Adam):
    """For an optimiser whose state exists already, as `make_optimizer` leaves it."""

    @staticmethod
    def suits(model: nn.Module) -> bool:
        """Whether all parameters are fp32 and have no gaps in memory.

        torch then lays out each gradient like its parameter, so the kernel can ignore shapes.
        """
        layouts = torch.contiguous_format, torch.channels_last
        return all(
            p.dtype is torch.float32 and any(p.is_contiguous(memory_format=f) for f in layouts)
            for p in model.parameters()
        )

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            structs = [self._struct(p) for p in group["params"] if p.grad is not None]
            settings = group["lr"], *group["betas"], group["eps"], group["weight_decay"]
            table = torch.from_numpy(np.array(structs, np.int64))
            total = sum(struct[-1] for struct in structs)
            rates, decoupled = map(float, settings), group["decoupled_weight_decay"]
            run(torch.float32, "adam_step", len(table), table, total, *rates, decoupled)

    def _struct(self, parameter: Any) -> list[int]:
        """The `Parameter` of adam.c."""
        state = self.state[parameter]
        tensors = parameter, parameter.grad, state["exp_avg"], state["exp_avg_sq"], state["step"]
        return [*(tensor.data_ptr() for tensor in tensors), parameter.numel()]
