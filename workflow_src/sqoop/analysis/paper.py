"""Every mean and standard deviation that the paper prints."""

import csv
from functools import cache
from pathlib import Path

from sqoop.analysis.verdicts import Sample

KEYS = ("source", "model", "rhs", "p0", "variant", "metric")


@cache
def paper_numbers() -> dict[tuple[str, ...], Sample]:
    with Path(__file__).with_name("paper_numbers.csv").open(newline="") as file:
        return {
            tuple(row[key] for key in KEYS): Sample(
                float(row["mean"]), float(row["sd"]), int(row["n"])
            )
            for row in csv.DictReader(file)
        }
