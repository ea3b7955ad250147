"""Batch norm from its statistics alone: folded into the layer before it."""

from torch import Tensor, nn

from sqoop.models.layers import remember


def exact_product(left: Tensor, right: Tensor) -> Tensor:
    """A batched matrix product that stays in fp32, since statistics are never taken in bf16.

    Autocast leaves operations in place alone. Switching it off here would have the same effect,
    but keep the compiled step out of torch's cache.
    """
    return left.new_zeros(*left.shape[:2], right.shape[2]).baddbmm_(left, right, beta=0)


def scale_and_shift(
    norm: nn.BatchNorm2d, mean: Tensor, variance: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """What `norm` does to a training batch with these statistics. Updates its running ones."""
    remember(norm, mean, variance, count)
    gamma, beta = (norm.weight, norm.bias) if norm.affine else (1, 0)
    scale = gamma * (variance.clamp_min(0) + norm.eps).rsqrt()
    return scale, beta - mean * scale


def fold(
    weight: Tensor, norm: nn.BatchNorm2d, mean: Tensor, covariance: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """The weight and bias of norm(weight x), given the mean and covariance of x over the batch."""
    variance = (exact_product(weight[None], covariance[None])[0] * weight).sum(1)
    scale, shift = scale_and_shift(norm, (weight * mean).sum(1), variance, count)
    return weight * scale[:, None], shift
