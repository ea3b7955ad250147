"""Which run's view stands for a row, and what its modules typically respond to."""

from dataclasses import dataclass

from pandas import DataFrame

from sqoop.analysis.integrity import DatasetRecord, Example, RunRecord, View
from sqoop.analysis.records import PUBLISHED
from sqoop.analysis.results import Results
from sqoop.data.dataset import Dataset
from sqoop.study.extras import USUAL_VIEW
from sqoop.study.grid import Output, Row


@dataclass(frozen=True)
class Inside:
    """What is shown of one run."""

    title: str
    examples: list[Example]
    usual: View
    dataset: Dataset | DatasetRecord  # for its glyphs


def inside_output(output: Output, results: Results) -> list[Inside]:
    """For each row, its run with the lowest seed. A row is left out while that has no view."""
    keys = output.questions or (USUAL_VIEW,)
    found = (_inside(row, list(results.shown(row).record), keys, results) for row in output.rows)
    return [inside for inside in found if inside]


def inside_published(results: Results) -> list[Inside]:
    """The published runs that have a view, for a study that asks for none itself."""
    if any(output.kind == "inside" for output in results.study.outputs.values()):
        return []
    runs = results.runs[results.runs.origin.eq(PUBLISHED)]
    rows = [row for row in results.study.cell_rows.values() if row.is_plain]
    of_row = ((row, list(runs.record[runs.cell.eq(row.cell.name)])) for row in rows)
    found = (_inside(row, records, (USUAL_VIEW,), results) for row, records in of_row)
    return [inside for inside in found if inside]


def _inside(
    row: Row, records: list[RunRecord], keys: tuple[str, ...], results: Results
) -> Inside | None:
    viewed = (record for record in records if record.views.keys() >= {USUAL_VIEW, *keys})
    record = min(viewed, key=lambda record: record.seed, default=None)
    if record is None or not (dataset := results.records.dataset(row.cell.data)):
        return None
    examples = [example for key in keys for example in record.views[key].examples]
    return Inside(f"{row.title}, seed {record.seed}", examples, record.views[USUAL_VIEW], dataset)


def typical_responses(inside: Inside) -> DataFrame:
    """Each module's response to X and to Y, as a multiple of its response to a distractor.

    The columns are `module`, `told`, and `seen_x` to `held_out_y`. Scenes without a distractor
    give no rows.
    """
    example = inside.usual.examples[0]
    # A module is told a word only if all its attention is on that word.
    words = ["XRY"[weights.argmax()] if weights.max() == 1 else "" for weights in example.attention]
    table = DataFrame({"module": example.modules, "told": words})
    for kind, means in inside.usual.typical.items():
        responses = DataFrame(means, columns=["x", "y", "other"])
        usual = responses.other.where(responses.other > 0)
        table[f"{kind}_x"], table[f"{kind}_y"] = responses.x / usual, responses.y / usual
    return table.dropna()
