"""What the paper prints: every mean and standard deviation, and its training details."""

from functools import cache
from pathlib import Path
from typing import Any

from pandas import read_csv

from sqoop.storage import Json
from sqoop.study.grid import Output, Row
from sqoop.study.measures import ERROR

CITATION = (
    "Bahdanau, Murty, Noukhovitch, Nguyen, de Vries and Courville, “Systematic Generalization: "
    "What Is Required and Can It Be Learned?”, ICLR 2019"
)
KEYS = ("source", "model", "rhs", "p0", "variant", "metric")
# The models that the paper's main findings set side by side.
TREE_AND_CHAIN = (("tree-residual", "chain-residual"), ("tree-find", "chain-find"))
BEST_GENERIC = ("film", "mac")
# The model and rhs of our published cell whose missing seeds were not left out at random.
CUT_OFF = ("attention-find", 18)
CUT_OFF_SEEDS = 10  # how many runs the paper has of that cell

# Table 3: stem layers, subsampling, steps and batch size.
TRAINING_DETAILS = {
    "film": (6, 4, 200_000, 64),
    "mac": (6, 4, 100_000, 128),
    "conv-lstm": (6, 4, 200_000, 128),
    "relnet": (8, 8, 500_000, 64),
    **{f"{layout}-residual": (6, 4, 50_000, 64) for layout in ("tree", "chain", "shortcut")},
    **{f"{layout}-find": (6, 4, 200_000, 64) for layout in ("tree", "chain", "shortcut")},
    **{f"stochastic-{module}": (6, 4, 200_000, 64) for module in ("residual", "find")},
    "attention-find": (6, 4, 50_000, 64),
}


@cache
def paper_numbers() -> dict[Any, Json]:
    """Each printed value, by its `KEYS`.

    Its `n_basis` is exact (given with the table), text (from the prose) or at_least.
    """
    file, types = Path(__file__).with_name("paper_numbers.csv"), dict.fromkeys(KEYS, object)
    return read_csv(file, dtype=types, keep_default_na=False).set_index(list(KEYS)).to_dict("index")


def printed_beside(output: Output, row: Row, metric: str) -> Json:
    """The paper's value for a row as `paper_` columns, with the output that it is `printed_under`.

    The paper prints no numbers for most of Figure 3, so that takes those of the same cell from
    Table 2. They are shown there, and judged only in Table 2.
    """
    for source in (output.name, "table2") if output.kind == "error-by-split" else (output.name,):
        if found := paper_numbers().get((source, *(row.keys[k] for k in KEYS[1:5]), metric)):
            return {"printed_under": source} | {f"paper_{k}": value for k, value in found.items()}
    return {}


def in_words(row: Row, metric: str) -> str:
    """What the paper's text says of an error that it only plots. Empty if it says nothing."""
    trees, chains = zip(*TREE_AND_CHAIN, strict=True)
    model = row.cell.model
    if metric != ERROR or model.is_own or not row.is_plain:
        return ""
    if model.name in trees:
        return "under 1"
    return "near chance" if model.name in chains and row.cell.data.rhs == 1 else ""


def printed_values(row: Row, metric: str) -> list[float]:
    """The means that the paper prints for a cell, in any of its tables or in its text."""
    variants = ("", "default") if row.is_plain else (row.variant,)
    wanted = [(*(row.keys[key] for key in KEYS[1:4]), variant, metric) for variant in variants]
    return sorted({found["mean"] for key, found in paper_numbers().items() if key[1:] in wanted})
