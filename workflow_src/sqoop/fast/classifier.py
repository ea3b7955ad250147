"""The pooling classifier, with its wide map made once and never differentiated.

Batch norm's statistics follow from those of the narrow input, so it folds into the convolution.
Only each channel's largest cell then takes a gradient.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sqoop.fast.norm import exact_product, fold
from sqoop.fast.parts import is_conv, is_norm
from sqoop.fast.rows import spread_rows
from sqoop.models.layers import PoolingClassifier, grid_cells

_CACHED = 2**17  # values of the wide map that are made at once


class FoldedClassifier(PoolingClassifier):
    @staticmethod
    def suits(plain: PoolingClassifier) -> bool:
        layers = list(plain.project)
        return len(layers) == 2 and is_conv(layers[0], 1) and is_norm(layers[1])

    def forward(self, features: Tensor) -> Tensor:
        layers: list[Any] = list(self.project)
        conv, norm = layers
        if not norm.training:
            return super().forward(features)
        cells = grid_cells(features).to(conv.weight.dtype)
        count, mean = cells.shape[0] * cells.shape[1], cells.mean((0, 1))
        centred = cells - mean
        covariance = exact_product(centred.mT, centred).sum(0) / count
        weight, bias = fold(conv.weight.flatten(1), norm, mean, covariance, count)
        largest = weight.detach().expand(len(cells), -1, -1) @ centred.detach().mT
        picked = cells.gather(1, largest.max(2).indices[..., None].expand(-1, -1, cells.shape[2]))
        return self.decide(((picked * weight).sum(2) + bias).relu())


class SparseClassifier(FoldedClassifier):
    """For a CPU: gradients written out, with the winning cells summed by index."""

    def forward(self, features: Tensor) -> Tensor:
        layers: list[Any] = list(self.project)
        conv, norm = layers
        weight = conv.weight.flatten(1)
        cells = grid_cells(features).to(weight.dtype).contiguous()
        if norm.training:
            mean, covariance = _Covariance.apply(cells.flatten(0, 1))
            weight, bias = fold(weight, norm, mean, covariance, cells.shape[0] * cells.shape[1])
        else:
            scale = (norm.running_var + norm.eps).rsqrt() * (norm.weight if norm.affine else 1)
            weight = weight * scale[:, None]
            bias = (norm.bias if norm.affine else 0) - norm.running_mean * scale
        return self.decide((_Peaks.apply(cells, weight, torch.is_grad_enabled()) + bias).relu())


class _Covariance(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> tuple[Tensor, Tensor]:
        mean = rows.mean(0)
        centred = (rows - mean)[None]
        ctx.save_for_backward(centred[0])
        return mean, exact_product(centred.mT, centred)[0] / len(rows)

    @staticmethod
    def backward(ctx: Any, of_mean: Tensor, of_covariance: Tensor) -> Tensor:
        (centred,) = ctx.saved_tensors
        both = (of_covariance + of_covariance.T) / len(centred)
        return torch.addmm(of_mean / len(centred), centred, both)


class _Peaks(torch.autograd.Function):
    """The maximum over [B, n, C] cells of each of [channels, C] linear maps."""

    @staticmethod
    def forward(ctx: Any, cells: Tensor, weight: Tensor, learning: bool) -> Tensor:
        batch, count, _ = cells.shape
        countdown = torch.arange(count, 0, -1, dtype=weight.dtype)[:, None]
        peaks, winners = [], []
        for some in cells.split(max(1, _CACHED // (count * len(weight)))):
            wide = (some @ weight.T).to(weight.dtype)
            peaks.append(wide.amax(1))
            if learning:  # these three passes are four times as quick as `max`
                winners.append(wide.eq_(peaks[-1][:, None]).mul_(countdown).amax(1))
        if winners:
            first = (count - torch.cat(winners).long()) % count  # NaN equals nothing
            ctx.save_for_backward(cells, weight, (first + count * torch.arange(batch)[:, None]).T)
        return torch.cat(peaks)

    @staticmethod
    def backward(ctx: Any, of_peaks: Tensor) -> tuple[Tensor, Tensor, None]:
        cells, weight, winners = ctx.saved_tensors  # the winners are [channel, example]
        rows, shares = cells.detach().flatten(0, 1), of_peaks.T.contiguous()
        winners = winners.contiguous()
        (of_cells,) = spread_rows(weight.detach(), winners.numpy(), len(rows), shares)
        of_weight = functional.embedding_bag(winners, rows, mode="sum", per_sample_weights=shares)
        return of_cells.view_as(cells), of_weight, None
