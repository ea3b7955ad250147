"""Adam on all of the kernels' threads."""

from typing import Any

import numpy as np
import torch

from sqoop.fast.native.calls import run


class NativeAdam(torch.optim.Adam):
    """For fp32 parameters whose state exists already. Gradients have their parameters' layout."""

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            structs = [self._struct(p) for p in group["params"] if p.grad is not None]
            settings = group["lr"], *group["betas"], group["eps"], group["weight_decay"]
            table, total = (
                torch.from_numpy(np.array(structs, np.int64)),
                sum(s[-1] for s in structs),
            )
            arguments = len(table), table, total, *map(float, settings)
            run(torch.float32, "adam_step", *arguments, group["decoupled_weight_decay"])

    def _struct(self, parameter: Any) -> list[int]:
        """The `Parameter` of adam.c."""
        state = self.state[parameter]
        tensors = parameter, parameter.grad, state["exp_avg"], state["exp_avg_sq"], state["step"]
        return [*(tensor.data_ptr() for tensor in tensors), parameter.numel()]
