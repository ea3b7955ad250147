"""The paper's 13 models: their options, frozen defaults and revisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqoop.study.fields import Field
from sqoop.study.settings import TrainingSettings


@dataclass(frozen=True)
class ModelSpec:
    label: str
    target: str  # module:Class
    options: Mapping[str, Field]
    training: TrainingSettings
    fixed: Mapping[str, str] = field(default_factory=dict)  # arguments implied by the name
    revision: int = 1  # raise it whenever the model computes something else

    @property
    def defaults(self) -> dict[str, object]:
        return {key: option.default for key, option in self.options.items()}


def _size(default: int) -> Field:
    return Field(default, 1, 8192)


def _encoder(embedding: int, width: int) -> dict[str, Field]:
    return {
        "embedding": _size(embedding),
        "encoder": Field("lstm", choices=("lstm", "gru", "bilstm", "bigru")),
        "encoder_width": _size(width),
    }


_COMMON = {
    "width": Field(64, 1, 1024),
    "stem_layers": Field(6, 1, 32),
    "stem_pools": Field((2, 4), 1, 32),
    "stem_kernel": Field("3x3", choices=("3x3", "1x1")),
    "classifier_hidden": _size(1024),
    "norm_init": Field("ones", choices=("ones", "uniform")),
}
_POOLING = _COMMON | {"classifier_channels": _size(512)}
_MODULE = {
    "residual": _POOLING | {"module_init": Field("default", choices=("default", "rescaled"))},
    "find": _POOLING,
}
_RELNET = {
    "stem_layers": Field(8, 1, 32),
    "stem_pools": Field((2, 4, 6), 1, 32),
    "g": Field("relu", choices=("relu", "linear")),
    "g_width": _size(256),
}
_MAC = {
    "embedding": _size(300),
    "cells": Field(12, 1, 256),
    "dim": Field(128, 2, 4096),
    "control": Field("learned", choices=("learned", "hard-coded")),
}
P0 = Field(0.5, 0, 1, exclusive=True)
_LAYOUTS = {"tree": "Tree", "chain": "Chain", "shortcut": "Chain-Shortcut"}
_NMN_STEPS = {"residual": 50_000, "find": 200_000}

MODELS: dict[str, ModelSpec] = {
    "conv-lstm": ModelSpec(
        "Conv+LSTM",
        "sqoop.models.conv_lstm:ConvLstm",
        _COMMON | _encoder(64, 128),
        TrainingSettings(batch_size=128),
    ),
    "relnet": ModelSpec(
        "RelNet",
        "sqoop.models.relnet:RelNet",
        _COMMON | _encoder(64, 128) | _RELNET,
        TrainingSettings(steps=500_000),
    ),
    "film": ModelSpec(
        "FiLM",
        "sqoop.models.film:Film",
        _POOLING | _encoder(200, 1024) | {"blocks": Field(4, 1, 64)},
        TrainingSettings(),
    ),
    "mac": ModelSpec(
        "MAC",
        "sqoop.models.mac:Mac",
        _COMMON | _MAC,
        TrainingSettings(steps=100_000, batch_size=128, clip_norm=8.0),
    ),
    **{
        f"{layout}-{module}": ModelSpec(
            f"NMN-{label} ({module.title()})",
            "sqoop.models.nmn:Nmn",
            _MODULE[module],
            TrainingSettings(steps=steps),
            {"layout": layout, "module": module},
        )
        for layout, label in _LAYOUTS.items()
        for module, steps in _NMN_STEPS.items()
    },
    **{
        f"stochastic-{module}": ModelSpec(
            f"Stochastic N2NMN ({module.title()})",
            "sqoop.models.stochastic:StochasticNmn",
            _MODULE[module] | {"p0": P0},
            TrainingSettings(),
            {"module": module},
        )
        for module in _NMN_STEPS
    },
    "attention-find": ModelSpec(
        "Attention N2NMN",
        "sqoop.models.attention:AttentionNmn",
        _POOLING,
        TrainingSettings(steps=50_000),
    ),
}
