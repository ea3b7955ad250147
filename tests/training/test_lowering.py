"""What compiling for a GPU does differently, tried without one. No C++ is compiled."""

import pytest
import torch
from torch._dynamo.utils import counters
from torch._functorch import config as functorch_config
from torch._inductor import config as inductor_config
from torch._inductor.graph import GraphLowering

from sqoop.data.drawing import ink, pack
from sqoop.fast import ANYWHERE, accelerate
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


@pytest.mark.parametrize(
    ("name", "swaps"), [*((name, ANYWHERE) for name in MODELS), ("tree-residual", {})]
)
def test_a_step_in_torch_lowers_as_one_graph_that_torch_can_cache(
    name, swaps, sparse_dataset, lowered
):
    authors = {"encoder": "bigru", "g": "linear"} if name == "relnet" else {}
    options = authors | {"stem_layers": 1, "stem_pools": [1]}
    model = instantiate(tiny_run(name, models={name: options}, **SPARSE).cell.model, 10, 64)
    accelerate(model.to(memory_format=torch.channels_last), swaps)
    rows, atlas = pack(sparse_dataset.parts["val"], CPU), ink(sparse_dataset, CPU)
    with modes.Mode(bf16=True).autocast(CPU), pytest.raises(LoweredError):
        modes.compile_loss()(model, rows, atlas, 64)
    assert [graph.is_backward for graph in lowered] == [False, True]
    cache = counters["aot_autograd"]
    assert (cache["autograd_cache_miss"], cache["autograd_cache_bypass"]) == (1, 0)
