"""What compiling for a GPU does differently, tried without one. No C++ is compiled."""

import pytest
import torch
from torch._dynamo.utils import counters
from torch._functorch import config as functorch_config
from torch._inductor import config as inductor_config
from torch._inductor.graph import GraphLowering

from sqoop.data.drawing import ink, pack
from sqoop.fast import STATIC, accelerate, takes_glyphs
from sqoop.models import instantiate
from sqoop.study.catalogue import MODELS
from sqoop.training import modes
from support import SPARSE, tiny_run

CPU = torch.device("cpu")


class LoweredError(Exception):
    pass


class Unbuilt:
    """Stands in for a compiled module, and stops the step that calls it."""

    key, __file__, linemap = "unbuilt", __file__, None

    def call(self, *_):
        raise LoweredError


@pytest.fixture
def lowered(monkeypatch, tmp_path):
    """The graphs that inductor has lowered, fused as on a GPU, and generated code for."""
    graphs = []

    def generate(graph):
        graph.codegen()
        graphs.append(graph)
        return Unbuilt()

    monkeypatch.setattr(GraphLowering, "compile_to_module", generate)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    torch.compiler.reset()
    counters.clear()
    with (
        inductor_config.patch({"force_pointwise_cat": True, "cpp.simdlen": 1}),
        functorch_config.patch(force_non_lazy_backward_lowering=True),
    ):
        yield graphs
    torch.compiler.reset()


def lower(name, dataset, swaps, **options):
    model = instantiate(tiny_run(name, models={name: options}, **SPARSE).cell.model, 10, 64)
    accelerate(model.to(memory_format=torch.channels_last), swaps)
    rows, atlas = pack(dataset.parts["val"], CPU), ink(dataset, CPU)
    with modes.Mode(bf16=True).autocast(CPU), pytest.raises(LoweredError):
        modes.compile_loss()(model, rows, atlas, 64, takes_glyphs(model))


# The windowed stem takes most of the time. So it is lowered with one model for each of its two
# kinds, and with the others only among the slow tests.
WHOLE = ("tree-residual", "mac")
CASES = [
    *((name, STATIC, name in WHOLE) for name in MODELS),
    *(pytest.param(n, STATIC, True, marks=pytest.mark.slow) for n in MODELS if n not in WHOLE),
    ("tree-residual", {}, False),
    pytest.param("tree-residual", {}, True, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("name", "swaps", "whole"), CASES)
def test_every_step_lowers_as_one_graph_that_torch_can_cache(
    name, swaps, whole, sparse_dataset, lowered
):
    authors = {"encoder": "bigru", "g": "linear"} if name == "relnet" else {}
    stem = {} if whole else {"stem_layers": 1, "stem_pools": [1]}
    lower(name, sparse_dataset, swaps, **authors, **stem)
    assert [graph.is_backward for graph in lowered] == [False, True]
    cache = counters["aot_autograd"]
    assert (cache["autograd_cache_miss"], cache["autograd_cache_bypass"]) == (1, 0)
    if swaps and "classifier_channels" in MODELS[name].options:
        # The classifier's statistics are taken in fp32, and so are their gradients.
        products = [n for n in lowered[1].graph.nodes if "bmm" in str(n.target)]
        assert torch.float32 in {node.meta["val"].dtype for node in products}
