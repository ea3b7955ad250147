"""Whether a study follows the paper. Worked out from its settings, never taken on its word."""

from dataclasses import replace
from functools import cache

from sqoop.config.cell_factory import CellFactory
from sqoop.config.study_files import SHIPPED, merged_lineage, read_lineage
from sqoop.store.folders import Store
from sqoop.study.axes import STANDING
from sqoop.study.catalogue import PAPERS_MODELS, STAND_IN
from sqoop.study.fields import changed
from sqoop.study.grid import Margins, Row, Study

VARIANTS: dict[str, dict[str, object]] = {
    "": {},
    "default": {},
    "hard-coded": {"model.control": "hard-coded"},
    "1 unit": {"model.cells": 1},
    **{f"{n} units": {"model.cells": n} for n in (2, 3, 6, 24)},
    **{f"dim. {n}": {"model.dim": n} for n in (64, 256, 512)},
    **{
        f"weight decay {n}": {"training.weight_decay": float(n)}
        for n in ("0.00001", "0.0001", "0.001")
    },
}
# What each protocol changes of the frozen defaults, for all models and for single ones.
_AUTHORS: dict[str, dict[str, object]] = {
    "all": {"training.eps": 1e-8, "model.norm_init": "uniform"},
    "film": {"model.encoder": "gru", "training.lr": 3e-4},
    "conv-lstm": {"model.encoder": "bigru"},
    "relnet": {"model.encoder": "bigru", "model.g": "linear"},
}
# The frozen defaults are the paper's text, but for this rate of the models that learn a structure.
TEXTS_RATE: dict[str, dict[str, object]] = {
    model: {"training.structure_lr": 1e-4}
    for model in ("stochastic-residual", "stochastic-find", "attention-find")
}
PROTOCOLS: dict[str, dict[str, dict[str, object]]] = {
    "paper": _AUTHORS,
    "paper-text": TEXTS_RATE,
    "released-code": _AUTHORS
    | {
        "all": _AUTHORS["all"] | {"data.held_out": "half"},
        "attention-find": {"training.steps": 200_000},
    },
}
DEFAULTS = "defaults"  # it has the frozen defaults, as a study that extends no other does
MINIATURE = "miniature"  # its settings are those of the shipped study `mini`
NONE = "none"  # the study asks its own questions, and is not judged on the paper's
_IN_WORDS = {
    "data.source_digest": "a dataset read from disk",
    "data.split_rules": "a split of the study's own",
}
_LABELS = {
    MINIATURE: "The miniature: small models are given the objects, not pixels. Verdicts are on the "
    "paper's claims in the miniature, and none is on its numbers.",
    "paper-text": "Settings of the paper's text, which differ from those behind its numbers.",
    DEFAULTS: "Settings of the paper's text, which differ from those behind its numbers, but "
    "with the code's rate for the layout and attention logits.",
    "released-code": "Settings of the authors' released code, which differ from the paper's text.",
}


def with_its_protocol(study: Study) -> Study:
    """A study with the text's settings follows `paper-text`, or at the code's rate `DEFAULTS`."""
    if study.protocol not in ("paper", "paper-text"):
        return study
    texts = (replace(study, protocol=protocol) for protocol in ("paper-text", DEFAULTS))
    return next((text for text in texts if not deviations(text)), study)


def deviations(study: Study) -> list[str]:
    """The settings in which the study departs from its protocol. Empty if it follows it.

    Models, variants and values of an axis that the paper does not have are additions.
    """
    if study.protocol == NONE:
        return [f"protocol = {NONE}"]
    rows = [row for row in study.rows if is_in_the_paper(row)] or study.rows
    found = {text for row in rows for text in _differences(row, study.protocol)}
    # The paper's claims are judged with the usual `fit`, whatever the study sets.
    margins = changed(replace(study.margins, fit=Margins.fit), Margins()).items()
    return sorted(found | {_spell(f"margins.{key}", value) for key, value in margins})


def is_in_the_paper(row: Row) -> bool:
    """Whether the paper has the row's model and variant, and the study adds no axis to them."""
    model = row.cell.model
    known = model.name in PAPERS_MODELS and not model.is_own and row.variant in VARIANTS
    return known and not row.is_added


def is_the_papers(study: Study) -> bool:
    """Whether it follows one of the paper's protocols at full size."""
    return study.protocol != MINIATURE and not deviations(study)


def _differences(row: Row, protocol: str) -> list[str]:
    model = row.cell.model
    if protocol == MINIATURE:
        expected = _of_the_miniature(row)
    else:
        changes = {} if protocol == DEFAULTS else PROTOCOLS[protocol]
        expected = (
            VARIANTS.get(row.variant, {}) | changes.get("all", {}) | changes.get(model.built_in, {})
        )
    if not model.spec:  # its options are its own affair
        expected = {key: value for key, value in expected.items() if not key.startswith("model.")}
    actual = {key: value for key, value in row.cell.changes.items() if key not in STANDING}
    return [
        _IN_WORDS.get(key) or _spell(key, actual.get(key))
        for key in actual.keys() | expected.keys()
        if actual.get(key) != expected.get(key)
    ]


def _of_the_miniature(row: Row) -> dict[str, object]:
    factory, cell = _miniature(), row.cell
    name = cell.model.built_in or STAND_IN
    variant = row.variant if name == "mac" and row.variant in VARIANTS else ""
    changes = factory.cell(name, {"data.rhs": cell.data.rhs}, variant, "protocol").changes
    return {key: value for key, value in changes.items() if key not in STANDING}


@cache
def _miniature() -> CellFactory:
    return CellFactory(merged_lineage(read_lineage(SHIPPED / "mini.yaml")), Store())


def _spell(key: str, value: object) -> str:
    shown = "the default" if value is None else list(value) if isinstance(value, tuple) else value
    return f"{key} = {shown}"


def notice(study: Study) -> str:
    """What every page of the study must say about it. Empty for the paper's own protocol."""
    if not deviations(study):
        return _LABELS.get(study.protocol, "")
    text = "Not the paper's protocol: these numbers get no verdict against the paper's."
    inputs = {cell.training.input for cell in study.cells.values()}
    if "objects" in inputs:
        which = "The" if len(inputs) == 1 else "Some of the"
        text += f" {which} models are miniatures that are given the objects, not pixels."
    return text


def identity(study: Study) -> dict[str, str]:
    """The columns by which every CSV file says where its numbers come from."""
    return {"study": study.name, "protocol": NONE if deviations(study) else study.protocol}
