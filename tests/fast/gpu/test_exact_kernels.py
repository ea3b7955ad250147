"""Every Triton kernel in fp32 against the plain layers in float64.

With no GPU they run in Triton's interpreter, so the pictures are tiny. Each test also says which
kernels must have run, so that none passes by falling back to torch.
"""

import copy

import pytest
import torch
from torch import nn

from exactness import disturbed
from sqoop import build_model
from sqoop.data.drawing import draw, ink, pack
from sqoop.errors import SqoopError
from sqoop.fast import accelerate, gpu_swaps
from sqoop.fast.gpu import calls, drawing, tiles
from sqoop.fast.usage import watching
from sqoop.models.layers import PoolingClassifier, Stem
from sqoop.models.protocols import logits_of
from sqoop.study.catalogue import MODELS

pytestmark = pytest.mark.gpu
SMALL = {"width": 16, "classifier_channels": 16, "classifier_hidden": 16, "dim": 16, "cells": 2}
SMALL |= {"encoder_width": 8, "blocks": 2, "embedding": 8, "g_width": 16}


@pytest.fixture(autouse=True)
def seeded_and_in_fp32(monkeypatch):
    """At these widths fp32 fits a GPU too, and it leaves little rounding to hide a fault in."""
    monkeypatch.setattr(calls, "TRAINING_TYPES", (torch.float32,))
    torch.manual_seed(0)


def outcome(model, call, inputs, training):
    """The output, the state afterwards and, in training, every gradient."""
    first = next(model.parameters())
    given = [x.detach().to(first.device) for x in inputs]
    given = [x.to(first.dtype) if x.is_floating_point() else x for x in given]
    for x, original in zip(given, inputs, strict=True):
        x.requires_grad_(original.requires_grad)
    with torch.set_grad_enabled(training):
        output = logits_of(call(model.train(training), *given))
    found = {"output": output, **model.state_dict()}
    if training:
        learned = dict(model.named_parameters())
        learned |= {f"input {n}": x for n, x in enumerate(given) if x.requires_grad}
        learned = {name: x for name, x in learned.items() if x.requires_grad}
        mix = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output)
        gradients = torch.autograd.grad(output, list(learned.values()), mix, materialize_grads=True)
        found |= {f"gradient of {name}": g for name, g in zip(learned, gradients, strict=True)}
    return {name: tensor.detach().double().cpu().clone() for name, tensor in found.items()}


@pytest.fixture
def exact(card):
    """Asserts that a part is exact in training, and then with the statistics that this has left."""

    def check(part, inputs, kernels, call=nn.Module.__call__, scoring=True):
        plain = copy.deepcopy(disturbed(part).float()).double()
        fast, ran = accelerate(part.to(card), gpu_swaps()), set()
        for training in (True, False) if scoring else (True,):
            with watching(ran):
                ours = outcome(fast, call, inputs, training)
            theirs = outcome(plain, call, inputs, training)
            # A bias before a batch norm or a softmax has a gradient of zero, and only rounding.
            least = 1e-2 * max(t.norm() for name, t in theirs.items() if "tracked" not in name)
            for name, true in theirs.items():
                error = (ours[name] - true).norm() / max(true.norm(), least)
                assert error < 1e-4, (name, training)
        assert ran == {f"triton.{name}" for name in kernels.split()}

    return check


def pictures(kind, batch=3, side=8):
    images = torch.zeros(batch, 3, side, side)
    if kind == "crowded":
        images.normal_()
    elif kind == "border":  # The last picture stays empty.
        images[0, 1, 0, 0] = images[0, 1, -1, 2] = images[1, 0, 3, -1] = images[1, 1, -1, -1] = 0.7
    return images


@pytest.mark.parametrize(
    ("kind", "pools", "coords"),
    [
        ("empty", (2,), True),
        ("crowded", (1,), False),
        ("border", (2,), False),
        ("border", (3,), True),
    ],
)
def test_the_stem(exact, kind, pools, coords):
    exact(Stem(16, 3, pools, outputs=32, coords=coords), [pictures(kind)], "stem")


def test_a_deep_stem_whose_programs_loop_over_tiles_that_end_inside_a_picture(exact, monkeypatch):
    for name, options in tiles.TUNING.items():
        if "programs" in options:
            monkeypatch.setitem(tiles.TUNING, name, options | {"programs": 1})
    exact(Stem(16, 6, (1, 5)), [pictures("border", 5, 12)], "stem", scoring=False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="in fp32 this fits only the interpreter")
def test_a_stem_that_is_wider_than_one_tile(exact):
    exact(Stem(128, 2, (2,)), [pictures("border", 2, 4)], "stem", scoring=False)


def test_the_first_of_equal_pixels_wins_a_pool(exact):
    """Whole numbers give equal sums from unequal patches, so the winner changes the gradient."""
    stem = Stem(16, 1, (1,))
    stem[0].weight.data = torch.randint(-1, 2, (16, 3, 3, 3)).float()
    exact(stem, [(torch.rand(3, 3, 8, 8) < 0.2).float()], "stem")


def test_nan_reaches_the_stems_output(card):
    images = pictures("empty", 1, 4).to(card)
    images[0, 1, 1, 1] = torch.nan
    assert accelerate(Stem(16, 1, ()).to(card), gpu_swaps())(images).isnan().all()


@pytest.mark.parametrize(
    ("batch", "inputs", "side", "kernels"),
    [(16, 18, 4, "peaks head"), (3, 5, 16, "peaks")],
)
def test_the_pooling_classifier(exact, batch, inputs, side, kernels):
    features = torch.randn(batch, inputs, side, side)
    features[:, :, -1] = features[:, :, 0]  # Equal cells tie for a peak.
    exact(PoolingClassifier(inputs, 32, 32), [features.requires_grad_()], kernels)


def small(name, **options):
    sizes = {key: value for key, value in SMALL.items() if key in MODELS[name].options}
    stem = {"stem_layers": 1, "stem_pools": []}
    return build_model(name, words=7, **{"image_size": 4} | sizes | stem | options)


def questions(batch):
    return torch.randint(7, (batch, 3))


class Flat(nn.Module):
    """A classifier through which every cell of the modules' output takes a gradient."""

    def forward(self, features):
        return features.flatten(1) / 8


@pytest.mark.parametrize(
    "name",
    [
        *(f"{wiring}-residual" for wiring in ("tree", "shortcut", "stochastic")),
        *(f"{wiring}-find" for wiring in ("chain", "shortcut", "attention")),
    ],
)
def test_each_wiring_of_modules(exact, name):
    model = small(name)
    model.classifier = Flat()
    exact(model, [pictures("crowded", 3, 4), questions(3)], "stem modules")


def test_modules_with_one_word_only_and_several_tiles_in_a_picture(exact):
    model = small("chain-residual")
    model.classifier = Flat()
    inputs = [pictures("crowded", 2, 16), torch.full((2, 3), 5)]
    exact(model, inputs, "stem modules", scoring=False)


@pytest.mark.parametrize("side", [4, 16])
def test_the_blocks_of_film(exact, side):
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((2, 16, side, side), (2, 64))]
    exact(small("film"), inputs, "film", lambda model, *x: model.run_blocks(*x))


@pytest.mark.parametrize("places", [16, 256])
def test_the_cells_of_mac(exact, places):
    model = small("mac")
    for layer in (model.read_memory, model.read_join, model.write):
        nn.init.normal_(layer.bias, std=0.3)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((3, places, 16), (3, 2, 16))]
    exact(model, inputs, "cells", lambda model, *x: model.reason(*x))


def test_drawing(card, tiny_dataset):
    scenes = pack(tiny_dataset.parts["val"][:5], card), ink(tiny_dataset, card), 32
    torch.testing.assert_close(tuple(drawing.draw(*scenes)), tuple(draw(*scenes)), rtol=0, atol=0)


def freeze(norm):
    """Keep this batch norm on its running statistics, as a model's own `train` method would."""

    def call(model, *inputs):
        norm(model).eval()
        return model(*inputs)

    return call


@pytest.mark.parametrize(
    ("name", "norm", "kernels"),
    [
        ("tree-find", lambda model: model.stem[1], "modules peaks"),
        ("film", lambda model: model.blocks[1].norm, "stem peaks"),
    ],
)
def test_a_gradient_passes_a_frozen_batch_norm_in_torch(exact, name, norm, kernels):
    inputs = [pictures("crowded", 7, 4), questions(7)]
    exact(small(name), inputs, kernels, freeze(norm), scoring=False)


def test_a_gradient_passes_the_classifiers_frozen_batch_norm_in_torch(exact):
    features = torch.randn(16, 16, 4, 4)
    exact(PoolingClassifier(16, 16, 16), [features], "", freeze(lambda m: m.project[1]), False)


def test_a_stem_that_is_frozen_whole_keeps_its_kernels(exact):
    model = small("conv-lstm")
    model.stem.requires_grad_(False)
    exact(model, [pictures("crowded", 7, 4), questions(7)], "stem", freeze(lambda m: m.stem))


def test_modules_whose_input_is_no_relus_output_stay_in_torch(exact):
    model = small("tree-residual")
    model.stem[-1] = nn.GELU()
    exact(model, [pictures("crowded", 7, 4), questions(7)], "peaks")


def doubling(layer, inputs, output):
    return 2 * output


@pytest.mark.parametrize(
    ("name", "layer", "kernels"),
    [
        ("tree-find", "stem.1", "peaks"),
        ("tree-residual", "module", "stem peaks"),
        ("film", "blocks.0.conv", "stem peaks"),
        ("mac", "write", "stem"),
    ],
)
def test_a_part_with_a_hook_stays_in_torch(exact, name, layer, kernels):
    model = small(name)
    model.get_submodule(layer).register_forward_hook(doubling)
    exact(model, [pictures("crowded", 7, 4), questions(7)], kernels, scoring=False)


def test_shapes_that_the_kernels_do_not_cover_stay_in_torch(exact):
    odd, oblong = pictures("crowded", 2, 5), pictures("crowded")[..., :4]
    for images in (odd, oblong, pictures("crowded").requires_grad_()):
        exact(Stem(16, 2, (1,)), [images], "")
    exact(Stem(24, 2, (1,)), [pictures("crowded")], "")
    exact(PoolingClassifier(16, 32, 32), [torch.randn(16, 16, 3, 3)], "")


def test_a_second_backward_pass_or_derivative_is_refused(card):
    stem = accelerate(Stem(16, 1, ()).to(card), gpu_swaps())
    first, second = (stem(pictures("crowded", 2, 4).to(card)).square().sum() for _ in range(2))
    first.backward(retain_graph=True)
    with pytest.raises(SqoopError, match="one backward pass"):
        first.backward()
    with pytest.raises(SqoopError, match="no second derivatives"):
        torch.autograd.grad(second, stem[0].weight, create_graph=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_whole_model(exact, name):
    nmn = "stem modules peaks head" if "classifier_channels" in MODELS[name].options else "stem"
    kernels = {"film": "stem film peaks head", "mac": "stem cells"}.get(name, nmn)
    images = torch.rand(16, 3, 16, 16) * (torch.rand(16, 1, 16, 16) < 0.02)
    model = small(name, image_size=16, stem_layers=6, stem_pools=[2, 4])
    exact(model, [images, questions(16)], kernels)
