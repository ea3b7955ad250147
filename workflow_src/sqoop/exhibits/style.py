"""What all figures share: colours, panels, the shortcut line and the "not run" mark."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sqoop.analysis.records import Records
from sqoop.study.grid import Row

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP*X"
GREY = "#666666"
SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "svg.hashsalt": "sqoop",
    "text.parse_math": False,  # a $ in a user's title is a dollar sign
}


def panels(figure: Figure, count: int, columns: int, width: float, height: float) -> list[Axes]:
    columns = max(1, min(columns, count))
    rows = max(1, -(-count // columns))
    figure.set_size_inches(max(6.5, width * columns), height * rows + 0.6)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def mark_not_run(axes: Axes) -> None:
    place: Any = {"ha": "center", "va": "center", "transform": axes.transAxes}
    axes.text(0.5, 0.6, "not run", color=GREY, fontsize=14, **place)


def shortcut_line(axes: Axes, rows: Sequence[Row], records: Records) -> None:
    """The error of looking at Y alone. A model near this line need not have compared anything."""
    datasets = {row.cell.data.name: records.dataset(row.cell.data) for row in rows}
    scores = [d["shortcut_accuracy"]["Y_in_favoured_half"] for d in datasets.values() if d]
    if scores:
        error = 100 - 100 * sum(scores) / len(scores)
        label = f"Y's position alone ({error:.0f}%)"
        axes.axhline(error, color=GREY, linestyle=":", linewidth=1.2, label=label)


def row_title(row: Row, origin: str) -> str:
    words = [row.cell.model.label, row.variant, f"rhs {row.cell.data.rhs}"]
    words += [f"p0 {row.keys['p0']}" if row.keys["p0"] else "", origin * (origin == "published")]
    return ", ".join(word for word in words if word)
