"""Hold a fast form to the plain model: in a few steps of training, and in its answers."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sqoop.data.drawing import Batch
from sqoop.models.protocols import AttendsToWords, MixesLayouts, logits_of, scalars_of
from sqoop.storage import Array
from sqoop.training.evaluation import all_finite, evaluating
from sqoop.training.modes import Stepper
from sqoop.training.step import same_random_numbers

CHECK_STEPS = 5  # the known way to get NaN weights from a compiled step takes four
# How far off the plain step's each quantity may be, beyond what rounding explains.
_SLACK = {"loss": 0.05, "gradient": 0.1, "bn_update": 0.02, "travel": 0.2}
_PARAMETER_SLACK = 0.5  # a gradient that is left at zero is 1 off, and one of the wrong sign 2
_SCORING_SLACK = 1e-3  # of an output's largest value; both sides are in fp32


class DisagreementError(Exception):
    """The fast step does not compute what the plain one does."""


@dataclass(frozen=True)
class Trial:
    loss: Tensor  # of the first step
    gradients: dict[str, Tensor]  # of the first step, by parameter
    bn_update: Tensor  # what the first step added to batch norm's running statistics
    travel: Tensor  # how far the weights moved over all steps
    finite: bool

    @property
    def gradient(self) -> Tensor:
        return _flat(list(self.gradients.values()))


def take_trial(stepper: Stepper, batches: Array) -> Trial:
    """Take a step on each of `batches`, then put the stepper back as it was."""
    parameters = dict(stepper.model.named_parameters())
    running = [b for name, b in stepper.model.named_buffers() if "running_" in name]
    running.append(torch.zeros(1, device=stepper.device))  # for a model that has none
    start, first_statistics = _flat(list(parameters.values())), _flat(running)
    with stepper.rehearsal():
        stepper.queue(batches)
        stepper()
        loss = _flat([stepper.loss_sum])
        gradients = {
            name: torch.zeros_like(p) if p.grad is None else p.grad.clone()
            for name, p in parameters.items()
        }
        bn_update = _flat(running) - first_statistics
        for _ in batches[1:]:
            stepper()
        travel = (_flat(list(parameters.values())) - start).norm()
        return Trial(loss, gradients, bn_update, travel, all_finite(stepper.model))


def require_agreement(fast: Trial, plain: Trial, rounded: Trial) -> None:
    """Raise DisagreementError unless `fast` is about as near to `plain` as `rounded` is.

    `rounded` is the plain step in the fast one's precision. bf16 alone moves some models'
    gradients a lot, so its distance from `plain` sets the tolerance.
    """
    if not fast.finite:
        raise DisagreementError(f"weights are not finite after {CHECK_STEPS} steps")
    for name, slack in _SLACK.items():
        exact = getattr(plain, name)
        error, noise = (_distance(getattr(t, name), exact, exact.norm()) for t in (fast, rounded))
        # The bound stays under 100% if the noise permits, so that a quantity stuck at zero fails.
        _require(f"its {name}", error, min(2 * noise + slack, max(0.9, 1.25 * noise)))
    # In the whole gradient, a fault in parameters with small gradients would be lost.
    for name, scale in _gradient_scales(plain).items():
        exact = plain.gradients[name]
        error, noise = (_distance(t.gradients[name], exact, scale) for t in (fast, rounded))
        _require(f"the gradient of {name}", error, 2 * noise + _PARAMETER_SLACK)


def require_same_scores(fast: nn.Module, plain: nn.Module, batch: Batch) -> None:
    """Raise DisagreementError unless both models, which have equal weights, score `batch` alike."""
    found = _scored_outputs(fast, batch)
    for name, exact in _scored_outputs(plain, batch).items():
        allowed = _SCORING_SLACK * float(exact.nan_to_num().abs().max().clamp_min(0.1))
        if not torch.allclose(found[name], exact, rtol=0, atol=allowed, equal_nan=True):
            error = float((found[name] - exact).abs().max())
            raise DisagreementError(f"its {name} in scoring are {error:.2g} off the plain model's")


def _scored_outputs(model: nn.Module, batch: Batch) -> dict[str, Tensor]:
    """Everything that a record takes from the model."""
    images, questions, _ = batch
    with evaluating(model), same_random_numbers(images.device):
        found = {"logits": logits_of(model(images, questions))}
        found |= {f"values of {k}": v for k, v in scalars_of(model, images, questions).items()}
        if isinstance(model, MixesLayouts):
            found |= {f"{k} logits": v for k, v in model.layout_logits(images, questions).items()}
        if isinstance(model, AttendsToWords):
            found["attention weights"] = model.word_attention(questions)
    return {name: value.double() for name, value in found.items()}


def settle_statistics(model: nn.Module, batch: Batch) -> None:
    """Give batch norms the statistics of `batch`. With their first ones, inputs hardly count."""
    for layer in model.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
    with torch.no_grad(), same_random_numbers(batch.images.device):
        model.train()(batch.images, batch.questions)


def _gradient_scales(plain: Trial) -> dict[str, Tensor]:
    """The size against which each parameter's error is measured.

    It is the norm of its gradient, with a floor. A bias before a batch norm or a softmax has a
    gradient of zero, so whatever is computed for it is only rounding.
    """
    norms = {name: gradient.double().norm() for name, gradient in plain.gradients.items()}
    layers: dict[str, list[Tensor]] = {}
    for name, norm in norms.items():
        layers.setdefault(name.rpartition(".")[0], []).append(norm)
    least = 1e-5 * max(norms.values())
    return {
        name: max(norm, 0.02 * max(layers[name.rpartition(".")[0]]), least)
        for name, norm in norms.items()
    }


def _distance(value: Tensor, exact: Tensor, scale: Tensor) -> float:
    return float((value - exact).double().norm() / scale.clamp_min(1e-12))


def _require(what: str, error: float, allowed: float) -> None:
    if not error <= allowed:
        raise DisagreementError(
            f"{what} is {error:.0%} off the plain step's, where {allowed:.0%} is allowed"
        )


def _flat(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).double()
