"""A DataFrame as text, CSV, HTML or LaTeX. Whatever a user wrote stays text in each."""

import base64
import re
import textwrap
from collections.abc import Hashable, Iterable
from functools import lru_cache, partial
from urllib.parse import quote

import jinja2
from pandas import DataFrame, Series, isna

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
# A longtable that is wider than the text stands out equally on both sides.
_CENTRED = r"\LTleft=0pt plus 1fil minus 1fil\LTright=\LTleft\LTcapwidth=\linewidth"
_WHOLE_WORDS = textwrap.TextWrapper(14, break_long_words=False, break_on_hyphens=False)
_ROWS_A_PAGE = 38  # The most rows of a LaTeX table that fit a page beside its caption.
_NUMBER = re.compile(r"[-+\[]*\d[\d.,e-]*(?![\w.-])|not run$|n/a$")


def numeric_columns(frame: DataFrame) -> list[bool]:
    """For each column of a table of text, whether every entry starts with a number."""
    return [all(_NUMBER.match(text) for text in column if text) for column in frame.to_numpy().T]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def data_url(kind: str, content: bytes) -> str:
    """An address that carries a file of this media type in itself."""
    if kind == "image/svg+xml":  # Text compresses far better with percent escapes than in base64.
        return f"data:{kind},{quote(content, safe='/:=')}"
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


TEMPLATES.filters.update(maths=maths.to_html, numeric_columns=numeric_columns, counted=counted)


def table(lines: Iterable[dict[str, str]] | DataFrame) -> DataFrame:
    """A table of text, without the columns that are empty."""
    frame = DataFrame(lines if isinstance(lines, DataFrame) else list(lines), dtype=object)
    frame = frame.where(frame.notna(), "")
    return frame.loc[:, (frame.to_numpy() != "").any(0)]


def spread(sample: Sample | None, count: bool = False) -> str:
    """A sample as "mean ± sd", with its number of runs if `count` is set."""
    if sample is None:
        return ""
    style = ",.0f" if sample.mean >= 1000 else ".2f"
    text = f"{sample.mean:{style}}" + ("" if sample.sd is None else f" ± {sample.sd:{style}}")
    return f"{text} (n = {sample.n})" if count else text


def span(numbers: Series, style: str = ",.0f") -> str:
    """The least and the greatest of the numbers, or the one that they all are."""
    ends = sorted({numbers.min(), numbers.max()}) if numbers.notna().any() else []
    return " to ".join(format(number, style) for number in ends) or "not run"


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
        is_formula = isinstance(value, str) and _FORMULA.match(value)
        return f"'{value}" if is_formula else spell_value(value)

    chosen = frame if columns is None else frame.reindex(columns=list(columns))
    return chosen.astype(object).map(cell).to_csv(index=False, lineterminator="\n")


def study_csv(study: Study, frame: DataFrame, columns: Iterable[str] | None = None) -> str:
    """A CSV file whose every row also names its study and protocol."""
    named = identity(study)
    return to_csv(frame.assign(**named), dict.fromkeys([*(columns or frame.columns), *named]))


def to_latex(frame: DataFrame, caption: str, label: str) -> str:
    """A floating table, or a `longtable` if it needs several pages. It uses booktabs if loaded."""

    def escaped(text: str) -> str:
        found = maths.pieces(text)
        return "".join(piece if is_maths else piece.translate(_LATEX) for piece, is_maths in found)

    def stacked(text: str) -> str:
        lines = _WHOLE_WORDS.wrap(maths.unbreakable(text))
        return r"\shortstack{" + r"\\".join(map(escaped, lines)) + "}"

    styled = frame.style.hide(axis="index").format(escaped).format_index(stacked, axis="columns")
    latex = partial(styled.to_latex, hrules=True, column_format=_latex_columns(frame) or "l")
    setup = f"{_WITHOUT_BOOKTABS}\n\\footnotesize\\setlength{{\\tabcolsep}}{{3pt}}\n"
    if len(frame) > _ROWS_A_PAGE:
        body = latex(environment="longtable", caption=escaped(caption), label=f"tab:{label}")
        return f"% This needs \\usepackage{{longtable}}.\n{{{setup}{_CENTRED}\n{body}}}\n"
    return (
        f"\\begin{{table}}\n{setup}\\caption{{{escaped(caption)}}}\n\\label{{tab:{label}}}\n"
        f"\\smallskip\\noindent\\makebox[\\linewidth]{{%\n{latex()}}}\n\\end{{table}}\n"
    )


def _latex_columns(frame: DataFrame) -> str:
    """Numbers are set right. If several columns have long text, they wrap to fit the page."""
    is_number = numeric_columns(frame)
    widths = [max(map(len, column), default=0) for column in frame.to_numpy().T]
    is_long = [width > 20 and not number for width, number in zip(widths, is_number, strict=True)]
    text = r"p{0.24\linewidth}" if sum(is_long) > 1 or max(widths, default=0) > 45 else "l"
    kinds = zip(is_number, is_long, strict=True)
    return "".join("r" if number else text if long else "l" for number, long in kinds)
