"""One optimiser step: pick a batch, draw it, forward, backward, Adam. Nothing reads the device."""

import gc
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sqoop.data.drawing import centres, draw
from sqoop.fast import EAGER, STATIC, accelerate, takes_glyphs
from sqoop.fast.windows import Glyphs
from sqoop.storage import Array
from sqoop.study.settings import TrainingSettings
from sqoop.training.optimizer import Schedule, make_optimizer

WINDOW = 1000  # the most batches whose indices are on the device at once
WARM_UP_STEPS = 3


@dataclass(frozen=True)
class Mode:
    """How the step is executed. With nothing switched on it is the plain path, the definition."""

    bf16: bool = False
    compiled: bool = False
    graphed: bool = False
    lean: bool = False  # with the exact shortcuts of `sqoop.fast`

    @property
    def name(self) -> str:
        parts = {
            "lean": self.lean,
            "bf16": self.bf16,
            "compiled": self.compiled,
            "cuda-graph": self.graphed,
        }
        return "+".join(name for name, used in parts.items() if used) or "plain"

    def autocast(self, device: torch.device) -> torch.autocast:
        # The cache of cast weights would outlive the capture of a graph.
        return torch.autocast(device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False)


PLAIN = Mode()


def batch_loss(
    model: nn.Module,
    rows: Tensor,
    atlas: Tensor,
    image_size: int,
    glyphs: bool = False,
    input: str = "pixels",
) -> Tensor:
    images, questions, answers = draw(rows, atlas, image_size, input)
    pictures = Glyphs(images, centres(rows)) if glyphs else images
    return nn.functional.cross_entropy(model(pictures, questions).float(), answers)


class Stepper:
    """Trains `model` on packed `rows`. `queue` batches, then call it once for each."""

    def __init__(
        self,
        model: nn.Module,
        rows: Tensor,
        atlas: Tensor,
        image_size: int,
        settings: TrainingSettings,
        mode: Mode = PLAIN,
    ) -> None:
        self.model, self.rows, self.atlas = model.train(), rows, atlas
        self.image_size, self.settings, self.mode = image_size, settings, mode
        self.device = rows.device
        self.optimizer = make_optimizer(model, settings)
        self._schedule = Schedule.of(self.optimizer, settings)
        self.loss_sum = torch.zeros((), device=self.device)
        self._order = torch.zeros(WINDOW, settings.batch_size, dtype=torch.long, device=self.device)
        self._cursor = torch.zeros(1, dtype=torch.long, device=self.device)
        self._loss = compile_loss() if mode.compiled else batch_loss
        if mode.lean:
            static = mode.compiled or mode.graphed or self.device.type == "cuda"
            accelerate(model, STATIC if static else EAGER)
        self._glyphs = settings.input == "pixels" and takes_glyphs(model)
        self._graph: torch.cuda.CUDAGraph | None = None
        if mode.graphed:
            self._capture()

    def queue(self, batches: Array) -> None:
        self._order[: len(batches)].copy_(torch.from_numpy(batches))
        self._cursor.zero_()

    def __call__(self) -> None:
        if self._graph is None:
            self._step()
        else:
            self._graph.replay()

    def _step(self) -> None:
        self.optimizer.zero_grad(set_to_none=True)
        rows = self.rows.index_select(0, self._order.index_select(0, self._cursor)[0])
        self._cursor += 1
        with self.mode.autocast(self.device):
            scenes = rows, self.atlas, self.image_size
            loss = self._loss(self.model, *scenes, self._glyphs, self.settings.input)
        loss.backward()
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.settings.clip_norm)
        if self._schedule:
            self._schedule.advance()
        self.optimizer.step()
        self.loss_sum += loss.detach()

    def _capture(self) -> None:
        # Freeing a graph drops the cuBLAS workspace of its stream, which a later graph may be
        # using (pytorch issue 193402). So every abandoned one goes before this one is begun.
        gc.collect()
        before = self.snapshot()
        self.queue(torch.arange(self._order.numel()).view_as(self._order).numpy() % len(self.rows))
        # A graph keeps the cuBLAS workspace of the stream it was captured on, so a run that shares
        # the GPU captures on its own stream. The default stream cannot capture.
        current = torch.cuda.current_stream()
        side = torch.cuda.Stream() if current == torch.cuda.default_stream() else current
        side.wait_stream(current)
        with torch.cuda.stream(side):  # compiling and cuDNN's search must be over before capture
            for _ in range(WARM_UP_STEPS):
                self._step()
        current.wait_stream(side)
        self.optimizer.zero_grad(set_to_none=True)
        graph = torch.cuda.CUDAGraph()
        # The outer context puts the current stream back even when a capture fails.
        with torch.cuda.stream(side), torch.cuda.graph(graph, stream=side):
            self._step()
        self._graph = graph
        self.restore(before)

    def state(self) -> dict[str, Tensor]:
        """Every tensor that a step changes: the tensors themselves, not copies."""
        state = {f"last.{name}": tensor for name, tensor in self.model.state_dict().items()}
        for name, parameter in self.model.named_parameters():
            for key, tensor in self.optimizer.state[parameter].items():
                state[f"adam.{key}.{name}"] = tensor
        if self._schedule:
            state["schedule.step"] = self._schedule.step
        return state | {"loss_sum": self.loss_sum}

    def snapshot(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.state().items()}

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        """Copy in place: a captured graph holds the addresses of these tensors."""
        for name, tensor in self.state().items():
            tensor.copy_(saved[name])


def compile_loss() -> Callable[..., Tensor]:
    # `fallback_random` gives dropout the plain path's random numbers, so the two stay comparable.
    compiled = torch.compile(
        batch_loss, fullgraph=True, dynamic=False, options={"fallback_random": True}
    )
    from torch._functorch import config

    # The backward pass is traced with the forward one, but runs outside autocast.
    return config.patch(backward_pass_autocast="off")(compiled)
