"""One optimiser step: pick a batch, draw it, forward, backward, Adam. Nothing reads the device."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

import torch
from torch import Tensor, nn

from sqoop.data.dataset import Dataset
from sqoop.data.drawing import Batch, draw
from sqoop.models import instantiate
from sqoop.models.protocols import MakesOptimizer, has_own_loss, logits_of, optimizers_of
from sqoop.storage import Array
from sqoop.study.runs import Run
from sqoop.study.settings import TrainingSettings
from sqoop.training.optimizer import Schedule, make_optimizer
from sqoop.training.own_optimizers import pack_states, step_with, unpack_states

WINDOW = 1000  # the most batches whose indices are on the device at once


def first_model(run: Run, dataset: Dataset, device: torch.device) -> nn.Module:
    torch.manual_seed(run.seed)
    channels, side = dataset.settings.input_shape(run.cell.training.input)
    model = instantiate(run.cell.model, len(dataset.words), side, channels)
    return model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def batch_loss(
    model: nn.Module,
    rows: Tensor,
    atlas: Tensor,
    image_size: int,
    input: str = "pixels",
    draw: Callable[[Tensor, Tensor, int, str], Batch] = draw,
    step: Tensor | None = None,
) -> Tensor:
    """`step` counts the steps before this one, for a model that has a loss of its own."""
    images, questions, answers = draw(rows, atlas, image_size, input)
    answer = model(images, questions)
    logits = logits_of(answer).float()
    if has_own_loss(model):
        with torch.autocast(logits.device.type, enabled=False):
            loss = model.loss(logits, answers, step).reshape(())  # type: ignore[operator]
    else:
        loss = nn.functional.cross_entropy(logits, answers)
    return loss + answer[1].float() if isinstance(answer, tuple) else loss


class PlainStepper:
    """Trains `model` on packed `rows`. `queue` batches, then call it once for each."""

    def __init__(
        self,
        model: nn.Module,
        rows: Tensor,
        atlas: Tensor,
        image_size: int,
        settings: TrainingSettings,
    ) -> None:
        self.model, self.rows, self.atlas = model.train(), rows, atlas
        self.image_size, self.settings = image_size, settings
        self.device = rows.device
        self.has_own_optimizer = isinstance(model, MakesOptimizer)
        if isinstance(model, MakesOptimizer):
            # Many optimisers flatten a weight with `view`, which fails if its channels come last.
            model.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
            self.optimizers = optimizers_of(model, settings)
        else:
            self.optimizers = [make_optimizer(model, settings)]
        self._schedule = None
        if settings.schedule != "constant" or settings.warmup_steps:
            device = None if self.has_own_optimizer else self.device
            self._schedule = Schedule(self.optimizers, settings, device)
        self.loss_sum = torch.zeros((), device=self.device)
        self._order = torch.zeros(WINDOW, settings.batch_size, dtype=torch.long, device=self.device)
        self._cursor = torch.zeros(1, dtype=torch.long, device=self.device)
        self._first_step = torch.zeros((), dtype=torch.long, device=self.device)

    def queue(self, batches: Array, step: int = 0) -> None:
        """`batches` has the examples of each of the steps that follow `step` finished ones."""
        self._order[: len(batches)].copy_(torch.from_numpy(batches))
        self._cursor.zero_()
        self._first_step.fill_(step)

    def loss(self, rows: Tensor, step: Tensor | None) -> Tensor:
        scenes = rows, self.atlas, self.image_size, self.settings.input
        return batch_loss(self.model, *scenes, draw, step)

    def find_gradients(self) -> Tensor:
        """Give the parameters their gradients on the present batch, and return its loss."""
        self.model.zero_grad(set_to_none=True)
        rows = self.rows.index_select(0, self._order.index_select(0, self._cursor)[0])
        step = self._first_step + self._cursor[0] if has_own_loss(self.model) else None
        loss = self.loss(rows, step)
        loss.backward()
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.settings.clip_norm)
        return loss.detach()

    def __call__(self) -> None:
        self.loss_sum += self.find_gradients()
        if self._schedule:
            self._schedule.advance()
        for optimizer in self.optimizers:
            step_with(optimizer, self.find_gradients)
        self._cursor += 1

    def state(self) -> dict[str, Tensor]:
        """The tensors that a step changes in place: the tensors themselves, not copies."""
        state = {f"last.{name}": tensor for name, tensor in self.model.state_dict().items()}
        for name, parameter in [] if self.has_own_optimizer else self.model.named_parameters():
            for key, tensor in self.optimizers[0].state[parameter].items():
                state[f"adam.{key}.{name}"] = tensor
        if self._schedule:
            state["schedule.step"] = self._schedule.step
        return state | {"loss_sum": self.loss_sum}

    def snapshot(self) -> dict[str, Tensor]:
        """A copy of all that the next steps depend on, but for the random numbers."""
        copies = {name: tensor.clone() for name, tensor in self.state().items()}
        return copies | (
            {"optimizers": pack_states(self.optimizers)} if self.has_own_optimizer else {}
        )

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        """Copy in place: a captured graph holds the addresses of these tensors."""
        for name, tensor in self.state().items():
            tensor.copy_(saved[name])
        if self.has_own_optimizer:
            unpack_states(self.optimizers, saved["optimizers"])

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Afterwards the weights, the optimiser and the random numbers are as they were before."""
        before = self.snapshot()
        with same_random_numbers(self.device):
            yield
        self.restore(before)


def same_random_numbers(device: torch.device) -> AbstractContextManager[None]:
    """After this block, torch draws the random numbers that it would have drawn without it."""
    return torch.random.fork_rng([device] if device.type == "cuda" else [])
