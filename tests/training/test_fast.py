import contextlib
import shutil
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from sqoop.fast import ANYWHERE, modules, patches
from sqoop.models.nmn import Nmn
from sqoop.study.catalogue import MODELS
from sqoop.study.settings import Execution
from sqoop.training import machine, step, step_selection
from sqoop.training import modes as mode_module
from sqoop.training.evaluation import Scorer, all_finite
from sqoop.training.machine import prepare_device
from sqoop.training.modes import PLAIN, Mode, Stepper
from sqoop.training.step_selection import build_stepper
from sqoop.training.validation import Validation
from support import PLAIN_PATH, SPARSE, tiny_run

CPU = torch.device("cpu")
FAST = Execution(path="fast", precision="bf16")
BATCHES = np.arange(160).reshape(10, 16)


def advance(stepper):
    stepper.queue(BATCHES)
    for _ in BATCHES:
        stepper()
    return stepper.snapshot()


def assert_same_learning(stepper, plain):
    """The first step and ten steps change the weights as the plain ones do.

    In bf16, rounding alone can turn the ten steps' change as far from fp32's as that is long. So
    there only its length is compared, and the direction is held at the first step.
    """

    def weights(each):
        return torch.cat([p.detach().flatten() for p in each.model.parameters()])

    def changes(each):
        start, after = weights(each), []
        each.queue(BATCHES)
        for _ in BATCHES:
            each()
            after.append(weights(each) - start)
        return after[0], after[-1]

    (first, ten), (plain_first, plain_ten) = changes(stepper), changes(plain)
    pairs = (
        [(first, plain_first)] if stepper.mode.bf16 else [(first, plain_first), (ten, plain_ten)]
    )
    for ours, theirs in pairs:
        assert (ours - theirs).norm() < (0.8 if stepper.mode.bf16 else 0.3) * theirs.norm(), (
            "weights"
        )
    assert 0.8 < ten.norm() / plain_ten.norm() < 1.25, "weights"
    torch.testing.assert_close(stepper.loss_sum, plain.loss_sum, rtol=0.1, atol=0)
    assert all_finite(stepper.model)


def steppers(name, dataset, device, execution, **sizes):
    run = tiny_run(name, **SPARSE | sizes)
    return [build_stepper(run, dataset, device, each) for each in (execution, PLAIN_PATH)]


def assert_learns_like_the_plain_step(name, dataset, device, mode, execution=FAST, **sizes):
    stepper, plain = steppers(name, dataset, device, execution, **sizes)
    assert stepper.mode.name == mode
    # The check before the run leaves no trace in the weights or the optimiser.
    torch.testing.assert_close(stepper.snapshot(), plain.snapshot(), rtol=0, atol=0)
    assert_same_learning(stepper, plain)
    return stepper


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", ["tree-find", "film", "mac"])
def test_a_step_whose_optimiser_is_off_does_not_count_as_learning(name, precision, sparse_dataset):
    stepper, plain = steppers(name, sparse_dataset, CPU, Execution(precision=precision))
    stepper.optimizers[0].step = lambda: None
    with pytest.raises(AssertionError, match="weights"):
        assert_same_learning(stepper, plain)


@pytest.mark.skipif(not shutil.which("g++"), reason="compiling for a CPU needs g++")
@pytest.mark.parametrize(
    "name",
    [n if n == "tree-residual" else pytest.param(n, marks=pytest.mark.slow) for n in MODELS],
)
def test_the_compiled_bf16_step(name, sparse_dataset):
    assert_learns_like_the_plain_step(name, sparse_dataset, CPU, "lean+bf16+compiled")


@pytest.mark.parametrize("name", MODELS)
def test_a_cpu_takes_the_lean_step_unasked(name, sparse_dataset):
    assert_learns_like_the_plain_step(name, sparse_dataset, CPU, "lean", Execution())


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", MODELS)
def test_the_graphed_step(name, sparse_dataset):
    cuda = prepare_device(Execution())
    is_nmn = "classifier_channels" in MODELS[name].options and name != "film"
    mode = f"triton+bf16+{'' if is_nmn else 'compiled+'}cuda-graph"
    sizes = {"every_model": {"width": 16, "dim": 16, "stem_layers": 6, "stem_pools": [2, 4]}}
    stepper = assert_learns_like_the_plain_step(name, sparse_dataset, cuda, mode, **sizes)
    assert "triton.stem" in stepper.kernels


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        self.calls.append((func, args, kwargs or {}, result))
        return result


def host_syncs(action):
    """Operations that read a device's values on the host, or copy the host's to it."""
    with Recording() as recording:
        action()
    tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    return {
        str(func)
        for func, args, _, _ in recording.calls
        if func is torch.ops.aten.lift_fresh.default
        or (
            any(
                t is not None and t.dtype == torch.bool for t in args[1]
            )  # indexing syncs only for a mask
            if func is torch.ops.aten.index.Tensor
            else tags & set(func.tags)
        )
    }


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(mode_module, "cpu_swaps", lambda: ANYWHERE)


def restarted(name, dataset, mode):
    plain = build_stepper(tiny_run(name, **SPARSE), dataset, CPU, PLAIN_PATH)
    return Stepper(plain.model, plain.rows, plain.atlas, plain.image_size, plain.settings, mode)


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_step_never_syncs_with_the_host(name, lean, sparse_dataset, as_on_a_gpu):
    stepper = restarted(name, sparse_dataset, Mode(bf16=True, lean=lean))
    stepper.queue(BATCHES)
    assert not host_syncs(stepper)
    assert host_syncs(stepper.loss_sum.item) and host_syncs(lambda: torch.tensor([1.0]))


class ReplayedGraph:
    """Stands in for a CUDA graph: it repeats the captured operations on the same tensors, and
    runs none of the Python around them."""

    def replay(self):
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            for func, args, kwargs, result in self.calls:
                if "profiler" not in str(func):
                    fresh = tree_leaves(func(*args, **kwargs))
                    for old, new in zip(tree_leaves(result), fresh, strict=True):
                        if old is not None and old.data_ptr() != new.data_ptr():
                            old.copy_(new)


@pytest.fixture
def pretend_cuda(monkeypatch):
    class Stream:
        def wait_stream(self, other):
            pass

    @contextlib.contextmanager
    def capture(graph, stream):
        with Recording() as recording:
            yield
        graph.calls = recording.calls

    fakes = {"Stream": Stream, "default_stream": Stream}
    fakes |= {"current_stream": Stream, "CUDAGraph": ReplayedGraph}
    for name, fake in (fakes | {"graph": capture, "stream": contextlib.nullcontext}).items():
        monkeypatch.setattr(torch.cuda, name, fake)


@pytest.mark.parametrize("is_replayed", [True, False])
def test_a_captured_validation_follows_the_weights_or_is_not_used(
    is_replayed, tiny_dataset, pretend_cuda, monkeypatch, caplog
):
    stepper = build_stepper(tiny_run(), tiny_dataset, CPU, PLAIN_PATH)
    scorers = {
        part: Scorer(tiny_dataset, tiny_dataset.part(part), CPU) for part in ("val", "train")
    }
    if not is_replayed:
        monkeypatch.setattr(ReplayedGraph, "replay", lambda self: self.calls[-1][-1].add_(1))
    graphed, called = (Validation(stepper.model, scorers, g) for g in (True, False))
    first = graphed.errors()
    advance(stepper)
    expected = called.errors()
    if is_replayed:
        monkeypatch.setattr(Scorer, "logits", None)
    assert graphed.errors() == expected != first
    assert ("cannot be a CUDA graph" in caplog.text) != is_replayed


@pytest.mark.parametrize("name", ["stochastic-residual", "mac"])
@pytest.mark.parametrize("lean", [False, True])
def test_replaying_a_captured_step_trains_like_calling_it(
    name, lean, sparse_dataset, pretend_cuda, as_on_a_gpu
):
    plain, graphed = (
        restarted(name, sparse_dataset, Mode(graphed=g, lean=lean)) for g in (False, True)
    )
    torch.testing.assert_close(advance(graphed), advance(plain), rtol=0, atol=0)
    saved = plain.snapshot()  # as on resuming: the graph must see restored state
    advance(graphed)
    graphed.restore(saved)
    torch.testing.assert_close(advance(graphed), advance(plain), rtol=0, atol=0)


def test_an_own_optimiser_steps_beside_a_captured_backward_pass(
    tiny_dataset, pretend_cuda, monkeypatch
):
    def loss(self, logits, answers, step):
        return (1 + step) * torch.nn.functional.cross_entropy(logits, answers)

    def make_optimizer(self, settings):
        return torch.optim.RAdam(self.parameters())  # It counts its steps in Python.

    monkeypatch.setattr(Nmn, "loss", loss, raising=False)
    monkeypatch.setattr(Nmn, "make_optimizer", make_optimizer, raising=False)
    plain, graphed = (restarted("tree-find", tiny_dataset, Mode(graphed=g)) for g in (False, True))
    monkeypatch.setattr(graphed, "loss", None)
    advance(plain), advance(graphed)
    torch.testing.assert_close(graphed.state(), plain.state(), rtol=0, atol=0)


def no_compiler(*args):
    raise RuntimeError("no compiler here")


def with_batch_norm_updated_twice(*args):
    with torch.no_grad():
        step.batch_loss(*args)
    return step.batch_loss(*args)


def with_gradient_times(factor):
    def loss(*args):
        value = step.batch_loss(*args)
        value.register_hook(lambda gradient: gradient * factor)
        return value

    return loss


@pytest.mark.parametrize(
    ("loss", "reason"),
    [
        (no_compiler, "no compiler here"),
        (with_gradient_times(float("nan")), "weights are not finite"),
        (with_gradient_times(-1), "its gradient is"),
        (with_gradient_times(0), "its gradient is"),
        (lambda *args: step.batch_loss(*args) + 1, "its loss is"),
        (with_batch_norm_updated_twice, "its bn_update is"),
    ],
)
def test_a_faulty_compiled_step_falls_back(loss, reason, tiny_dataset, monkeypatch, caplog):
    monkeypatch.setattr(mode_module, "compile_loss", lambda whole: loss)
    stepper, plain = (
        build_stepper(tiny_run(), tiny_dataset, CPU, fast) for fast in (FAST, PLAIN_PATH)
    )
    assert stepper.mode == PLAIN
    assert reason in caplog.text and "Falling back" in caplog.text
    torch.testing.assert_close(advance(stepper), advance(plain), rtol=0, atol=0)


def with_gradients_of(prefix, factor):
    """A loss after which only the parameters with this prefix get a wrong gradient."""

    def loss(model, *args):
        if not hasattr(model, "is_planted"):
            model.is_planted = True
            for name, parameter in model.named_parameters():
                if name.startswith(prefix):
                    parameter.register_hook(lambda gradient: gradient * factor)
        return step.batch_loss(model, *args)

    return loss


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(
    ("name", "prefix", "factor"),
    [
        ("tree-residual", "module.", -1),
        ("chain-residual", "module.tables.4", -1),
        ("tree-find", "module.embedding", -1),
        ("attention-find", "attention_logits", -1),
        ("stochastic-find", "tree_logit", 0),
        ("film", "encoder.", -1),
        ("mac", "encoder.", 0),
    ],
)
def test_a_wrong_gradient_in_one_group_of_parameters_is_caught(
    name, prefix, factor, precision, tiny_dataset, monkeypatch, caplog
):
    execution = Execution(path="fast", precision=precision)
    for planted, expected in ((1, True), (factor, False)):
        loss = with_gradients_of(prefix, planted)
        monkeypatch.setattr(mode_module, "compile_loss", lambda whole, loss=loss: loss)
        mode = build_stepper(tiny_run(name), tiny_dataset, CPU, execution).mode
        assert mode.compiled == expected, caplog.text
    assert "gradient" in caplog.text


def test_a_form_that_is_wrong_only_in_validation_is_caught(sparse_dataset, monkeypatch, caplog):
    def forward(self, images, original=patches.DistinctStem.forward):
        return original(self, images) * (1 if self.training else 1.1)

    monkeypatch.setattr(patches.DistinctStem, "forward", forward)
    assert steppers("tree-find", sparse_dataset, CPU, Execution())[0].mode == PLAIN
    assert "its logits in scoring" in caplog.text


def test_the_check_takes_fewer_examples_when_the_plain_step_does_not_fit(tiny_dataset, monkeypatch):
    def needing_memory(model, rows, *args, loss=step.batch_loss):
        if len(rows) > 4:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return loss(model, rows, *args)

    monkeypatch.setattr(mode_module, "batch_loss", needing_memory)
    monkeypatch.setattr(mode_module, "compile_loss", lambda whole: step.batch_loss)
    stepper = build_stepper(tiny_run(), tiny_dataset, CPU, FAST)
    assert (stepper.mode.name, stepper.settings.batch_size) == ("lean+bf16+compiled", 16)


@pytest.mark.parametrize(
    ("broken", "expected"),
    [
        (None, "lean+bf16+compiled+cuda-graph"),
        ("lean", "bf16+compiled+cuda-graph"),
        ("compiler", "lean+bf16+cuda-graph"),
        ("graph", "bf16+compiled"),
    ],
)
def test_a_gpu_keeps_whichever_half_works(
    broken, expected, tiny_dataset, pretend_cuda, as_on_a_gpu, monkeypatch, caplog
):
    monkeypatch.setattr(step_selection, "has_native_bf16", lambda device: True)
    monkeypatch.setattr(step_selection.gpu, "suits_card", lambda device: False)
    modes = step_selection.fast_modes(torch.device("cuda"), Execution())
    monkeypatch.setattr(step_selection, "fast_modes", lambda *_: modes)
    if broken == "lean":
        monkeypatch.setattr(modules.HalfFind, "forward", no_compiler)
    loss = no_compiler if broken == "compiler" else step.batch_loss
    monkeypatch.setattr(mode_module, "compile_loss", lambda whole: loss)
    if broken == "graph":
        monkeypatch.setattr(ReplayedGraph, "replay", lambda self: None)
    stepper = build_stepper(tiny_run("tree-find"), tiny_dataset, CPU, Execution())
    assert stepper.mode.name == expected
    assert ("Falling back" in caplog.text) == bool(broken)


def test_a_rejected_graph_is_freed_before_the_next_is_captured_and_not_tried_again(
    tiny_dataset, pretend_cuda, monkeypatch, caplog
):
    modes = [Mode(graphed=True, lean=True), Mode(graphed=True)]
    graphs, alive = [], []

    def capture(self, original=Stepper._capture):
        original(self)
        alive.append(sum(graph() is not None for graph in graphs))
        graphs.append(weakref.ref(self._graph))
        self.itself = self  # as a compiler's frames do, so that counting references is not enough
        if self.mode.lean:
            self._graph.calls = []

    monkeypatch.setattr(step_selection, "fast_modes", lambda *_: modes)
    monkeypatch.setattr(Stepper, "_capture", capture)
    for seed in (0, 1):
        run = replace(tiny_run(), seed=seed)
        assert build_stepper(run, tiny_dataset, CPU, Execution()).mode == modes[1]
    assert alive == [0, 0, 0] and caplog.text.count("Falling back") == 1


@pytest.mark.parametrize("flags", ["avx2 avx512_bf16", "avx2"])
def test_bf16_on_a_cpu_says_when_it_is_emulated(flags, tiny_dataset, monkeypatch, caplog):
    monkeypatch.setattr(machine, "cpu_info", lambda: f"flags : {flags}")
    stepper = build_stepper(tiny_run(), tiny_dataset, CPU, Execution(precision="bf16"))
    assert stepper.mode.name == "lean+bf16"
    assert ("no bf16 arithmetic" in caplog.text) == (flags == "avx2")
