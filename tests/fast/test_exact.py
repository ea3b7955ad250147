"""The exact savings, held in float64 to the plain layers: outputs, gradients and BN statistics."""

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from exactness import assert_same, twins
from sqoop.config.loading import load_study
from sqoop.cost.arithmetic import step_flops
from sqoop.data.drawing import draw, ink, pack
from sqoop.data.generator import generate
from sqoop.data.importing import import_released
from sqoop.fast import ANYWHERE, NATIVE, accelerate, encoder, gpu_swaps, mac, patches
from sqoop.fast.native import linear
from sqoop.fast.native.calls import flops
from sqoop.models import instantiate
from sqoop.models.encoder import Encoder
from sqoop.models.layers import BatchNorm, PoolingClassifier, Stem
from sqoop.models.modules import Residual
from sqoop.study.catalogue import MODELS
from sqoop.study.settings import DataSettings
from sqoop.training.step import batch_loss
from support import OBJECTS, SPARSE, tiny_run

CPU = torch.device("cpu")
BOTH = pytest.mark.parametrize("swaps", [ANYWHERE, NATIVE], ids=["torch", "native"])
CASES = {name: (name, {}) for name in MODELS} | {
    "relnet linear": ("relnet", {"g": "linear"}),
    "mac hard-coded": ("mac", {"control": "hard-coded"}),
}


def scenes(places, size):
    """Glyphs that ink their whole tile, so that no pixel that a table misses can go unseen."""
    places = torch.as_tensor(places)
    ids = torch.randint(6, places.shape[:2]), torch.randint(2, (len(places), 2))
    rows = torch.cat([ids[0], places.flatten(1), ids[1]], 1)
    return draw(rows, 0.1 + torch.rand(6, 100).double(), size).images


@pytest.fixture
def calls(monkeypatch):
    """How often a stem has taken its shortcut, so that no test passes by falling back."""
    made, convolve = [], patches.convolve_table
    monkeypatch.setattr(patches, "convolve_table", lambda *a: made.append(1) or convolve(*a))
    return made


@given(st.data(), st.sampled_from([48, 50, 64]), st.booleans())
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_the_stem_is_exact_wherever_the_glyphs_are(calls, data, size, coords):
    coordinate = st.integers(5, size - 5) | st.sampled_from([5, 6, size - 6, size - 5])
    scene = st.lists(st.tuples(coordinate, coordinate), min_size=5, max_size=5)
    torch.manual_seed(0)
    images = scenes(data.draw(st.lists(scene, min_size=2, max_size=4)), size)
    lean, plain = twins(Stem(8, 4, (2, 3, 4), coords=coords), NATIVE)
    calls.clear()
    assert_same(lean, plain, lean(images), plain(images))
    assert calls or coords  # with coords, few pictures repeat too little


def assert_model_is_exact(case, swaps, rows, atlas, vocabulary=10):
    name, options = CASES[case]
    torch.manual_seed(0)
    model = instantiate(tiny_run(name, models={name: options}, **SPARSE).cell.model, vocabulary, 64)
    keys, parameters = list(model.state_dict()), list(map(id, model.parameters()))
    lean, plain = twins(model, swaps)
    assert (list(lean.state_dict()), list(map(id, lean.parameters()))) == (keys, parameters)
    images, questions, _ = draw(rows, atlas.double(), 64)
    assert_same(lean, plain, lean(images, questions), plain(images, questions))
    assert_same(lean, plain, lean.eval()(images, questions), plain.eval()(images, questions))


@BOTH
@pytest.mark.parametrize("case", CASES)
def test_every_accelerated_model_equals_the_plain_one(case, swaps, sparse_dataset, calls):
    rows = pack(sparse_dataset.parts["train"][:8], CPU)
    assert_model_is_exact(case, swaps, rows, ink(sparse_dataset, CPU))
    assert calls or swaps is ANYWHERE


@pytest.mark.parametrize("grid", [(1, 1), (1, 4), (3, 5)])
def test_residual_modules_on_any_grid(grid):
    torch.manual_seed(0)
    lean, plain = twins(Residual(4, 3), NATIVE)
    ids, (left, right) = torch.randint(4, (21,)), torch.randn(2, 21, 3, *grid).double()
    assert_same(lean, plain, *(m(m.parametrize(ids), left, right) for m in (lean, plain)))


@pytest.mark.parametrize("name", ["mac", "film"])
def test_batches_in_pieces_with_every_product_on_the_kernels(name, sparse_dataset, monkeypatch):
    monkeypatch.setattr(mac, "_CACHED", 3000)
    monkeypatch.setattr(linear, "FEWEST_PRODUCTS", 0)
    monkeypatch.setattr(encoder, "NARROWEST", 0)
    rows = pack(sparse_dataset.parts["train"][:8], CPU)
    assert_model_is_exact(name, NATIVE, rows, ink(sparse_dataset, CPU))


@pytest.mark.parametrize("kind", ["gru", "lstm"])
@pytest.mark.parametrize("batch", [1, 40])
def test_questions_that_begin_alike_share_the_encoders_work(kind, batch):
    torch.manual_seed(0)
    lean, plain = twins(Encoder(9, 5, kind, 256, xavier=False), NATIVE)
    questions = torch.randint(2, 6, (batch, 3))
    assert type(lean) is encoder.PrefixEncoder
    for part in (0, 1):
        assert_same(lean, plain, lean(questions)[part], plain(questions)[part])


@BOTH
@pytest.mark.parametrize("name", MODELS)
def test_given_objects(name, swaps, tiny_dataset):
    torch.manual_seed(0)
    model = instantiate(tiny_run(name, **OBJECTS).cell.model, 10, 4, channels=8)
    lean, plain = twins(model, swaps)
    rows, atlas = pack(tiny_dataset.parts["train"][:64], CPU), ink(tiny_dataset, CPU).double()
    given = draw(rows, atlas, 32, "objects")[:2]
    assert_same(lean, plain, lean(*given), plain(*given))


@pytest.mark.parametrize("name", ["tree-residual", "mac"])
def test_on_the_authors_pictures(name, released, calls):
    dataset = import_released(released / "with-scenes")
    rows = pack(dataset.parts["val"][:8], CPU)
    assert_model_is_exact(name, NATIVE, rows, ink(dataset, CPU), vocabulary=40)
    assert calls


@pytest.mark.parametrize("name", ["tree-residual", "mac"])
def test_on_crowded_scenes(name):
    crowd = {"objects": 12, "min_gap": 1, "collision": "tile", "symbols": 6}
    dataset = generate(
        DataSettings(**crowd, train_examples=48, test_per_question=1, val_examples=2)
    )
    assert_model_is_exact(name, NATIVE, pack(dataset.parts["train"][:6], CPU), ink(dataset, CPU))


@pytest.mark.parametrize(
    ("size", "pools"), [(32, (2,)), (65, (2, 3)), (64, (1, 2)), (64, (3,)), (64, ())]
)
def test_stems_of_other_shapes(size, pools):
    torch.manual_seed(0)
    images = scenes(torch.randint(5, 27, (4, 5, 2)), size)
    lean, plain = twins(Stem(16, 3, pools), NATIVE)
    assert_same(lean, plain, lean(images), plain(images))


@pytest.mark.parametrize("kind", ["black", "noise", "colours", "learned"])
def test_distinct_patches_of_pictures_that_are_not_ours(kind):
    torch.manual_seed(0)
    noise = torch.randn(4, 3, 20, 24).double()
    images = {
        "black": 0 * noise,
        "noise": noise,
        "colours": noise.round() * (torch.rand(4, 1, 20, 24) < 0.05),
        "learned": (noise * (noise > 2)).requires_grad_(),
    }[kind]
    lean, plain = twins(Stem(8, 3, (2,)), NATIVE)
    ours, theirs = lean(images), plain(images)
    if kind == "learned":
        of_images = (
            torch.autograd.grad(y.sum(), images, retain_graph=True) for y in (ours, theirs)
        )
        torch.testing.assert_close(*of_images)
    assert_same(lean, plain, ours, theirs)


@pytest.mark.parametrize("swaps", [NATIVE, gpu_swaps()], ids=["native", "triton"])
def test_subclasses_and_edited_parts_stay_as_they_are(swaps):
    class Doubled(Stem):
        def forward(self, images):
            return 2 * super().forward(images)

    stem, classifier = Stem(4, 3, (2,)), PoolingClassifier(4)
    stem[2], classifier.project[0] = nn.GELU(), nn.Conv2d(4, 512, 3)
    parts = accelerate(nn.ModuleList([Doubled(4), stem, classifier, Stem(4)]), swaps)
    assert list(map(type, parts)) == [Doubled, Stem, PoolingClassifier, swaps[Stem]]


HOOKS = {
    "forward": lambda layer: layer.register_forward_hook(lambda _, x, y: 2 * y),
    "before": lambda layer: layer.register_forward_pre_hook(lambda _, x: 2 * x[0]),
    "backward": lambda layer: layer.register_full_backward_pre_hook(lambda _, g: (2 * g[0],)),
    "replaced": lambda layer: setattr(
        layer, "forward", lambda x: 2 * type(layer).forward(layer, x)
    ),
    "spectral norm": nn.utils.spectral_norm,
    "parametrised": nn.utils.parametrizations.weight_norm,
}


@pytest.mark.parametrize("hook", HOOKS)
@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("tree-find", "stem.4"),
        ("tree-find", "module.join"),
        ("tree-find", "classifier.project.0"),
        ("film", "blocks.1.conv"),
        ("mac", "read_join"),
        ("relnet", "first"),
    ],
)
def test_a_hook_on_any_layer_is_part_of_the_model(name, layer, hook, tiny_dataset):
    def hooked():
        torch.manual_seed(0)
        model = instantiate(tiny_run(name).cell.model, 10, 32).double()
        HOOKS[hook](model.get_submodule(layer))
        return model

    lean, plain = accelerate(hooked(), NATIVE), hooked()
    given = draw(pack(tiny_dataset.parts["val"][:8], CPU), ink(tiny_dataset, CPU).double(), 32)[:2]
    assert_same(lean, plain, lean(*given), plain(*given))


def test_a_hook_on_all_modules_leaves_every_part_plain():
    with nn.modules.module.register_module_forward_hook(lambda _, x, y: 2 * y):
        assert type(accelerate(Stem(16), NATIVE)) is Stem


def test_the_lean_step_does_less_arithmetic():
    dataset = generate(DataSettings(train_examples=288, test_per_question=1, val_examples=2))
    rows, atlas = pack(dataset.parts["train"][:64], CPU), ink(dataset, CPU)
    cell = load_study().outputs["figure3"].rows[24].cell
    model = accelerate(instantiate(cell.model, 40, 64), NATIVE)
    before = flops()
    with FlopCounterMode(display=False) as counter:
        batch_loss(model, rows, atlas, 64).backward()
    counted = counter.get_total_flops() + flops() - before
    assert cell.model.name == "tree-residual" and 0.05 < counted / step_flops(cell) < 0.12


@pytest.mark.parametrize("swaps", [{}, NATIVE])
def test_batch_norm_keeps_its_digits_over_a_mostly_equal_batch(swaps):
    torch.manual_seed(0)
    x = (0.7 + (torch.rand(64, 16, 64, 64) < 0.05)).contiguous(memory_format=torch.channels_last)
    exact = nn.BatchNorm2d(16).double()(x.double())
    assert (accelerate(BatchNorm(16), swaps)(x) - exact).abs().max() < 1e-4
