"""What all figures share: sizes, panels, legends, the error axis and the marks on runs."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import TextPath
from matplotlib.ticker import Formatter, LogLocator, NullFormatter
from matplotlib.transforms import Affine2D

from sqoop.analysis.results import MISFIT, MIXED, Results
from sqoop.analysis.shortcut_table import best_shortcut
from sqoop.exhibits import maths
from sqoop.exhibits.colours import GREY
from sqoop.study.grid import Row

SMALLEST = 7  # points, at the size of the file, which is that of print
SETTINGS: Any = {
    "font.size": SMALLEST,
    "axes.labelsize": 7.5,
    "axes.titlesize": 7.5,
    "figure.titlesize": 7.5,
    "figure.labelsize": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.columnspacing": 0.8,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "legend.borderpad": 0.1,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",  # text stays text, in any script that the reader has a font for
    "svg.hashsalt": "sqoop",
    "text.parse_math": False,  # `typeset_maths` turns this on for labels that have formulas
}
DIVERGED: Any = {"marker": "x", "color": "#D00000", "ms": 7, "mew": 1.4, "ls": "", "zorder": 5}


def panels(figure: Figure, count: int, least_width: float, height: float) -> list[Axes]:
    """Add `count` panels, with as many side by side as the figure's width allows."""
    columns = max(1, min(count, int(figure.get_figwidth() / least_width)))
    rows = max(1, -(-count // columns))
    figure.set_figheight(height * rows + 0.6)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def key(label: str, **style: Any) -> Line2D:
    return Line2D([], [], label=label, **style)


def legend(figure: Figure | SubFigure, keys: Sequence[Line2D]) -> float:
    """Put a legend below the panels in as many columns as fit, and return its height in inches."""
    handles = list({str(each.get_label()): each for each in keys}.values())
    most = max(4, int(figure.bbox.width / figure.dpi / 1.5))
    for columns in range(min(most, len(handles)), 0, -1):
        drawn = figure.legend(handles=handles, loc="outside lower center", ncols=columns)
        box = drawn.get_window_extent()
        if columns == 1 or box.width < 0.98 * figure.bbox.width:
            return box.height / figure.dpi
        drawn.remove()
    return 0


def mark_not_run(axes: Axes) -> None:
    place: Any = {"ha": "center", "va": "center", "transform": axes.transAxes}
    axes.text(0.5, 0.7, "not run", color=GREY, fontsize=11, **place)


def leave_empty(figure: Figure) -> None:
    """Make a figure that has nothing to show say "not run"."""
    (axes,) = panels(figure, 1, 1, 1)
    axes.set_axis_off()
    mark_not_run(axes)


def mark_diverged(axes: Axes, x: Any, y: Any) -> list[Line2D]:
    """Mark diverged runs at these points, and return the legend's entry if there are any."""
    return axes.plot(x, y, label="Diverged run", clip_on=False, **DIVERGED) if len(y) else []


def misfit_keys(rows: Sequence[Row], results: Results, measure: str) -> list[Line2D]:
    is_needed = any(results.did_not_fit(row, measure) for row in rows)
    return [_sign_key(MISFIT, "Did not fit seen pairs")] if is_needed else []


def mixed_keys(rows: Sequence[Row], results: Results) -> list[Line2D]:
    return [_sign_key(MIXED, "Pools bf16 and fp32")] if any(map(results.is_mixed, rows)) else []


def _sign_key(sign: str, label: str) -> Line2D:
    glyph = TextPath((0, 0), sign)
    centred = glyph.transformed(Affine2D().translate(*-glyph.get_extents().get_points().mean(0)))
    return key(label, color=GREY, ls="", marker=centred, ms=7, mew=0)


def _root(values: Any) -> Any:
    return np.sign(values) * np.abs(values) ** 0.5


def error_axis(
    axes: Axes,
    highest: float,
    rows: Sequence[Row],
    results: Results,
    span: Callable[[list[Row]], tuple[float, float]] = lambda rows: (0, 1),
    scale: str = "auto",
) -> list[Line2D]:
    """By default a square-root scale, which shows both 0.1% against 1% and 15% against 50%.

    Draws the best shortcut of each kind of scene over its `span` of the width, and returns those
    lines for the legend.
    """
    if scale == "auto":
        axes.set_yscale("function", functions=(_root, lambda values: values * np.abs(values)))
        axes.set_yticks([0, 1, 5, 15, 30, 50, 75, 100])
    elif scale == "log":  # It is linear below 0.1%, so that a run with no error is drawn too.
        axes.set_yscale("symlog", linthresh=0.1, linscale=0.5)
        axes.set_yticks([0, 0.1, 1, 10, 100], ["0", "0.1", "1", "10", "100"])
    bottom, top = {"linear": (-1.5, 60), "log": (-0.04, 100)}.get(scale, (-0.04, 60))
    axes.set_ylim(bottom, max(top, 1.1 * highest) if np.isfinite(highest) else top)
    axes.grid(axis="y", color="#ebebeb")
    axes.set_axisbelow(True)
    lines, kinds = [], dict[tuple[str, int], list[Row]]()
    for row in sorted(rows, key=lambda row: row.cell.data.placement, reverse=True):
        kinds.setdefault((row.cell.data.placement, row.cell.data.objects), []).append(row)
    placements, counts = {kind[0] for kind in kinds}, {kind[1] for kind in kinds}
    for index, ((placement, objects), alike) in enumerate(kinds.items()):
        error = best_shortcut((row.cell.data for row in alike), results.records)
        if error is not None:
            label = f"Best shortcut ({error:.0f}%)"
            label += f",\n{placement}" if len(placements) > 1 else ""
            label += f",\n{objects} objects" if len(counts) > 1 else ""
            look: Any = {"color": GREY, "dashes": (1 + 2 * index, 1.65), "linewidth": 1.1}
            lines.append(axes.axhline(error, *span(alike), label=label, **look))
    return lines


def log_axis(axes: Axes) -> None:
    """A logarithmic y axis. If some values are not positive, it is linear around zero."""
    if axes.dataLim.ymin > 0 and np.isfinite(axes.dataLim.ymin):
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis, "{x:g}")
    elif np.isfinite(axes.dataLim.minposy):
        axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(axes.dataLim.minposy)))
        axes.yaxis.set_major_formatter("{x:g}")


def plain_log_ticks(axis: Axis, formatter: Formatter | str) -> None:
    """Label a logarithmic axis with plain numbers, since matplotlib's own labels are formulas."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
    axis.set_major_formatter(formatter)
    axis.set_minor_formatter(NullFormatter())


def fitted(text: str, width: int = 44) -> str:
    """A user's text in at most three lines, so that it cannot crowd out the plot."""
    has_maths = maths.has_only_formulas(text)
    wrapper = textwrap.TextWrapper(width, max_lines=3, placeholder=" ...", break_on_hyphens=False)
    wrapper.break_long_words = not has_maths
    return wrapper.fill(maths.unbreakable(text) if has_maths else text)


def typeset_maths(figure: Figure) -> None:
    for text in figure.findobj(Text):
        text.set_parse_math(maths.has_only_formulas(text.get_text()))
