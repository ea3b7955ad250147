"""Hold a fast layer to the plain one in float64: outputs, gradients and BN statistics."""

import copy

import torch
from torch import nn

from sqoop.fast import accelerate
from sqoop.models.layers import BatchNorm


def disturbed(model):
    """With BN scales of both signs, and biases that light up the background."""
    with torch.no_grad():
        for layer in model.double().modules():
            if isinstance(layer, nn.BatchNorm2d) and layer.affine:
                layer.weight.normal_()
                layer.bias.normal_(0.3)
    return model


def twins(model, swaps):
    """The model accelerated, and a plain copy with torch's own batch norm."""
    plain = copy.deepcopy(disturbed(model))
    for layer in plain.modules():
        if isinstance(layer, BatchNorm):
            layer.__class__ = nn.BatchNorm2d
    return accelerate(model, swaps), plain


def assert_same(lean, plain, ours, theirs, inputs=()):
    mix = torch.randn_like(theirs)
    gradients = [
        torch.autograd.grad(y, [*m.parameters(), *inputs], mix)
        for m, y in ((lean, ours), (plain, theirs))
    ]
    torch.testing.assert_close(
        [ours, gradients[0], lean.state_dict()],
        [theirs, gradients[1], plain.state_dict()],
        rtol=1e-7,
        atol=1e-8,
    )
