"""A run's folder as a pattern of Snakemake's wildcards, and the way between it and a cell's name.

The cell `stochastic-find-rhs1-p0_0.5-dim_64-3fa94c10e2` has these wildcards:

    model     stochastic-find      empty if the model's name has no ASCII letter or digit
    dash      -                    empty if `model` is
    rhs       1
    tag       -p0_                 empty if the model has no p0
    p0        0.5                  empty if the model has no p0
    settings  dim_64-3fa94c10e2    a few changed settings spelt out, and then the hash of them all
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from sqoop.study.runs import Run

Wildcards = Mapping[str, Any]

CELL = "{model}{dash}rhs{rhs}{tag}{p0}-{settings}"
RUN = f"results/runs/{CELL}/seed{{seed}}"
CONSTRAINTS = {
    "model": r"[\w.-]*",
    "dash": r"-|(?<=/)",
    "rhs": r"\d+",
    "tag": r"(?:-p0_)?",
    "p0": r"(?<=-p0_)[\w.]*(?:e-\d+)?|",
    "settings": r"[\w.-]+",
    "seed": r"\d+",
}
_GROUPS = {key: f"(?P<{key}>{pattern})" for key, pattern in CONSTRAINTS.items()}


@cache
def of_cell(name: str) -> dict[str, str]:
    """The wildcard values that Snakemake finds in the folder of the cell called `name`."""
    match = re.fullmatch("/" + CELL.format(**_GROUPS), f"/{name}")
    assert match
    return match.groupdict()


def cell_name(wildcards: Wildcards) -> str:
    return CELL.format(**wildcards)


def slurm_label(run: Run) -> str:
    """The run's wildcard values joined by "_", which is how the Slurm plugin labels its job."""
    return "_".join([*of_cell(run.cell.name).values(), str(run.seed)])
