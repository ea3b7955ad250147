"""The table of each kind of output."""

from sqoop.analysis.cells import Result, output_results, values
from sqoop.analysis.records import Records
from sqoop.analysis.verdicts import Sample
from sqoop.exhibits.formats import Table
from sqoop.study.grid import Output, Row, Study
from sqoop.study.measures import MEASURES

# The left and right inputs of modules 1, 2 and 3.
LAYOUTS = {
    "Chain-Shortcut": (("stem",), ("X", "stem"), ("Y", "stem")),
    "Chain": (("stem",), ("X",), ("Y",)),
    "Tree": (("stem",), ("stem",), ("X", "Y")),
}


def output_table(output: Output, records: Records) -> Table:
    if output.kind == "protocol":
        return _protocol(records.study)
    if output.kind == "examples":
        return datasets(records)
    if output.kind == "layouts":
        header = ["Layout", *(f"Inputs of module {word}" for word in "XYR")]
        return Table(header, [[name, *map(", ".join, inputs)] for name, inputs in LAYOUTS.items()])
    return Table.of([_result_row(results) for results in output_results(output, records)])


def spread(sample: Sample | None, count: bool = False) -> str:
    if sample is None:
        return ""
    text = f"{sample.mean:.2f}" + ("" if sample.sd is None else f" ± {sample.sd:.2f}")
    return f"{text} (n = {sample.n})" if count else text


def _naming(row: Row) -> dict[str, str]:
    keys = row.keys
    return {
        "Model": row.cell.model.label,
        "Variant": keys["variant"],
        "rhs": keys["rhs"],
        "p0": keys["p0"],
    }


def _result_row(results: list[Result]) -> dict[str, str]:
    first = results[0]
    runs = max(result.ours.n if result.ours else 0 for result in results)
    cells = _naming(first.row) | {
        "Runs": f"{runs} of {len(first.row.seeds)}",
        "Diverged": str(first.diverged or ""),
        "Origin": first.origin,
    }
    for result in results:
        label, judged = MEASURES[result.metric], result.verdict if result.paper else ""
        if result.difference and judged in ("partial", "inconclusive", "differs"):
            judged += " [{:+.2f}, {:+.2f}]".format(*result.difference)
        cells |= {
            label: spread(result.ours) or ("n/a" if result.origin else "not run"),
            f"{label}: published": spread(result.published, count=True),
            f"{label}: paper": spread(result.paper),
            f"{label}: verdict": judged if result.origin else "",
        }
    return cells


def replications(output: Output, records: Records) -> Table:
    """Runs on new seeds, which never enter a cell's own mean."""
    rows = []
    for row in output.rows:
        if found := records.of(records.replications[row.cell.name], "local"):
            measures = {MEASURES[m]: spread(Sample.of(values(found, m))) for m in output.metrics}
            rows.append(_naming(row) | {"Runs": str(len(found))} | measures)
    return Table.of(rows)


def datasets(records: Records) -> Table:
    rows = []
    for name, settings in records.study.datasets.items():
        record = records.dataset(settings) or {}
        sizes, accuracy = record.get("examples", {}), record.get("shortcut_accuracy", {})
        cues = {"Y's half alone": "Y_in_favoured_half", "a repeated X or Y": "X_or_Y_repeated"}
        rows.append(
            {"Dataset": name, "Checksum": record.get("checksum", "not run")[:12]}
            | {part.title(): f"{sizes[part]:,}" if sizes else "" for part in ("train", "test")}
            | {
                f"Error (%) from {label}": f"{100 - 100 * accuracy[key]:.1f}" if accuracy else ""
                for label, key in cues.items()
            }
        )
    return Table.of(rows)


def _protocol(study: Study) -> Table:
    cells = {row.cell.model.name: row.cell for row in study.rows if row.variant in ("", "default")}
    rows = []
    for cell in cells.values():
        options = {} if cell.model.own_class else cell.model.options
        rows.append(
            {
                "Model": cell.model.label,
                "Stem layers": str(options.get("stem_layers", "")),
                "Subsampling": str(2 ** len(options["stem_pools"])) if options else "",
                "Steps": f"{cell.training.steps:,}",
                "Batch size": str(cell.training.batch_size),
                "Learning rate": f"{cell.training.lr:g}",
            }
        )
    return Table.of(rows)
