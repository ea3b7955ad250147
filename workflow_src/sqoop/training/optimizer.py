"""Adam or AdamW and its learning rates, with all their state in tensors on the device."""

import math
from typing import Any

import torch
from torch import nn

from sqoop.models.protocols import HasStructure
from sqoop.study.settings import TrainingSettings


def make_optimizer(model: nn.Module, settings: TrainingSettings) -> torch.optim.Adam:
    structure = list(model.structure_parameters()) if isinstance(model, HasStructure) else []
    rest = [p for p in model.parameters() if all(p is not other for other in structure)]
    groups = [
        {"params": rest, "lr": settings.lr, "weight_decay": settings.weight_decay},
        {"params": structure, "lr": settings.structure_lr, "weight_decay": 0.0},
    ]
    optimizer = torch.optim.Adam(
        [group for group in groups if group["params"]],
        betas=(settings.beta1, settings.beta2),
        eps=settings.eps,
        decoupled_weight_decay=settings.optimizer == "adamw",
        fused=True,
        capturable=next(model.parameters()).is_cuda,
    )
    for parameter in model.parameters():  # made now, so that a checkpoint can be copied into it
        optimizer.state[parameter] = {
            "step": torch.zeros((), device=parameter.device),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    return optimizer


class Schedule:
    """A linear warm-up, then a constant rate or half a cosine down to zero.

    torch's schedulers count on the host, which a replayed CUDA graph would never see. So with a
    `device`, the rates are tensors on it. Without one they are floats, which any optimiser takes.
    """

    def __init__(
        self,
        optimizers: list[torch.optim.Optimizer],
        settings: TrainingSettings,
        device: torch.device | None,
    ) -> None:
        self._optimizers, self.settings, self._device = optimizers, settings, device
        self.step = torch.zeros((), dtype=torch.long, device=device)
        self._peaks = [float(group["lr"]) for group in self._groups()]
        for group in self._groups() if device else []:
            group["lr"] = torch.zeros((), device=device)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self._optimizers for group in optimizer.param_groups]

    def advance(self) -> None:
        """Set the rates of the step that is about to be taken."""
        warmup, steps = self.settings.warmup_steps, self.settings.steps
        share = ((self.step + 1) / max(1, warmup)).clamp_max(1)
        if self.settings.schedule == "cosine":
            progress = (self.step - warmup).clamp_min(0) / max(1, steps - warmup)
            share = share * (1 + torch.cos(math.pi * progress)) / 2
        for group, peak in zip(self._groups(), self._peaks, strict=True):
            group["lr"] = group["lr"].copy_(peak * share) if self._device else float(peak * share)
        self.step += 1
