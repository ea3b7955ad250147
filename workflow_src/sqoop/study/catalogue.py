"""One entry for each built-in model. Its defaults are frozen.

Colours are from Okabe and Ito's and Paul Tol's palettes; a layout's two modules are a dark and a
light shade. A test holds the models that share a panel apart under each kind of colour blindness.
"""

from sqoop.study.fields import Field
from sqoop.study.model_spec import (
    COMMON,
    GENERIC,
    MODULAR,
    POOLING,
    Look,
    ModelSpec,
    Options,
    encoder,
    encoder_conflicts,
    pooling_products,
    size,
)
from sqoop.study.settings import TrainingSettings

MODELS: dict[str, ModelSpec] = {}

MODELS["conv-lstm"] = ModelSpec(
    "Conv+LSTM",
    "sqoop.models.conv_lstm:ConvLstm",
    GENERIC,
    Look("#E69F00", "v"),
    COMMON | encoder(64, 128),
    lambda o, cells: cells * o["width"] * o["classifier_hidden"],
    TrainingSettings(batch_size=128),
    conflicts=encoder_conflicts,
    is_large=lambda o: True,
)

MODELS["relnet"] = ModelSpec(
    "RelNet",
    "sqoop.models.relnet:RelNet",
    GENERIC,
    Look("#CC79A7", "P"),
    COMMON
    | encoder(64, 128)
    | {
        "stem_layers": Field(8, 1, 32),
        "stem_pools": Field((2, 4, 6), 1, 32),
        "g": Field("relu", choices=("relu", "linear")),
        "g_width": size(256),
    },
    lambda o, cells: (cells**2 if o["g"] == "relu" else 1) * 3 * o["g_width"] ** 2,
    TrainingSettings(steps=500_000),
    conflicts=encoder_conflicts,
)

MODELS["film"] = ModelSpec(
    "FiLM",
    "sqoop.models.film:Film",
    GENERIC,
    Look("#009E73", "D"),
    POOLING | encoder(200, 1024) | {"blocks": Field(4, 1, 64)},
    lambda o, cells: (
        o["blocks"] * cells * 10 * o["width"] ** 2
        + pooling_products(o, cells)
        + 4 * o["encoder_width"] * (3 * o["embedding"] + 2 * o["encoder_width"])
    ),
    conflicts=encoder_conflicts,
)


def _mac_conflicts(o: Options) -> dict[str, str]:
    if o["dim"] % 2:
        return {"dim": "must be even: each direction of the encoder takes half."}
    if o["control"] == "hard-coded" and o["cells"] < 2:
        return {"cells": "hard-coded control needs at least 2: one for X, one for Y."}
    return {}


MODELS["mac"] = ModelSpec(
    "MAC",
    "sqoop.models.mac:Mac",
    GENERIC,
    Look("#993300", "s"),
    COMMON
    | {
        "embedding": size(300),
        "cells": Field(12, 1, 256),
        "dim": Field(128, 2, 4096),
        "control": Field("learned", choices=("learned", "hard-coded")),
    },
    lambda o, cells: (cells * (2 + o["cells"]) + 4 * o["cells"]) * o["dim"] ** 2,
    TrainingSettings(steps=100_000, batch_size=128, clip_norm=8.0),
    conflicts=_mac_conflicts,
    is_large=lambda o: o["dim"] > 256,
    has_modules=True,
    stem_coords=True,
    stem_output="dim",
)

_MODULE_OPTIONS = {
    "residual": POOLING | {"module_init": Field("default", choices=("default", "rescaled"))},
    "find": POOLING,
}


def _module_products(module: str, o: Options, cells: int) -> int:
    return cells * (19 if module == "residual" else 10) * o["width"] ** 2


def _nmn(label: str, layout: str, module: str, look: Look) -> ModelSpec:
    return ModelSpec(
        f"NMN-{label} ({module.title()})",
        "sqoop.models.nmn:Nmn",
        MODULAR,
        look,
        _MODULE_OPTIONS[module],
        lambda o, cells: 3 * _module_products(module, o, cells) + pooling_products(o, cells),
        TrainingSettings(steps=50_000 if module == "residual" else 200_000),
        {"layout": layout, "module": module},
        has_modules=True,
        yardstick=(layout, module) == ("tree", "residual"),
    )


MODELS["tree-residual"] = _nmn("Tree", "tree", "residual", Look("#004488", "o"))
MODELS["tree-find"] = _nmn("Tree", "tree", "find", Look("#6699CC", "<", "--"))
MODELS["chain-residual"] = _nmn("Chain", "chain", "residual", Look("#994455", "X"))
MODELS["chain-find"] = _nmn("Chain", "chain", "find", Look("#EE99AA", ">", "--"))
MODELS["shortcut-residual"] = _nmn("Chain-Shortcut", "shortcut", "residual", Look("#997700", "^"))
MODELS["shortcut-find"] = _nmn("Chain-Shortcut", "shortcut", "find", Look("#E6C14A", "d", "--"))


def _stochastic(module: str, look: Look) -> ModelSpec:
    return ModelSpec(
        f"Stochastic N2NMN ({module.title()})",
        "sqoop.models.stochastic:StochasticNmn",
        MODULAR,
        look,
        _MODULE_OPTIONS[module] | {"p0": Field(0.5, 0, 1, exclusive=True)},
        lambda o, cells: 5 * _module_products(module, o, cells) + 2 * pooling_products(o, cells),
        fixed={"module": module},
        has_modules=True,
    )


MODELS["stochastic-residual"] = _stochastic("residual", Look("#7744CC", "h"))
MODELS["stochastic-find"] = _stochastic("find", Look("#44AA99", "s", "--"))

MODELS["attention-find"] = ModelSpec(
    "Attention N2NMN",
    "sqoop.models.attention:AttentionNmn",
    MODULAR,
    Look("#0072B2", "p"),
    POOLING,
    MODELS["tree-find"].products,
    TrainingSettings(steps=50_000),
    has_modules=True,
)

PAPERS_MODELS = tuple(MODELS)  # those below are not in the paper


def _transformer_products(o: Options, cells: int) -> int:
    tokens, dim = cells + 3, o["dim"]
    queries = (o["blocks"] - 1) * tokens + 3  # only the words' outputs of the last block are read
    return dim * (2 * dim * o["blocks"] * tokens + queries * (10 * dim + 2 * tokens))


MODELS["transformer"] = ModelSpec(
    "Transformer",
    "sqoop.models.transformer:Transformer",
    GENERIC,
    Look("#33BBEE", "p"),
    COMMON | {"dim": Field(128, 2, 4096), "blocks": Field(4, 1, 64), "heads": Field(4, 1, 64)},
    _transformer_products,
    conflicts=lambda o: {"heads": f"must divide dim, {o['dim']}."} if o["dim"] % o["heads"] else {},
    stem_output="dim",
    revision=2,
)


def _vector_nmn(layout: str, look: Look) -> ModelSpec:
    return ModelSpec(
        f"NMN-{layout.title()} (Vector)",
        "sqoop.models.vector_nmn:VectorNmn",
        MODULAR,
        look,
        COMMON | {"blocks": Field(2, 1, 64)},
        lambda o, cells: 3 * o["blocks"] * 2 * (9 * cells + 15) * o["width"] ** 2,
        fixed={"layout": layout},
        has_modules=True,
        stem_coords=True,
        revision=2,
    )


MODELS["tree-vector"] = _vector_nmn("tree", Look("#117733", "D", "-."))
MODELS["chain-vector"] = _vector_nmn("chain", Look("#AA4499", "P", "-."))

STAND_IN = "tree-residual"  # nothing is known of a user's model, so it is taken to be like this one
BENCHMARK = "mac"  # the paper's best generic model, which the others are compared with
