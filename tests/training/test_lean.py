"""The exact savings, held in float64 to the plain layers: outputs, gradients and BN statistics."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from baseline import use_stock_batch_norm
from measure import executed_flops
from sqoop.data.drawing import centres, draw
from sqoop.models import instantiate, per_example
from sqoop.models.folding import BatchNorm
from sqoop.models.layers import Stem
from sqoop.models.nmn import Nmn
from sqoop.models.windows import Glyphs
from sqoop.study.catalogue import MODELS
from sqoop.study.loading import load_study
from sqoop.training.step import set_lean
from support import SPARSE, tiny_run


def scenes(places, size):
    """Glyphs that ink their whole tile, so that no pixel a window misses can go unseen."""
    places = torch.as_tensor(places)
    words = torch.randint(6, places.shape[:2]), torch.randint(2, (len(places), 2))
    rows = torch.cat([words[0], places.flatten(1), words[1]], 1)
    batch = draw(rows, 0.1 + torch.rand(6, 100).double(), size)
    return batch, Glyphs(batch.images, centres(rows))


def disturbed(model):
    """With BN scales of both signs, and biases that light up the background."""
    with torch.no_grad():
        for layer in model.double().modules():
            if isinstance(layer, nn.BatchNorm2d) and layer.affine:
                layer.weight.normal_()
                layer.bias.normal_(0.3)
    return model


def stock(model):
    twin = copy.deepcopy(model)
    use_stock_batch_norm(twin)
    return twin


def assert_same(lean, plain, ours, theirs):
    mix = torch.randn_like(theirs)
    gradients = [
        torch.autograd.grad(y, list(m.parameters()), mix)
        for m, y in ((lean, ours), (plain, theirs))
    ]
    torch.testing.assert_close(
        [ours, gradients[0], lean.state_dict()],
        [theirs, gradients[1], plain.state_dict()],
        rtol=1e-7,
        atol=1e-8,
    )


@given(st.data(), st.sampled_from([48, 50, 64]), st.booleans())
def test_windows_equal_the_dense_stem_wherever_the_glyphs_are(data, size, coords):
    coordinate = st.integers(5, size - 5) | st.sampled_from([5, 6, size - 6, size - 5])
    scene = st.lists(st.tuples(coordinate, coordinate), min_size=5, max_size=5)
    torch.manual_seed(0)
    batch, glyphs = scenes(data.draw(st.lists(scene, min_size=1, max_size=3)), size)
    lean = disturbed(Stem(4, 3, (2, 3), coords=coords))
    plain = stock(lean)
    assert lean._can_window(glyphs)
    assert_same(lean, plain, lean(glyphs), plain(batch.images))


@pytest.mark.parametrize("name", MODELS)
def test_every_lean_model_equals_the_plain_one(name):
    torch.manual_seed(0)
    batch, glyphs = scenes(torch.randint(5, 60, (6, 5, 2)), 64)
    lean = disturbed(instantiate(tiny_run(name, **SPARSE).cell.model, 10, 64))
    plain = stock(lean)
    assert set_lean(lean, True) and lean.stem._can_window(glyphs)
    assert_same(lean, plain, lean(glyphs, batch.questions), plain(batch.images, batch.questions))
    torch.testing.assert_close(
        lean.eval()(glyphs, batch.questions), plain.eval()(batch.images, batch.questions)
    )


@pytest.mark.parametrize("way", ["PATCHES", "ROWS", "WORDS"])
def test_each_per_example_convolution_is_a_convolution(way):
    torch.manual_seed(0)
    cells, table = (torch.randn(*s).double().requires_grad_() for s in [(4, 25, 3), (6, 27, 3)])
    words, (pick, apply) = torch.tensor([5, 0, 5, 2]), getattr(per_example, way)
    ours = apply(cells, pick(table, words), table, 5)
    kernels = table[words].view(4, 3, 3, 3, 3).permute(0, 4, 3, 1, 2)
    pairs = zip(cells.mT.view(4, 3, 5, 5), kernels, strict=True)
    theirs = torch.stack([torch.conv2d(x, k, padding=1) for x, k in pairs]).flatten(2).mT
    mix = torch.randn_like(theirs)
    torch.testing.assert_close(
        *([y, *torch.autograd.grad(y, [cells, table], mix)] for y in (ours, theirs))
    )


@pytest.mark.parametrize(
    ("size", "pools"), [(32, (2,)), (65, (2,)), (64, (1, 2)), (64, (3,)), (64, ())]
)
def test_a_stem_that_windows_do_not_suit_runs_densely(size, pools):
    batch, glyphs = scenes(torch.randint(5, 27, (2, 5, 2)), size)
    stem = Stem(4, 3, pools).double()
    assert torch.equal(stem(glyphs), stem(batch.images))


def test_a_users_subclass_gets_tensors_unless_it_asks_for_glyphs():
    class Mine(Nmn):
        pass

    options = MODELS["tree-find"].defaults | MODELS["tree-find"].fixed
    del options["norm_init"]
    model = Mine(words=10, image_size=64, **options)
    assert not set_lean(model, True)
    Mine.takes_glyphs = True
    assert set_lean(model, True) and not set_lean(model, False)


def test_the_lean_step_does_less_arithmetic():
    run = next(r for r in load_study().runs.values() if r.cell.model.name == "tree-residual")
    assert executed_flops(run, lean=True) < 0.68 * executed_flops(run, lean=False)


def test_batch_norm_keeps_its_digits_over_a_mostly_equal_batch():
    torch.manual_seed(0)
    x = (0.7 + (torch.rand(64, 8, 64, 64) < 0.05)).contiguous(memory_format=torch.channels_last)
    exact = nn.BatchNorm2d(8).double()(x.double())
    assert (BatchNorm(8)(x) - exact).abs().max() < 1e-4
