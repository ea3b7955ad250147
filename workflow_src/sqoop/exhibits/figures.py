"""Draw an output's figure and store it in every format. Its title and caption are not drawn."""

import io
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial

import matplotlib.style
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image

from sqoop.analysis.results import Results
from sqoop.analysis.views import Inside
from sqoop.exhibits import diagrams, inside_figure, plots, splits, style
from sqoop.exhibits.study_folder import FIGURE_FORMATS, StudyFolder
from sqoop.storage import write_atomically
from sqoop.study.grid import BY_AXIS_KINDS, Output

log = logging.getLogger(__name__)

_DRAW: dict[str, Callable[[Figure, Output, Results], None]] = {
    **dict.fromkeys(BY_AXIS_KINDS, splits.by_axis),
    "learning-curves": plots.learning_curves,
    "p-tree-curves": plots.p_tree_curves,
    "kappa-scatter": plots.kappa_scatter,
    "attention-curves": plots.attention_curves,
    "layouts": diagrams.layouts,
    "examples": diagrams.examples,
    "inside": inside_figure.inside,
}
_PAGE_WIDTH, _PAGE_TYPE = 10.0, 8.5  # of a figure on the page, in inches and points
_MOST_PIXELS = 50_000_000  # Pillow warns of a picture with 89 million, and refuses twice that.
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}  # equal records, equal files


def _drawn(width: float, draw: Callable[..., None], *arguments: object) -> Figure:
    figure = Figure((width, 2), layout="constrained")
    draw(figure, *arguments)
    style.typeset_maths(figure)
    return figure


def draw_figure(output: Output, results: Results) -> Figure:
    """The output's figure as it is printed."""
    return _drawn(output.width, _DRAW[output.kind], output, results)


def draw_for_the_page(output: Output, results: Results) -> Figure:
    """The wide form of a figure that has one, with names on its lines."""
    wide = replace(output, width=_PAGE_WIDTH)
    return _drawn(_PAGE_WIDTH, partial(splits.by_axis, labelled=True), wide, results)


def page_svg(output: Output, results: Results) -> bytes:
    """The figure at the page's width if its kind has such a form, and otherwise as printed."""
    sizes = dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize"), _PAGE_TYPE)
    draw = draw_for_the_page
    if not output.has_wide_form:
        draw, sizes = draw_figure, {}
    with _styled(_own_words(output), sizes):
        return _saved(draw(output, results), "svg")


def inside_picture(insides: list[Inside], suffix: str, width: float, dpi: int = 300) -> bytes:
    """A look inside some runs that belongs to no output, as the content of a file."""
    with _styled("".join(inside.title for inside in insides), {}):
        return _saved(_drawn(width, inside_figure.draw_insides, insides), suffix, dpi)


def inside_webp(insides: list[Inside], width: float = _PAGE_WIDTH) -> bytes:
    """A look inside as a WebP picture, which takes half an SVG's room in the report."""
    return _in_few_colours(inside_picture(insides, "png", width, dpi=160), 64, "webp")


def _saved(figure: Figure, suffix: str, dpi: int = 300) -> bytes:
    """The figure's file. Its resolution is lower than `dpi` only if the figure is very large."""
    content, most = io.BytesIO(), int((_MOST_PIXELS / figure.get_size_inches().prod()) ** 0.5)
    figure.savefig(content, format=suffix, dpi=min(dpi, most), metadata=_UNDATED.get(suffix))
    return content.getvalue()


def _in_few_colours(png: bytes, colours: int, suffix: str) -> bytes:
    """The picture at about a third of the size, since the page carries a copy."""
    picture, content = Image.open(io.BytesIO(png)), io.BytesIO()
    few = picture.convert("RGB").quantize(colours, dither=Image.Dither.NONE)
    few.save(content, suffix, lossless=True, dpi=picture.info["dpi"])
    return content.getvalue()


def _own_words(output: Output) -> str:
    return "".join([output.x_label, *(row.title for row in output.rows)])


def _styled(text: str, changes: dict[str, float]) -> AbstractContextManager[None]:
    """Our settings on top of matplotlib's defaults, so that no matplotlibrc has an effect."""
    fonts = _fonts_for(text)
    settings = style.SETTINGS | {"font.family": ["sans-serif", *fonts]} | changes
    return matplotlib.style.context(["default", settings])


def write_figure(output: Output, results: Results, folder: StudyFolder) -> None:
    with _styled(_own_words(output), {}):
        figure = draw_figure(output, results)
        for suffix in FIGURE_FORMATS:
            content = _saved(figure, suffix)
            figure.set_layout_engine("none")  # It is solved once, for all formats.
            small = _in_few_colours(content, 96, suffix) if suffix == "png" else content
            write_atomically(folder.figure(output.name, suffix), small)


def _fonts_for(text: str) -> list[str]:
    """Installed fonts with the characters that matplotlib's own lacks."""
    usual = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    lacking, found = {c for c in text if c.isprintable() and not usual.get_char_index(ord(c))}, []
    for path in sorted(font_manager.findSystemFonts()) if lacking else []:
        with suppress(RuntimeError, OSError, NotImplementedError):  # such as a font of bitmaps
            font = font_manager.get_font(path)
            if covered := {c for c in lacking if font.get_char_index(ord(c))}:
                font_manager.fontManager.addfont(path)
                lacking -= covered
                found.append(font.family_name)
    if lacking:
        log.warning(
            "No installed font has %s, so PDF and PNG figures show boxes. Install one, such as "
            "Noto Sans, and remove the figure to have it drawn again.",
            "".join(sorted(lacking)[:10]),
        )
    return found
