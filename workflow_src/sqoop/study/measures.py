"""The numbers in a run's record, and what tables call them."""

import math
import re
from collections.abc import Iterable, Sequence

from sqoop.study.fields import pick, refuse

# A measure's suffix says which weights it describes. None means the paper's choice.
SUFFIXES = {"val": "", "val_seen": "_by_seen", "last": "_last"}

ERROR = "test_error_pct"  # the measure that is meant where none is named

_PER_SELECTION = {
    "test_error_pct": "Held-out error (%)",
    "test_loss": "Held-out loss",
    "seen_error_pct": "Seen-pair error (%)",
    "train_error_pct": "Training error (%)",
    "step": "Step",
}
_QUALIFIERS = {"": "", "_by_seen": ", best on seen pairs", "_last": ", last weights"}

OF_LAYOUTS_ON_SEEN = {
    f"seen_error_pct_{layout}_last": f"Seen-pair error of the {layout} alone (%), last weights"
    for layout in ("tree", "chain")
}
STORED = {
    name + suffix: label + qualifier
    for suffix, qualifier in _QUALIFIERS.items()
    for name, label in _PER_SELECTION.items()
} | {
    "p_tree_final": "Final p(tree)",
    "tree_alone_error_pct": "Error of the tree alone (%)",
    "chain_alone_error_pct": "Error of the chain alone (%)",
    "kappa": "Attention quality, kappa",
    **OF_LAYOUTS_ON_SEEN,
}
DERIVED = {
    "val_error_pct": "Validation error (%)",
    "parameters": "Parameters",
    "train_seconds": "Training time (s)",
    "p_tree_distance": "Distance of the final p(tree) from 0.5",
}
MEASURES = STORED | DERIVED

CURVES = {
    "val_error_pct": "Validation error (%)",
    "val_seen_error_pct": "Seen-pair error (%)",
    "train_error_pct": "Training error (%)",
    "train_loss": "Training loss",
    "val_loss": "Validation loss",
    "weight_norm": "Norm of the weights",
    "p_tree": "p(tree)",
    "kappa": "Attention quality, kappa",
}

# Measures that a study names itself start with one of these.
SCALAR = "scalar."  # then the name of a number that the model reports
ON_TEST_SET = "test_error_pct."  # then the name of one of the study's further test sets
SEEN_IN_TEST_SET = "seen_error_pct."  # the same, for the seen questions of one from disk
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")  # of a scalar or a test set
_PREFIXES = "|".join(map(re.escape, (SCALAR, ON_TEST_SET, SEEN_IN_TEST_SET)))
NAMED_MEASURE = f"^({_PREFIXES}){NAME.pattern}$"


def read_measure(word: object, test_sets: Iterable[str], path: str) -> str:
    """The measure that `word` names. Any scalar passes here, and `checked_study` checks it."""
    if isinstance(word, str) and word.startswith(SCALAR):
        if not NAME.fullmatch(word.removeprefix(SCALAR)):
            refuse(path, f"{word[:60]!r} is no scalar. A name has letters, digits and _.")
        return word
    further = (prefix + name for name in test_sets for prefix in (ON_TEST_SET, SEEN_IN_TEST_SET))
    return pick(word, [*MEASURES, *further], path)


def further_test_of(measure: str) -> str:
    """The name of the further test set that the measure is taken on. Empty if there is none."""
    return measure.partition(".")[2] if measure.startswith((ON_TEST_SET, SEEN_IN_TEST_SET)) else ""


def weights_suffix(measure: str) -> str:
    """The one of `SUFFIXES` that stands for the weights that the measure describes."""
    if measure.startswith("p_tree_"):
        return SUFFIXES["last"]
    return next(
        (s for s in SUFFIXES.values() if s and measure in STORED and measure.endswith(s)), ""
    )


def label_of(measure: str) -> str:
    if name := further_test_of(measure):
        return MEASURES[measure.partition(".")[0]].replace("(", f"on {name.replace('_', ' ')} (")
    return MEASURES.get(measure) or measure.removeprefix(SCALAR).replace("_", " ")


def main_measure(measures: Sequence[str]) -> str:
    """The one that an output is mainly about: its first held-out error, if it has any."""
    return next((m for m in measures if m == ERROR + weights_suffix(m)), measures[0])


def is_error(measure: str) -> bool:
    """Whether it is an error in percent."""
    return "error_pct" in measure and not measure.startswith(SCALAR)


def needs_a_fit(measure: str) -> bool:
    """Whether the measure means something only for a run that has fitted its seen pairs."""
    return not measure.startswith(("seen_", "train_", "step", "parameters", SCALAR))


def limits(measure: str) -> tuple[float, float]:
    """The least and the most that the measure can be."""
    if measure.startswith(SCALAR):
        return -math.inf, math.inf
    if measure.startswith(("p_tree_", "kappa")):
        return 0, 0.5 if measure == "p_tree_distance" else 1
    return 0, 100 if is_error(measure) else math.inf
