"""Quicker ways to take the same step: lean, on kernels, in bf16, compiled, and as a CUDA graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from sqoop.data.drawing import draw
from sqoop.fast import ANYWHERE, NATIVE, Swaps, accelerate, cpu_swaps, gpu_swaps
from sqoop.fast.native.adam import NativeAdam
from sqoop.fast.usage import watching
from sqoop.study.settings import TrainingSettings
from sqoop.training.graphs import capture
from sqoop.training.step import PlainStepper, batch_loss

WARM_UP_STEPS = 3


@dataclass(frozen=True)
class Mode:
    """How the step is executed. With nothing switched on it is the plain path, the definition."""

    bf16: bool = False
    compiled: bool = False
    graphed: bool = False
    lean: bool = False  # with the exact shortcuts of `sqoop.fast`
    triton: bool = False  # lean, and with the GPU's kernels among those shortcuts

    @property
    def name(self) -> str:
        parts = {
            "triton" if self.triton else "lean": self.lean,
            "bf16": self.bf16,
            "compiled": self.compiled,
            "cuda-graph": self.graphed,
        }
        return "+".join(name for name, used in parts.items() if used) or "plain"

    def swaps(self, device: torch.device) -> Swaps:
        """The fast forms that a model takes. The C kernels suit neither a compiler nor a graph."""
        if not self.lean:
            return {}
        if self.triton:
            return gpu_swaps()
        return ANYWHERE if self.compiled or self.graphed or device.type != "cpu" else cpu_swaps()

    def autocast(self, device: torch.device) -> torch.autocast:
        # The cache of cast weights would outlive the capture of a graph.
        return torch.autocast(device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False)


PLAIN = Mode()


class Stepper(PlainStepper):
    def __init__(
        self,
        model: nn.Module,
        rows: Tensor,
        atlas: Tensor,
        image_size: int,
        settings: TrainingSettings,
        mode: Mode = PLAIN,
    ) -> None:
        super().__init__(model, rows, atlas, image_size, settings)
        self.mode = mode
        self.kernels: set[str] = set()  # the names of those that its steps have run
        self._batch_loss: Callable[..., Tensor] = batch_loss
        self._draw = draw
        self._graph: torch.cuda.CUDAGraph | None = None
        accelerate(model, swaps := mode.swaps(self.device))
        if swaps is NATIVE and not self.has_own_optimizer and NativeAdam.suits(model):
            self.optimizers[0].__class__ = NativeAdam
        if mode.triton:
            self._take_triton()
        if self.mode.compiled:
            self._batch_loss = compile_loss(whole=not self.mode.triton)
        if mode.graphed:
            self._capture()

    def __call__(self) -> None:
        if self._graph is None or self.has_own_optimizer:
            with watching(self.kernels):
                super().__call__()
        else:
            self._graph.replay()

    def find_gradients(self) -> Tensor:
        if self._graph is None:
            self._gradients: dict[Tensor, Tensor | None] = {}  # This frees the last step's.
            self._loss = super().find_gradients()
            self._gradients = {p: p.grad for p in self.model.parameters()}
        else:
            self._graph.replay()
            for parameter, gradient in self._gradients.items():  # An optimiser may have dropped it.
                parameter.grad = gradient
        return self._loss

    def loss(self, rows: Tensor, step: Tensor | None) -> Tensor:
        with self.mode.autocast(self.device):
            scenes = rows, self.atlas, self.image_size, self.settings.input
            return self._batch_loss(self.model, *scenes, self._draw, step)

    def _queue_any_batches(self) -> None:
        self.queue(torch.arange(self._order.numel()).view_as(self._order).numpy() % len(self.rows))

    def _take_triton(self) -> None:
        """Take one step to see which kernels suit this model, and make the mode say what is so."""
        from sqoop.fast.gpu import drawing
        from sqoop.fast.gpu.swaps import leave_nothing_to_compile

        if self.settings.input == "pixels":
            self._draw = drawing.draw
        with self.rehearsal():
            self._queue_any_batches()
            self()
        compiled = self.mode.compiled and not leave_nothing_to_compile(self.model, self.kernels)
        self.mode = replace(self.mode, triton=bool(self.kernels), compiled=compiled)

    def _capture(self) -> None:
        """A model's own optimiser may keep count in Python, so its step stays outside the graph."""
        with self.rehearsal():
            self._queue_any_batches()
            self._graph = capture(
                self.find_gradients if self.has_own_optimizer else self, WARM_UP_STEPS
            )


def compile_loss(whole: bool = True) -> Callable[..., Tensor]:
    """`batch_loss`, compiled as one `whole` graph, or else in the pieces between the kernels."""
    # `fallback_random` gives dropout the plain path's random numbers, so the two stay comparable.
    # Mix-order reductions can leave part of a gradient unwritten (pytorch issue 193061).
    options: dict[str, Any] = {"fallback_random": True, "triton.mix_order_reduction": False}
    # RelNet turns autocast off for its head. The graph holds both switches with their arguments,
    # so the cache's key covers them, but torch caches such a graph only when told that it may.
    options["unsafe_marked_cacheable_functions"] = {
        f"torch.amp.autocast_mode._{switch}_autocast": str(torch.__version__)
        for switch in ("enter", "exit")
    }
    compiled = torch.compile(batch_loss, fullgraph=whole, dynamic=False, options=options)
    from torch._functorch import config

    # The backward pass is traced with the forward one, but runs outside autocast.
    return config.patch(backward_pass_autocast="off")(compiled)
