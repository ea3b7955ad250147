"""How much lower the test error is when the weights are chosen on held-out pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqoop.analysis.inference import Estimate, Sample, weighted_sum
from sqoop.analysis.records import Records, values
from sqoop.storage import Json
from sqoop.study.grid import Row
from sqoop.study.measures import SUFFIXES

ERRORS = {selection: f"test_error_pct{suffix}" for selection, suffix in SUFFIXES.items()}
SELECTION_COLUMNS = (
    *("model", "rhs", "p0", "variant", "origin", "n"),
    *ERRORS.values(),
    *("flattery", "flattery_low", "flattery_high", "did_not_fit"),
)


@dataclass(frozen=True)
class Selections:
    """The three test errors of a group of runs."""

    row: Row  # the cell, or the first of a model's cells
    origin: str
    records: Sequence[Json]

    def error(self, selection: str) -> Sample | None:
        return Sample.of(values(self.records, ERRORS[selection]))

    @property
    def flattery(self) -> Estimate | None:
        """Best on seen pairs minus best on held-out pairs, run by run."""
        pairs = zip(*(values(self.records, ERRORS[s]) for s in ("val_seen", "val")), strict=False)
        gains = Sample.of([fair - flattered for fair, flattered in pairs])
        return weighted_sum([(1, gains)]) if gains else None

    def columns(self) -> Json:
        found: Json = {**self.row.keys, "origin": self.origin, "n": len(self.records)}
        found |= {name: e.mean for key, name in ERRORS.items() if (e := self.error(key))}
        if flattery := self.flattery:
            found["flattery"] = flattery.value
            found["flattery_low"], found["flattery_high"] = flattery.interval or (None, None)
        return found


def by_cell(records: Records) -> list[Selections]:
    return [Selections(row, *records.shown(row)) for row in records.study.cell_rows.values()]


def by_model(cells: Sequence[Selections]) -> list[Selections]:
    """Variants are left out, and origins are kept apart."""
    models: dict[str, list[Selections]] = {}
    for cell in cells:
        if cell.row.is_plain:
            models.setdefault(cell.row.cell.model.name, []).append(cell)
    return [
        Selections(own[0].row, origin, [r for c in own if c.origin == origin for r in c.records])
        for own in models.values()
        for origin in sorted({cell.origin for cell in own} - {""}) or [""]
    ]
