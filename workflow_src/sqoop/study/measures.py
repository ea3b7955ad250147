"""The numbers in a run's record, and what tables call them."""

import math

# A measure's suffix says which weights it describes. None means the paper's choice.
SUFFIXES = {"val": "", "val_seen": "_by_seen", "last": "_last"}

_PER_SELECTION = {
    "test_error_pct": "Held-out error (%)",
    "test_loss": "Held-out loss",
    "seen_error_pct": "Seen-pair error (%)",
    "train_error_pct": "Training error (%)",
    "step": "Step",
}
_QUALIFIERS = {"": "", "_by_seen": ", best on seen pairs", "_last": ", last weights"}

STORED = {
    name + suffix: label + qualifier
    for suffix, qualifier in _QUALIFIERS.items()
    for name, label in _PER_SELECTION.items()
} | {
    "p_tree_final": "Final p(tree)",
    "tree_alone_error_pct": "Error of the tree alone (%)",
    "chain_alone_error_pct": "Error of the chain alone (%)",
    "kappa": "Attention quality, kappa",
}
DERIVED = {
    "val_error_pct": "Validation error (%)",
    "parameters": "Parameters",
    "train_seconds": "Training time (s)",
}
MEASURES = STORED | DERIVED


def needs_a_fit(measure: str) -> bool:
    """Whether the measure means something only for a run that has fitted its seen pairs."""
    return not measure.startswith(("seen_", "train_", "step", "parameters"))


def ceiling(measure: str) -> float:
    """The most that the measure can be."""
    return 1 if measure in ("p_tree_final", "kappa") else 100 if "_pct" in measure else math.inf
