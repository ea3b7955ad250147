"""One table as CSV, HTML or LaTeX. Whatever a user wrote stays text in each."""

import csv
import io
import re
import textwrap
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
# pdfLaTeX stops at these characters, which it has only as commands.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_MATH = {chr(0x3B1 + index): name for index, name in enumerate(_GREEK.split())} | {
    **{"Γ": "Gamma", "Δ": "Delta", "Θ": "Theta", "Λ": "Lambda", "Ξ": "Xi", "Π": "Pi"},
    **{"Σ": "Sigma", "Φ": "Phi", "Ψ": "Psi", "Ω": "Omega", "\N{MINUS SIGN}": "mathord{-}"},
    **{"±": "pm", "≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "∞": "infty"},
}
_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: "{" + character + "}" for character in "[]*"},
        "\N{DAGGER}": r"\dag{}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        **{character: f"$\\{name}$" for character, name in _MATH.items()},
        **dict.fromkeys("\n\r\u2009\u2028\u2029\u202f", " "),
        "\N{ZERO WIDTH SPACE}": "",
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

    def latex(self, caption: str, groups: Sequence[str] = ()) -> str:
        """Needs no package. `groups` are the headings of equally many rows each."""
        columns = max(1, len(self.header))

        def line(cells: list[str]) -> str:
            return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

        def stacked(name: str) -> str:
            words = textwrap.wrap(name, 12, break_long_words=False, break_on_hyphens=False)
            return r"\shortstack[l]{" + r"\\".join(word.translate(_LATEX) for word in words) + "}"

        body = []
        for index, row in enumerate(self.rows):
            if groups and index * len(groups) % len(self.rows) == 0:
                name = groups[index * len(groups) // len(self.rows)].translate(_LATEX)
                body.append(rf"\multicolumn{{{columns}}}{{l}}{{\textbf{{{name}}}}} \\")
            body.append(line(row))
        return "\n".join(
            [
                r"\begin{table}",
                r"\scriptsize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{0.9}",
                _caption(caption),
                r"\smallskip\noindent\makebox[\linewidth]{%",  # a wide one uses both margins
                rf"\begin{{tabular}}{{{'l' * columns}}}",
                r"\hline\noalign{\smallskip}",
                " & ".join(map(stacked, self.header)) + r" \\",
                r"\hline\noalign{\smallskip}",
                *body,
                r"\hline",
                r"\end{tabular}}",
                r"\end{table}",
                "",
            ]
        )


def _caption(text: str) -> str:
    """A title such as "Table 4: ..." keeps the paper's number, in place of LaTeX's own."""
    label = ""
    if named := re.match(r"(Table|Figure|Appendix) ([0-9A-Z]+): ", text):
        label, text = (
            rf"\def\tablename{{{named[1]}}}\def\thetable{{{named[2]}}}",
            text[named.end() :],
        )
    return rf"{label}\caption{{{text.translate(_LATEX)}}}"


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
