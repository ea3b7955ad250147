"""Where a study's settings differ from those of the paper's text."""

from pandas import DataFrame, Series

from sqoop.analysis.results import Results
from sqoop.config.protocol import PROTOCOLS, TEXTS_RATE
from sqoop.study.axes import STANDING, spell_value
from sqoop.study.catalogue import PAPERS_MODELS
from sqoop.study.runs import Cell, ModelSettings
from sqoop.study.settings import DataSettings

_CODE = "as in the authors' code"
_COLUMNS = ["Setting", "The paper's text", "Here", "Models", "Note"]


def departures(results: Results) -> DataFrame:
    """A line for each setting that differs. Variants and the values of an axis do not count."""
    cells = [row.cell for row in results.study.cell_rows.values() if row.is_plain]
    labels = list(dict.fromkeys(cell.model.label for cell in cells))
    found = DataFrame([line for cell in cells for line in _changes(cell)], columns=_COLUMNS)
    lines = []
    for (key, note), group in found.groupby(["Setting", "Note"]):
        models = _some_of(labels, set(group.Models))
        lines.append([key, _listed(group["The paper's text"]), _listed(group.Here), models, note])
    return DataFrame([*lines, *_unset(results, cells)], columns=_COLUMNS)


def _some_of(labels: list[str], these: set[str]) -> str:
    others = [label for label in labels if label not in these]
    if len(these) <= 2 * len(others):
        return ", ".join(label for label in labels if label in these)
    return f"all but {', '.join(others)}" if others else "all"


def _listed(values: Series) -> str:
    spelt = list(dict.fromkeys(values))
    if len(spelt) > 3 and all(isinstance(value, int | float) for value in spelt):
        return f"{min(spelt):,} to {max(spelt):,}"
    return " or ".join(map(spell_value, spelt))


def _changes(cell: Cell) -> list[list[object]]:
    model, code = cell.model, PROTOCOLS["released-code"]
    if model.is_own or model.name not in PAPERS_MODELS:
        return [["model", "has 13 models", "added", model.label, ""]]
    defaults = Cell(DataSettings(), ModelSettings.of(model.name), model.default_training).settings
    printed = defaults | TEXTS_RATE.get(model.name, {})
    authors = defaults | code["all"] | code.get(model.name, {})
    unused = set() if model.name in TEXTS_RATE else {"training.structure_lr"}
    return [
        [key, printed[key], value, model.label, _CODE if authors[key] == value else ""]
        for key, value in (defaults | cell.changes).items()
        if key in printed.keys() - STANDING.keys() - unused and value != printed[key]
    ]


def _unset(results: Results, cells: list[Cell]) -> list[list[str]]:
    """The departures that a comparison of settings with their defaults does not show."""
    data = [cell.data for cell in cells]
    lines = []
    if any(d.source_digest for d in data):
        lines.append(["data.source", "generated", "read from disk", "all", ""])
    if any(d.split_rules for d in data):
        lines.append(["data.split", "drawn for each rhs", "the study's own", "all", ""])
    if any(d.distractors == d.placement == "released" for d in data):
        lines.append(["scenes", "Appendix D", "the released generator's", "all", _CODE])
    if any(cell.training.input == "pixels" and not cell.data.source_digest for cell in cells):
        note = "the authors' Arial cannot be shipped"
        lines.append(["font", "not said", "Liberation Sans", "all", note])
    if bf16 := sum("bf16" in precision for precision in results.runs.precision):
        lines.append(["precision", "not said", "bf16", f"{bf16} runs", "test scores are in fp32"])
    return lines
