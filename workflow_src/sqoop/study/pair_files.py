"""Read pairs of symbols from a CSV file, as a spreadsheet or a script saves one."""

import csv
import io
import json
import os
import re
from pathlib import Path

from sqoop.study.fields import refuse
from sqoop.study.syntax import MAX_BYTES

_DELIMITERS = ",;\t|"
_FIX = "Give two symbols on each line, as in: A,B"


def read_pair_file(path: Path, key: str) -> list[tuple[str, str]]:
    """Each pair in capitals, and where it stands. `key` is the setting that names the file.

    The pairs are in the columns headed x and y, or else in a file's only two columns.
    Lines of words above the first pair are headings.
    """
    rows = _rows(path, key)
    start = next((i for i, (_, cells) in enumerate(rows) if _has_a_symbol(cells)), len(rows))
    names = [cell.upper() for _, cells in rows[start : start + 1] for cell in cells]
    # X and Y are symbols too. On the first line that has a symbol, they count as the header.
    if {"X", "Y"} <= set(names):
        columns, rows = [names.index("X"), names.index("Y")], rows[start + 1 :]
    else:
        rows = rows[start:]
        columns = sorted({i for _, cells in rows for i, cell in enumerate(cells) if cell})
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


def _rows(path: Path, key: str) -> list[tuple[int, list[str]]]:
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
