"""An NMN on the stem of a trained run, which stays as it is."""

from typing import Any, Self

from safetensors.torch import load_file

from sqoop.models.nmn import Nmn


class OnFrozenStem(Nmn):
    def __init__(self, weights: str, **options: Any) -> None:
        super().__init__(**options)
        stored = load_file(weights)  # Those that did best on `val` are named `val.*`.
        self.stem.load_state_dict(
            {key: stored[f"val.stem.{key}"] for key in self.stem.state_dict()}
        )
        self.stem.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.stem.eval()  # Its batch norms keep their statistics too.
        return self
