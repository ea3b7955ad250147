"""Exact shortcuts. Each is a subclass of a plain layer that computes the same with less work."""

import torch
from torch import nn

from sqoop.fast import (
    classifier,
    encoder,
    fused,
    layers,
    mac,
    modules,
    nmn,
    patches,
    relnet,
    windows,
)
from sqoop.fast.native import calls
from sqoop.fast.subclasses import beneath_subclass
from sqoop.models.attention import AttentionNmn
from sqoop.models.encoder import Encoder
from sqoop.models.film import Block
from sqoop.models.layers import BatchNorm, PoolingClassifier, Stem
from sqoop.models.mac import Mac
from sqoop.models.modules import Find, Residual
from sqoop.models.nmn import Nmn
from sqoop.models.relnet import RelNet
from sqoop.models.stochastic import StochasticNmn

Swaps = dict[type[nn.Module], type[nn.Module]]

# Products that the equations repeat, or take of zeros, are done once or not at all.
ANYWHERE: Swaps = {
    Nmn: nmn.BatchedNmn,
    AttentionNmn: nmn.BatchedAttentionNmn,
    StochasticNmn: nmn.BatchedStochasticNmn,
    Find: modules.HalfFind,
    Residual: modules.RowResidual,
    Mac: mac.FactoredMac,
    RelNet: relnet.FactoredRelNet,
}
# For a compiler or a CUDA graph: every shape is fixed, and no value is read on the host.
STATIC: Swaps = ANYWHERE | {
    Stem: windows.WindowedStem,
    PoolingClassifier: classifier.FoldedClassifier,
}
# For eager code on a CPU, with the kernels of `native/`. Shapes may follow the batch.
NATIVE: Swaps = ANYWHERE | {
    Stem: patches.DistinctStem,
    PoolingClassifier: classifier.SparseClassifier,
    Residual: fused.FusedResidual,
    Find: fused.FusedFind,
    Block: fused.FusedBlock,
    Mac: mac.FusedMac,
    Encoder: encoder.PrefixEncoder,
    BatchNorm: layers.NativeBatchNorm,
    nn.Conv2d: layers.WinogradConv,
    nn.Linear: layers.NativeLinear,
}


def cpu_swaps() -> Swaps:
    """The kernels, which this compiles if need be. With no compiler, the best that torch can do."""
    return NATIVE if calls.library(torch.float32) else STATIC | {Mac: mac.FusedMac}


def accelerate(model: nn.Module, swaps: Swaps | None = None) -> nn.Module:
    """Give every known part of `model` its faster form, in place, by default for its device.

    Only the part's class changes, so parameters and `state_dict` keys stay. A subclass may compute
    anything and is left alone, as is a part whose layers were edited. The exception is a model
    that is `like` a built-in one and overrides none of its inner methods.
    """
    if swaps is None:
        swaps = STATIC if any(p.is_cuda for p in model.parameters()) else cpu_swaps()
    for part in model.modules():  # parents first, so each is checked while its layers are plain
        faster = swaps.get(type(part)) or beneath_subclass(part, swaps)
        if faster and getattr(faster, "suits", lambda _: True)(part):
            part.__class__ = faster
    return model


def takes_glyphs(model: nn.Module) -> bool:
    """Whether all that `model` does with its images is to hand them to windowed stems."""
    cls = type(model)
    # The attribute is not inherited, because a subclass's `forward` may expect a tensor.
    promised = cls.__module__.startswith("sqoop.") or vars(cls).get("takes_glyphs")
    stems = [part for part in model.modules() if isinstance(part, Stem)]
    return bool(promised and stems) and all(type(s) is windows.WindowedStem for s in stems)
