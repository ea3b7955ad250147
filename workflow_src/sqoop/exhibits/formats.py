"""A DataFrame as text, CSV, HTML or LaTeX. Whatever a user wrote stays text in each."""

import re
import textwrap
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any

import jinja2
from pandas import DataFrame, isna

from sqoop.analysis.inference import Sample
from sqoop.config.protocol import identity
from sqoop.exhibits import maths
from sqoop.study.axes import spell_value
from sqoop.study.grid import Study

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
        "\N{DAGGER}": r"\dag{}",
        "\N{DOUBLE DAGGER}": r"\ddag{}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # pdfLaTeX stops at these characters, which it has only as commands.
        **{character: f"$\\{name}$" for character, name in maths.SYMBOLS.items()},
        **dict.fromkeys("\n\r\u2009\u2028\u2029\u202f", " "),
        "\N{ZERO WIDTH SPACE}": "",
    }
)
# Text that a spreadsheet would run as a formula. A signed number is none.
_FORMULA = re.compile(r"(?![-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z)[-+=@\t\r]", re.ASCII)
_WITHOUT_BOOKTABS = "".join(
    rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom")
)


_ROWS_A_PAGE = 38  # of a LaTeX table, with room for its caption
_NUMBER = re.compile(r"[-+\[]*\d[\d.,e-]*(?![\w.-])|not run$|n/a$")


def numeric_columns(frame: DataFrame) -> list[bool]:
    """For each column of a table of text, whether every entry starts with a number."""
    return [all(_NUMBER.match(text) for text in column if text) for column in frame.to_numpy().T]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


TEMPLATES.filters |= {"maths": maths.to_html, "numeric_columns": numeric_columns}
TEMPLATES.filters["counted"] = counted


def table(lines: Iterable[dict[str, str]] | DataFrame) -> DataFrame:
    """Of text, without the columns that have none."""
    frame = DataFrame(lines if isinstance(lines, DataFrame) else list(lines), dtype=object)
    frame = frame.where(frame.notna(), "")
    return frame.loc[:, (frame.to_numpy() != "").any(0)]


def spread(sample: Sample | None, count: bool = False) -> str:
    if sample is None:
        return ""
    style = ",.0f" if sample.mean >= 1000 else ".2f"
    text = f"{sample.mean:{style}}" + ("" if sample.sd is None else f" ± {sample.sd:{style}}")
    return f"{text} (n = {sample.n})" if count else text


def bracketed(low: float | None, high: float | None) -> str:
    return "" if isna(low) else f"[{low:+.2f}, {high:+.2f}]"


def to_text(frame: DataFrame) -> str:
    if frame.empty:
        return ""
    widths = {name: max(len(name), frame[name].str.len().max()) + 1 for name in frame}
    padded = {name.ljust(n): frame[name].str.ljust(n) for name, n in widths.items()}
    return "\n".join(map(str.rstrip, DataFrame(padded).to_string(index=False).splitlines()))


def to_csv(frame: DataFrame, columns: Iterable[str] | None = None) -> str:
    @lru_cache(maxsize=4096, typed=True)
    def cell(value: Hashable) -> str:
        if isinstance(value, float):
            return "" if isna(value) else f"{value:.0f}" if value.is_integer() else f"{value:.6g}"
        risky = isinstance(value, str) and bool(_FORMULA.match(value))
        return "'" * risky + spell_value(value)

    chosen = frame if columns is None else frame.reindex(columns=list(columns))
    return chosen.astype(object).map(cell).to_csv(index=False, lineterminator="\n")


def study_csv(study: Study, frame: DataFrame, columns: Iterable[str] | None = None) -> str:
    """A CSV file whose every row also names its study and protocol."""
    named = identity(study)
    return to_csv(frame.assign(**named), dict.fromkeys([*(columns or frame.columns), *named]))


def to_latex(frame: DataFrame, caption: str, label: str) -> str:
    """A table environment for each page that the table needs, with booktabs' rules if loaded."""

    def escaped(text: str) -> str:
        found = maths.pieces(text)
        return "".join(piece if is_maths else piece.translate(_LATEX) for piece, is_maths in found)

    def stacked(text: str) -> str:
        whole_words: Any = {"break_long_words": False, "break_on_hyphens": False}
        words = textwrap.TextWrapper(14, **whole_words).wrap(maths.unbreakable(text))
        return r"\shortstack{" + r"\\".join(map(escaped, words)) + "}"

    def environment(rows: DataFrame, head: str) -> str:
        styled = rows.style.hide(axis="index").format(escaped).format_index(stacked, axis="columns")
        body = styled.to_latex(hrules=True, column_format=_latex_columns(frame) or "l")
        return (
            f"\\begin{{table}}\n{_WITHOUT_BOOKTABS}\n"
            f"\\footnotesize\\setlength{{\\tabcolsep}}{{3pt}}\n{head}\n"
            f"\\smallskip\\noindent\\makebox[\\linewidth]{{%\n{body}}}\n\\end{{table}}\n"
        )

    pages = max(1, -(-len(frame) // _ROWS_A_PAGE))
    size = max(1, -(-len(frame) // pages))
    first = f"\\caption{{{escaped(caption)}}}\n\\label{{tab:{label}}}"
    later = "\\addtocounter{table}{-1}\\caption[]{Continued.}"
    return "".join(
        environment(frame[page * size : (page + 1) * size], later if page else first)
        for page in range(pages)
    )


def _latex_columns(frame: DataFrame) -> str:
    """Numbers are set right. If several columns have long text, they wrap to fit the page."""
    is_number = numeric_columns(frame)
    widths = [max(map(len, column), default=0) for column in frame.to_numpy().T]
    is_long = [width > 20 and not number for width, number in zip(widths, is_number, strict=True)]
    text = r"p{0.24\linewidth}" if sum(is_long) > 1 or max(widths, default=0) > 45 else "l"
    kinds = zip(is_number, is_long, strict=True)
    return "".join("r" if number else text if long else "l" for number, long in kinds)
