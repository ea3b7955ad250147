"""Pick one cell of an output by words such as `model=mac rhs=1`."""

import math
import shlex
from collections.abc import Sequence

from sqoop.errors import SqoopError, suggest
from sqoop.study.axes import find_column
from sqoop.study.fields import Field, as_number, pick
from sqoop.study.grid import Output, Row, Study


def select(study: Study, name: str, words: Sequence[str]) -> tuple[Output, Row]:
    """The output that `name` spells and the one row of it that the `words` leave."""
    trained = {key: output for key, output in study.outputs.items() if output.rows}
    output = trained[pick(name, trained, "output")]
    rows = list(output.rows)
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            raise SqoopError(f"{word!r} is not KEY=VALUE. {_choices(output, rows)}")
        key = find_column(key, rows[0].keys, "selector")
        valid = list(dict.fromkeys(row.keys[key] for row in rows if row.keys[key]))
        if valid and value not in valid and all(math.isfinite(as_number(v)) for v in valid):
            number = Field(0.0, -math.inf).read(value, key)
            chosen = next((v for v in valid if float(v) == number), None)
            if chosen is None:
                raise SqoopError(f"{key}: {output.name} has no {value} here. {suggest('', valid)}")
        else:
            chosen = pick(value, valid, key)
        rows = [row for row in rows if row.keys[key] == chosen]
    if len(rows) > 1:
        rows = [row for row in rows if not row.variant] or rows
    if len(rows) > 1:
        raise SqoopError(f"That matches {len(rows)} cells. {_choices(output, rows)}")
    return output, rows[0]


def _choices(output: Output, rows: Sequence[Row]) -> str:
    return "Name one of:" + "".join(f"\n  {shlex.join([output.name, *r.selector])}" for r in rows)


def rerun_command(study: Study, output: Output, row: Row, seeds: Sequence[int] = ()) -> str:
    """The command that trains the row's runs again, or those with these `seeds`."""
    words = ["sqoop", "rerun", output.name, *row.selector]
    if seeds:
        words += ["--seeds", *map(str, seeds)]
    return shlex.join([*words, *study.arguments])
