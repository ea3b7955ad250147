"""Recognise plain layers as their constructors left them."""

from torch import nn

from sqoop.models.layers import BatchNorm, Stem


def keeps_size(layer: nn.Module, side: int) -> bool:
    """An ordinary convolution of `side` x `side` that keeps the picture's size."""
    if type(layer) is not nn.Conv2d or layer.padding_mode != "zeros":
        return False
    shape = layer.kernel_size, layer.padding, layer.stride, layer.dilation, layer.groups
    return shape == ((side, side), (side // 2, side // 2), (1, 1), (1, 1), 1)


def is_conv(layer: nn.Module, side: int) -> bool:
    """Such a convolution, with no bias."""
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


def spell(stem: Stem) -> str:
    """A letter a layer: c for a 3x3 convolution, n for batch norm, p for pooling and r for ReLU."""

    def letter(layer: nn.Module) -> str:
        kinds = {"c": is_conv(layer, 3), "n": is_norm(layer), "p": is_pool(layer)}
        return next((k for k in kinds if kinds[k]), "r" if type(layer) is nn.ReLU else "?")

    return "".join(map(letter, stem))
