"""The tables of what the paper did not show."""

from dataclasses import dataclass

from sqoop.analysis.records import Records
from sqoop.analysis.selection import SELECTION_COLUMNS, Selections, by_cell, by_model
from sqoop.analysis.shortcuts import SHORTCUT_COLUMNS, shortcut_rows
from sqoop.data.shortcuts import SHORTCUTS
from sqoop.exhibits.formats import Table, to_csv

_SELECTIONS = {"val": "Best on held-out", "val_seen": "Best on seen", "last": "Last"}


@dataclass(frozen=True)
class Finding:
    title: str
    caption: str
    table: Table
    csv: str
    by_cell: Table | None = None


def shortcuts(records: Records) -> Finding:
    rows = shortcut_rows(records)
    lines: dict[tuple[str, int], dict[str, str]] = {}
    for row in sorted(rows, key=lambda row: (not row["in_study"], row["distractors"])):
        naming = {"Distractors": row["distractors"] + " (used)" * row["in_study"]}
        line = lines.setdefault((row["distractors"], row["rhs"]), naming | {"rhs": str(row["rhs"])})
        error = row["test_error_pct"]
        line[SHORTCUTS[row["shortcut"]]] = (
            "not run" if error is None else f"{error:.1f}" + " (best)" * row["best"]
        )
    return Finding(
        "Shortcut baselines",
        "Held-out error (%) of rules that never compare X with Y, fitted on train and scored "
        "on test. Chance is 50. Half, position and rank are along the relation's axis; rank is "
        "among all objects. A model near the best rule need not have learnt anything about pairs. "
        "For the distractors modes that the study does not use, rules are fitted on 50,000 "
        "examples at most.",
        Table.of(list(lines.values())),
        to_csv(SHORTCUT_COLUMNS, rows),
    )


def selections(records: Records) -> Finding:
    cells, models = by_cell(records), []
    for model in by_model(cells):
        own = [c for c in cells if c.records and c.records[0] in model.records]
        models.append({"Model": model.row.cell.model.label} | _errors(model) | _fit(own, records))
    return Finding(
        "How much the choice of weights flatters a model",
        "The paper reports the weights that do best on a validation set of held-out pairs, so the "
        "choice has seen the test distribution. Here is the mean held-out error (%) of those "
        "weights, of the weights best on seen pairs, and of the last ones, over all of a model's "
        "runs except its variants. Flattery is the second minus the first, with its 95% interval.",
        Table.of(models),
        to_csv(
            SELECTION_COLUMNS,
            [c.columns() | {"did_not_fit": records.misfit(c.records) is not None} for c in cells],
        ),
        Table.of(
            [{"Cell": s.row.title} | _errors(s) | _fit([s], records) for s in cells if s.records]
        ),
    )


def _fit(cells: list[Selections], records: Records) -> dict[str, str]:
    splits = [cell.row.keys["rhs"] for cell in cells if records.misfit(cell.records) is not None]
    return {"Did not fit seen pairs": f"at rhs {', '.join(dict.fromkeys(splits))}" * bool(splits)}


def _errors(group: Selections) -> dict[str, str]:
    line = {"Runs": f"{len(group.records)} {group.origin}".strip()}
    for selection, label in _SELECTIONS.items():
        error = group.error(selection)
        line[label] = f"{error.mean:.2f}" if error else "not run"
    flattery = group.flattery
    interval = (
        " [{:+.2f}, {:+.2f}]".format(*flattery.interval) if flattery and flattery.interval else ""
    )
    return line | {"Flattery": f"{flattery.value:+.2f}{interval}" if flattery else ""}


FINDINGS = {"shortcuts": shortcuts, "selections": selections}
