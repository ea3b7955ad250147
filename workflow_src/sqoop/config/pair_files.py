"""Read pairs of symbols from a CSV file, as a spreadsheet or a script saves one."""

import csv
import io
import json
import os
import re
from pathlib import Path

from sqoop.config.syntax import MAX_BYTES
from sqoop.study.fields import refuse

Line = tuple[int, list[str]]  # its number and its cells
_DELIMITERS = ",;\t|"
_HEADERS = (["X", "Y"], ["0", "1"])  # the names of the columns of X and Y
_FIX = "Give two symbols on each line, as in: A,B"


def read_pair_file(path: Path, key: str) -> list[tuple[str, str]]:
    """Each pair in capitals, and where it stands. `key` is the setting that names the file.

    The pairs are in the columns that a header names, or else in a file's only two columns.
    Lines of words above the first pair are titles.
    """
    rows = _rows(path, key)
    start = next((i for i, (_, cells) in enumerate(rows) if _has_a_symbol(cells)), len(rows))
    for line, cells in rows[:start]:
        if _may_hold_pairs(cells):
            text = ",".join(filter(None, cells))[:40]
            refuse(f"{path}, line {line}", f"{text!r} could be a title or pairs. {_FIX}")
    rows = rows[start:]
    columns = sorted({i for _, cells in rows for i, cell in enumerate(cells) if cell})
    if rows and (named := _named_columns(rows, columns, path)):
        columns, rows = named, rows[1:]
    found = []
    for line, cells in rows:
        where, chosen = f"{path}, line {line}", [cell for i in columns for cell in cells[i : i + 1]]
        symbols = [cell.upper() for cell in chosen if cell]
        if len(symbols) != 2:
            refuse(where, f"expected a pair, got {', '.join(symbols)[:40]!r}. {_FIX}")
        for long in (symbol for symbol in symbols if len(symbol) > 1):
            refuse(where, f"{long[:40]!r} is no symbol. {_FIX}")
        found.append(("".join(symbols), where))
    if not found:
        refuse(str(path), f"holds no pair. {_FIX}")
    return found


def _has_a_symbol(cells: list[str]) -> bool:
    return any(len(cell) == 1 for cell in cells)


def _may_hold_pairs(cells: list[str]) -> bool:
    """Whether a cell is spelt like AB or "A B". Numbered names such as V1,V2 are a header."""
    if re.fullmatch(r",*([A-Za-z])\d,\1\d,*", ",".join(cells)):
        return False
    return any(max(map(len, re.findall(r"\w+", cell)), default=3) <= 2 for cell in cells)


def _named_columns(rows: list[Line], filled: list[int], path: Path) -> list[int]:
    """The columns of X and Y if the first of the rows is a header, and none if it is a pair.

    Headers such as X,Y and pandas' 0,1 are also pairs, so a line that could be either is refused.
    `filled` has the columns that are not empty.
    """
    (line, cells), below = rows[0], [list(filter(None, cells)) for _, cells in rows[1:]]
    first, names = [cell for cell in cells if len(cell) == 1], [cell.upper() for cell in cells]
    symbols = sorted(cell.upper() for cell in first)
    named = [names.index(symbol) for symbol in symbols] if symbols in _HEADERS else []
    head, rest = "".join(first), "".join(cell for cells in below for cell in cells)
    has_other_case = (head.islower() and rest.isupper()) or (head.isupper() and rest.islower())
    # If the pair comes again and the header would swap no columns, both readings agree.
    is_repeated = first in below and named == sorted(named)
    if len(filled) != 2 or is_repeated or not below or bool(named) == has_other_case:
        return named
    refuse(
        f"{path}, line {line}",
        f"{','.join(first)} could be a header or a pair. If it is a header, remove it and put "
        "each X before its Y. If it is a pair, move it below another.",
    )


def _rows(path: Path, key: str) -> list[Line]:
    """The lines that are neither empty nor comments, each with its number and its trimmed cells."""
    if not os.path.isfile(path):  # noqa: PTH113 (a name may be too long)
        refuse(key, f"{path} is not a file. Name a CSV file, or list the pairs as in [AB, CD].")
    if path.stat().st_size > MAX_BYTES:
        refuse(key, f"{path} is over the limit of {MAX_BYTES:,} bytes. It needs only two columns.")
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), "replace")
    if content.startswith(b"PK") or "\0" in text:
        refuse(key, f"{path} is not text. Save the sheet as CSV.")
    lines = io.StringIO(text, newline=None).readlines()
    delimiter = max(_DELIMITERS, key=lambda mark: sum(mark in line for line in lines))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [_trimmed(cell) for cell in cells]) for cells in reader]
    except csv.Error as error:
        refuse(f"{path}, line {reader.line_num}", f"{error}. {_FIX}")
    return [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("#")]


def _trimmed(cell: str) -> str:
    """A spreadsheet may write the symbol 7 as 7.0 or 7,00."""
    return re.sub(r"^(\d)[.,]0+$", r"\1", cell.strip().strip("\ufeff\u200b"))
