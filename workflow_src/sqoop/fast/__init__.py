"""Exact shortcuts. Each is a subclass of a plain layer that computes the same with less work."""

import torch
from torch import nn

from sqoop.fast import classifier, encoder, fused, gpu, layers, mac, modules, nmn, patches, relnet
from sqoop.fast.native import calls
from sqoop.fast.parts import is_hooked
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

# Products that the equations repeat, or take of zeros, are done once or not at all. These forms are
# plain torch with fixed shapes, so they also suit a compiler and a CUDA graph.
ANYWHERE: Swaps = {
    Nmn: nmn.BatchedNmn,
    AttentionNmn: nmn.BatchedAttentionNmn,
    StochasticNmn: nmn.BatchedStochasticNmn,
    Find: modules.HalfFind,
    Mac: mac.FactoredMac,
    RelNet: relnet.FactoredRelNet,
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
    return NATIVE if calls.library(torch.float32) else ANYWHERE | {Mac: mac.FusedMac}


def gpu_swaps() -> Swaps:
    """The Triton kernels, for a card that `gpu.suits_card`."""
    from sqoop.fast.gpu.swaps import KERNELS

    return ANYWHERE | KERNELS


def swaps_for(device: torch.device) -> Swaps:
    if device.type == "cpu":
        return cpu_swaps()
    return gpu_swaps() if gpu.suits_card(device) else ANYWHERE


def accelerate(model: nn.Module, swaps: Swaps | None = None) -> nn.Module:
    """Give every known part of `model` its faster form, in place, by default for its device.

    Only the part's class changes, so parameters and `state_dict` keys stay. A subclass may compute
    anything and is left alone, as is a part whose layers were edited or have hooks. The exception
    is a model that is `like` a built-in one and overrides none of its inner methods.
    """
    if swaps is None:
        swaps = swaps_for(next(model.parameters(), torch.empty(0)).device)
    for part in model.modules():  # parents first, so each is checked while its layers are plain
        faster = swaps.get(type(part)) or beneath_subclass(part, swaps)
        if faster and not is_hooked(part) and getattr(faster, "suits", lambda _: True)(part):
            part.__class__ = faster
    return model
