"""One table as CSV, HTML or LaTeX. Whatever a user wrote stays text in each."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import jinja2

from sqoop.storage import Json

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("sqoop.exhibits"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: "{" + character + "}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "\n": " ",
    }
)


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, rows: Sequence[dict[str, str]]) -> "Table":
        """From rows that all have the same keys. A column with nothing in it is dropped."""
        header = [key for key in (rows[0] if rows else ()) if any(row[key] for row in rows)]
        return cls(header, [[row[key] for key in header] for row in rows])

    def records(self) -> list[Json]:
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]

    def text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def latex(self, caption: str) -> str:
        def line(cells: list[str]) -> str:
            return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

        return "\n".join(
            [
                r"\begin{table}",
                r"\centering\scriptsize",
                rf"\caption{{{caption.translate(_LATEX)}}}",
                rf"\begin{{tabular}}{{{'l' * max(1, len(self.header))}}}",
                r"\hline",
                line(self.header),
                r"\hline",
                *map(line, self.rows),
                r"\hline",
                r"\end{tabular}",
                r"\end{table}",
                "",
            ]
        )


def to_csv(columns: Sequence[str], rows: Iterable[Json]) -> str:
    def cell(value: object) -> object:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float):
            return f"{value:.6g}"
        # A spreadsheet would run such text as a formula.
        risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if risky else value

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()
