"""One optimiser step: pick a batch, draw it, forward, backward, Adam. Nothing reads the device."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

import torch
from torch import Tensor, nn

from sqoop.data.dataset import Dataset
from sqoop.data.drawing import Batch, draw
from sqoop.models import instantiate
from sqoop.models.protocols import logits_of
from sqoop.storage import Array
from sqoop.study.runs import Run
from sqoop.study.settings import TrainingSettings
from sqoop.training.optimizer import Schedule, make_optimizer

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
) -> Tensor:
    images, questions, answers = draw(rows, atlas, image_size, input)
    answer = model(images, questions)
    loss = nn.functional.cross_entropy(logits_of(answer).float(), answers)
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
        self.optimizer = make_optimizer(model, settings)
        self._schedule = Schedule.of(self.optimizer, settings)
        self.loss_sum = torch.zeros((), device=self.device)
        self._order = torch.zeros(WINDOW, settings.batch_size, dtype=torch.long, device=self.device)
        self._cursor = torch.zeros(1, dtype=torch.long, device=self.device)

    def queue(self, batches: Array) -> None:
        self._order[: len(batches)].copy_(torch.from_numpy(batches))
        self._cursor.zero_()

    def loss(self, rows: Tensor) -> Tensor:
        return batch_loss(self.model, rows, self.atlas, self.image_size, input=self.settings.input)

    def __call__(self) -> None:
        self.optimizer.zero_grad(set_to_none=True)
        rows = self.rows.index_select(0, self._order.index_select(0, self._cursor)[0])
        self._cursor += 1
        loss = self.loss(rows)
        loss.backward()
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.settings.clip_norm)
        if self._schedule:
            self._schedule.advance()
        self.optimizer.step()
        self.loss_sum += loss.detach()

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
