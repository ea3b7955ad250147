"""What a model may offer besides logits. One that does gets the matching treatment."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from sqoop.study.measures import NAME
from sqoop.study.settings import TrainingSettings

# What `forward` returns: logits, or logits and a term that training adds to the loss.
Answer = Tensor | tuple[Tensor, Tensor]


def logits_of(answer: Answer) -> Tensor:
    return answer[0] if isinstance(answer, tuple) else answer


@runtime_checkable
class HasStructure(Protocol):
    def structure_parameters(self) -> list[nn.Parameter]:
        """These train at `structure_lr`, with no weight decay."""


@runtime_checkable
class MakesOptimizer(Protocol):
    def make_optimizer(self, settings: Any) -> Any:
        """A torch optimiser, or a list of them, in place of the study's Adam."""


def optimizers_of(model: MakesOptimizer, settings: TrainingSettings) -> list[torch.optim.Optimizer]:
    """The model is not told the number of steps, so that a longer run can go on from a shorter."""
    told = SimpleNamespace(**{key: v for key, v in vars(settings).items() if key != "steps"})
    made = model.make_optimizer(told)
    optimizers = list(made) if isinstance(made, list | tuple) else [made]
    if not optimizers or not all(isinstance(each, torch.optim.Optimizer) for each in optimizers):
        raise TypeError("it must return a torch optimiser, or a list of them")
    return optimizers


def has_own_loss(model: nn.Module) -> bool:
    """Whether it has a method `loss(logits, answers, step)`, in place of the cross entropy."""
    return callable(getattr(type(model), "loss", None))


@runtime_checkable
class AttendsToWords(Protocol):
    def word_attention(self, questions: Tensor) -> Tensor:
        """[B, units, 3]. Kappa looks at the first `kappa_units` units, if the model says so."""


@runtime_checkable
class MixesLayouts(Protocol):
    def layout_logits(self, images: Tensor, questions: Tensor) -> dict[str, Tensor]:
        """The logits of each layout alone, by its name."""


@runtime_checkable
class WeighsTheTree(Protocol):
    def p_tree(self) -> Tensor:
        """The share of the tree in the mixture."""


@runtime_checkable
class ReportsScalars(Protocol):
    def named_scalars(self, images: Tensor, questions: Tensor) -> Mapping[str, Tensor | float]:
        """Numbers of the model's own, by name. Each is one for the batch, or one an example."""


def scalars_of(model: nn.Module, images: Tensor, questions: Tensor) -> dict[str, Tensor]:
    """The batch's mean of each scalar that the model reports."""
    found = model.named_scalars(images, questions) if isinstance(model, ReportsScalars) else {}
    for name in found:
        if not NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a letter and then up to 39 letters, digits and _")
    return {name: torch.as_tensor(value).double().mean() for name, value in found.items()}
