"""Try a model on one batch, so that a fault shows before any job starts."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from sqoop.errors import SqoopError
from sqoop.models import instantiate
from sqoop.models.protocols import MakesOptimizer, has_own_loss, optimizers_of, scalars_of
from sqoop.study.fields import refuse
from sqoop.study.runs import ModelSettings
from sqoop.study.settings import TrainingSettings


def check_model(settings: ModelSettings, words: int, side: int, channels: int = 3) -> list[str]:
    """Refuse a model that cannot be built or run. Returns the names of the scalars it reports."""
    path = f"models.{settings.name}"
    with _refusing(path, f"cannot build {settings.target}"):
        model = instantiate(settings, words, side, channels)
    batch = _batch(words, side, channels)
    with _refusing(path, "forward(images, questions) fails"), torch.no_grad():
        logits = model(*batch)
    if isinstance(logits, tuple):
        if len(logits) != 2 or getattr(logits[1], "shape", None) != ():
            refuse(path, "an extra loss is returned as (logits, loss), with the loss one number.")
        logits = logits[0]
    if getattr(logits, "shape", None) != (2, 2) or not list(model.parameters()):
        refuse(path, f"{settings.target} must have parameters and return [batch, 2] logits.")
    if isinstance(model, MakesOptimizer):
        with _refusing(path, "make_optimizer(settings) fails"):
            optimizers_of(model, TrainingSettings())
    if has_own_loss(model):
        with _refusing(path, "loss(logits, answers, step) fails"):
            model.loss(logits, torch.tensor([0, 1]), torch.tensor(0)).reshape(())  # type: ignore[operator]
    with _refusing(path, "named_scalars(images, questions) fails"), torch.no_grad():
        return list(scalars_of(model.eval(), *batch))


@contextmanager
def _refusing(path: str, fault: str) -> Iterator[None]:
    """Turn whatever a user's code raises into a refusal of the model at `path`."""
    try:
        yield
    except SqoopError:
        raise
    except Exception as error:
        refuse(path, f"{fault}: {type(error).__name__}: {error}")


def takes_side(settings: ModelSettings, words: int, side: int, channels: int, other: int) -> bool:
    """Whether a model that was built for inputs of one side also runs on those of the `other`."""
    model = instantiate(settings, words, side, channels).eval()
    try:
        with torch.no_grad():
            model(*_batch(words, other, channels))
    except Exception:  # a user's model may raise anything
        return False
    return True


def _batch(words: int, side: int, channels: int) -> tuple[torch.Tensor, torch.Tensor]:
    images = torch.zeros(2, channels, side, side).to(memory_format=torch.channels_last)
    return images, torch.tensor([[0, words - 1, 1]] * 2)
