"""Attention N2NMN with a penalty on its attention, for the study `priors`."""

from typing import Any

from torch import Tensor

from sqoop.models.attention import AttentionNmn


def entropy(logits: Tensor) -> Tensor:
    """Of a module's attention over the words, in nats. It is averaged over the three modules."""
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()


def overlap(logits: Tensor) -> Tensor:
    """The chance that two modules pick the same word. It is averaged over the three pairs."""
    attention = logits.softmax(1)
    return (attention * attention.roll(1, 0)).sum(1).mean()


PENALTIES = {"entropy": entropy, "overlap": overlap}


class Penalised(AttentionNmn):
    takes_glyphs = True

    def __init__(self, penalty: str, weight: float, **options: Any) -> None:
        super().__init__(**options)
        self.penalty, self.weight = PENALTIES[penalty], weight

    def forward(self, images: Tensor, questions: Tensor) -> Any:
        return super().forward(images, questions), self.weight * self.penalty(self.attention_logits)

    def named_scalars(self, images: Tensor, questions: Tensor) -> dict[str, Tensor]:
        return {name: measure(self.attention_logits) for name, measure in PENALTIES.items()}
