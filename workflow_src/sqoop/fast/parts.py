"""Recognise plain layers as their constructors left them."""

import re
from typing import Any, NamedTuple

from torch import nn

from sqoop.models.film import Block
from sqoop.models.layers import BatchNorm, Stem
from sqoop.models.modules import Find

_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"


def is_hooked(part: nn.Module) -> bool:
    """Whether `part` or a layer in it has a hook, or a method that was replaced on the object.

    A fast form does not call the layers in it one by one, so it would skip such code.
    """
    if any(getattr(nn.modules.module, f"_global{name}") for name in _HOOKS):
        return True
    return any(
        (name in _HOOKS and value) or callable(getattr(type(layer), name, None))
        for layer in part.modules()
        for name, value in vars(layer).items()
    )


def keeps_size(layer: nn.Module, side: int) -> bool:
    """Whether `layer` is an ordinary convolution of `side` x `side` that keeps a picture's size."""
    if type(layer) is not nn.Conv2d or layer.padding_mode != "zeros":
        return False
    shape = layer.kernel_size, layer.padding, layer.stride, layer.dilation, layer.groups
    return shape == ((side, side), (side // 2, side // 2), (1, 1), (1, 1), 1)


def is_conv(layer: nn.Module, side: int) -> bool:
    """Whether `layer` is a convolution of `side` x `side` that keeps the size and has no bias."""
    return keeps_size(layer, side) and layer.bias is None


def is_linear(layer: nn.Module) -> bool:
    return type(layer) is nn.Linear and layer.bias is not None


def is_norm(layer: nn.Module) -> bool:
    return type(layer) is BatchNorm and layer.track_running_stats and layer.momentum is not None


def is_pool(layer: nn.Module) -> bool:
    if type(layer) is not nn.MaxPool2d:
        return False
    shape = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.ceil_mode
    return shape == (2, 2, 0, 1, False)


def is_stem(stem: nn.Module) -> bool:
    """Whether `stem` is a `Stem` whose layers are 3x3 conv, batch norm, maybe a pool, ReLU."""

    def letter(layer: nn.Module) -> str:
        kinds = {"c": is_conv(layer, 3), "n": is_norm(layer), "p": is_pool(layer)}
        return next((k for k in kinds if kinds[k]), "r" if type(layer) is nn.ReLU else "?")

    return type(stem) is Stem and bool(re.fullmatch("(cnp?r)+", "".join(map(letter, stem))))


class Stage(NamedTuple):
    """A convolution of the stem, with its batch norm and its ReLU, and with or without pooling."""

    conv: nn.Conv2d
    norm: nn.BatchNorm2d
    pools: bool


def stages_of(stem: Stem) -> list[Stage]:
    layers: list[Any] = list(stem)
    return [
        Stage(layer, layers[at + 1], isinstance(layers[at + 2], nn.MaxPool2d))
        for at, layer in enumerate(layers)
        if isinstance(layer, nn.Conv2d)
    ]


def is_projection(layers: nn.Module) -> bool:
    """Whether `layers` are the 1x1 convolution and batch norm that open the pooling classifier."""
    if type(layers) is not nn.Sequential or len(layers) != 2:
        return False
    return is_conv(layers[0], 1) and is_norm(layers[1])


def is_find(module: nn.Module) -> bool:
    if type(module) is not Find or not (keeps_size(module.join, 1) and keeps_size(module.conv, 3)):
        return False
    return module.join.bias is not None and module.conv.bias is not None


def is_block(block: nn.Module) -> bool:
    """Whether `block` is one of FiLM's, with the layers that its constructor gave it."""
    if type(block) is not Block or not (keeps_size(block.project, 1) and keeps_size(block.conv, 3)):
        return False
    return block.project.bias is not None and is_norm(block.norm) and not block.norm.affine
