"""Draw an output's figure and store it in every format. Its title and caption are not drawn."""

import io
import logging
from contextlib import suppress

import matplotlib.style
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image

from sqoop.analysis.results import Results
from sqoop.exhibits import diagrams, plots, splits, style
from sqoop.exhibits.study_folder import FIGURE_FORMATS, StudyFolder
from sqoop.storage import write_atomically
from sqoop.study.grid import Output

log = logging.getLogger(__name__)

_DRAW = {
    "error-by-split": splits.by_axis,
    "by-axis": splits.by_axis,
    "learning-curves": plots.learning_curves,
    "p-tree-curves": plots.p_tree_curves,
    "kappa-scatter": plots.kappa_scatter,
    "attention-curves": plots.attention_curves,
    "layouts": diagrams.layouts,
    "examples": diagrams.examples,
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}  # equal records, equal files


def draw_figure(output: Output, results: Results) -> Figure:
    figure = Figure((output.width, 2), layout="constrained")
    _DRAW[output.kind](figure, output, results)
    return figure


def write_figure(output: Output, results: Results, folder: StudyFolder) -> None:
    fonts = _fonts_for("".join(row.title for row in output.rows))
    settings = style.SETTINGS | {"font.family": ["sans-serif", *fonts]}
    with matplotlib.style.context(["default", settings]):  # so that no matplotlibrc counts
        figure = draw_figure(output, results)
        for suffix in FIGURE_FORMATS:
            content = io.BytesIO()
            figure.savefig(content, format=suffix, dpi=300, metadata=_UNDATED.get(suffix))
            figure.set_layout_engine("none")  # solved once, for all formats
            if suffix == "png":  # a third of the size, since the page carries a copy
                picture, content = Image.open(content).convert("RGB"), io.BytesIO()
                picture.quantize(96, dither=Image.Dither.NONE).save(content, "png", dpi=(300, 300))
            write_atomically(folder.figure(output.name, suffix), content.getvalue())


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
