"""Each C kernel against the plain layer in float64, on random shapes.

Every test also checks whether its kernel ran: it must for widths that are a multiple of the CPU's
vector, and torch must take over for the others.
"""

import copy
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from exactness import assert_same, twins
from sqoop.errors import SqoopError
from sqoop.fast import NATIVE, accelerate, patches
from sqoop.fast.native import calls, conv, linear
from sqoop.fast.native.adam import NativeAdam
from sqoop.fast.native.numbering import number_patches, number_pixels
from sqoop.models.film import Block
from sqoop.models.layers import BatchNorm, PoolingClassifier, Stem
from sqoop.models.modules import Find, Residual
from sqoop.models.nmn import split
from sqoop.study.settings import TrainingSettings
from sqoop.training.optimizer import make_optimizer

WIDTHS = st.sampled_from([8, 16, 24, 40, 64, 3, 13])
BATCHES = st.sampled_from([1, 2, 5, 19])
GRIDS = st.tuples(st.integers(1, 11), st.integers(2, 11))


@pytest.fixture(autouse=True)
def three_threads_and_small_pieces(monkeypatch):
    monkeypatch.setattr(calls, "_threads", 3)
    monkeypatch.setattr(conv, "TILES_IN_A_PIECE", 12)
    monkeypatch.setattr(linear, "FEWEST_PRODUCTS", 0)


@contextmanager
def using(kernel, *widths):
    torch.manual_seed(0)
    library = calls.library(torch.float64)
    with mock.patch.object(library, "run", wraps=library.run) as run:
        yield
    ran = {call.args[0].__name__ for call in run.call_args_list}
    assert (kernel in ran) == all(width % library.lanes() == 0 for width in widths)


def maps(batch, width, grid):
    return torch.randn(batch, width, *grid, dtype=torch.float64, requires_grad=True)


def assert_layer_is_exact(layer, *inputs):
    """In training, and then with the running statistics that this has left."""
    lean, plain = twins(layer, NATIVE)
    learned = [x for x in inputs if x.requires_grad]
    for training in (True, False):
        outputs = (model.train(training)(*inputs) for model in (lean, plain))
        assert_same(lean, plain, *outputs, learned)


@given(BATCHES, WIDTHS, WIDTHS, GRIDS, st.booleans())
@example(3, 64, 64, (16, 16), False)
def test_a_convolution(batch, inputs, outputs, grid, bias):
    with using("conv_backward", inputs, outputs):
        layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)
        assert_layer_is_exact(layer, maps(batch, inputs, grid))


@given(BATCHES, WIDTHS, GRIDS, st.booleans())
def test_batch_norm(batch, width, grid, affine):
    with using("norm_backward", width):
        assert_layer_is_exact(BatchNorm(width, affine=affine), maps(batch, width, grid))


@given(BATCHES, WIDTHS, GRIDS)
def test_a_block_of_film(batch, width, grid):
    with using("join_backward", width):
        modulation = maps(batch, width, (1, 1)), maps(batch, width, (1, 1))
        assert_layer_is_exact(Block(width), maps(batch, width, grid), *modulation)


@pytest.mark.parametrize(("kind", "kernel"), [(Residual, "residual"), (Find, "conv")])
@given(BATCHES, WIDTHS, GRIDS, st.sampled_from([1, 2, 7]))
@example(1, 64, (16, 16), 1)
def test_a_tree_of_modules(kind, kernel, batch, width, grid, words):
    with using(f"{kernel}_backward", width):
        lean, plain = twins(kind(7, width), NATIVE)
        h, ids = maps(batch, width, grid), torch.randint(words, (3 * batch,))
        leaves, root = split(lean.parametrize(ids), [2 * batch, batch])
        first, second, third = split(plain.parametrize(ids), [batch] * 3)
        theirs = plain(third, plain(first, h), plain(second, h))
        assert_same(lean, plain, lean(root, *lean.leaves(leaves, h)), theirs, [h])


def test_residual_calls_whose_outputs_are_dropped_leave_the_gradient_alone():
    with using("residual_backward"):
        lean, plain = twins(Residual(3, 8), NATIVE)
        h, ids = maps(4, 8, (3, 3)), torch.randint(3, (4,))

        def output(module):
            gamma = module.parametrize(ids)
            with torch.no_grad():
                module(gamma, h)
            return [module(gamma, h * scale) for scale in (1, 2, 3)][1]

        assert_same(lean, plain, output(lean), output(plain), [h])


def test_a_word_that_a_residual_module_lacks_is_refused():
    module = accelerate(Residual(3, 16), NATIVE)
    with pytest.raises(IndexError, match="beyond the module's 3 words"):
        module(module.parametrize(torch.tensor([3])), torch.zeros(1, 16, 2, 2))


@given(BATCHES, WIDTHS, st.sampled_from([8, 64, 88, 5]), GRIDS)
def test_the_classifiers_peaks(batch, inputs, wide, grid):
    with using("peaks_backward", wide):
        classifier = PoolingClassifier(inputs, wide, 4)
        classifier.decide = nn.Identity()  # whose batch norm would refuse a batch of 1
        assert_layer_is_exact(classifier, maps(batch, inputs, grid))


def sparse_pictures(batch, grid):
    lit = torch.rand(batch, 1, *grid) < 0.1
    return torch.randint(3, (batch, 3, *grid)).double() * lit


@given(
    BATCHES,
    WIDTHS,
    st.tuples(st.integers(8, 21), st.integers(8, 21)),
    st.sets(st.integers(1, 3), max_size=2),
    st.booleans(),
    st.sampled_from([0.6, 100]),
)
def test_the_stems_tables(batch, width, grid, pools, coords, worthwhile):
    with using("table_backward", width), mock.patch.object(patches, "WORTHWHILE", worthwhile):
        stem = Stem(width, 3, pools, outputs=2 * width if width % 8 == 0 else None, coords=coords)
        assert_layer_is_exact(stem, sparse_pictures(batch, grid))


@given(BATCHES, WIDTHS, st.tuples(st.integers(4, 13), st.integers(4, 13)), st.booleans())
def test_a_stem_on_pictures_that_repeat_nothing(batch, width, grid, coords):
    with using("pool_backward", width):
        noise = maps(batch, 3, grid).detach()
        assert_layer_is_exact(Stem(width, 2, (1,), coords=coords), noise)


@given(BATCHES, st.tuples(st.integers(2, 15), st.integers(2, 15)), st.sampled_from([2, 3]))
def test_numbers_are_equal_exactly_where_patches_are(batch, grid, side):
    torch.manual_seed(0)
    pixels = sparse_pictures(batch, grid).permute(0, 2, 3, 1).contiguous()
    colours = number_pixels(pixels, torch.zeros_like(pixels[:1]))
    assert torch.equal(colours.keys[colours.ids[1:]], pixels)
    found, stride = number_patches(colours, side), 4 - side
    padded = functional.pad(colours.ids, [side - 2] * 4, value=len(colours.keys))
    expected = padded.unfold(1, side, stride).unfold(2, side, stride).flatten(3)
    assert torch.equal(found.keys[found.ids], expected)
    for numbers in (colours, found):
        assert len(numbers.keys.unique(dim=0)) == len(numbers.keys)
        counts = np.bincount(numbers.ids[1:].flatten(), minlength=len(numbers.keys))
        assert numbers.counts.tolist() == counts.tolist()


@given(*[st.sampled_from([1, 7, 64, 70, 200])] * 3, st.booleans())
def test_a_linear_layer_of_any_size(rows, inputs, outputs, bias):
    with using("matrix_product"):
        x = torch.randn(2, rows, inputs, dtype=torch.float64, requires_grad=True)
        assert_layer_is_exact(nn.Linear(inputs, outputs, bias), x)


@pytest.mark.parametrize("optimizer", ["adam", "adamw"])
def test_adam_moves_the_weights_as_torchs_does(optimizer):
    torch.manual_seed(0)
    ours = nn.ModuleList([nn.Conv2d(3, 5, 3), nn.Linear(301, 257), nn.Linear(1, 1)])
    theirs = copy.deepcopy(ours.to(memory_format=torch.channels_last))
    settings = TrainingSettings(optimizer=optimizer, lr=0.01, weight_decay=0.1, eps=1e-3)
    optimizers = [make_optimizer(model, settings) for model in (ours, theirs)]
    optimizers[0].__class__ = NativeAdam
    for step in range(6):
        for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
            a.grad = b.grad = None if step == 2 and a.ndim == 1 else torch.randn_like(a)
        for each in optimizers:
            each.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-6)
    torch.testing.assert_close(*(list(each.state.values()) for each in optimizers))


def test_nan_reaches_the_output():
    module, h = accelerate(Residual(1, 16), NATIVE), torch.full((1, 16, 2, 2), torch.nan)
    assert module(module.parametrize(torch.tensor([0])), h).isnan().all()


def test_a_second_derivative_is_refused_and_not_taken_as_zero():
    layer = accelerate(nn.Conv2d(8, 8, 3, padding=1).double(), NATIVE)
    x = maps(2, 8, (4, 4))
    with pytest.raises(SqoopError, match="no second derivatives"):
        torch.autograd.grad(layer(x).sum(), x, create_graph=True)
