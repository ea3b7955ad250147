"""Names written at the ends of a panel's lines, so that a reader needs no legend for them."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from scipy.optimize import isotonic_regression

from sqoop.exhibits import style

_LINE_HEIGHT = 0.047  # of one line of a label, as a share of the panel's height
_DARKEST = 0.45  # the most luminance that a label's colour may have, to be read on white


class Line(NamedTuple):
    name: str
    colour: str
    points: list[tuple[float, float]]  # those that have a value, from left to right


def label_lines(axes: Axes, lines: list[Line]) -> None:
    """Label each line outside the panel, on the side where the lines are further apart."""

    def height(point: tuple[float, float]) -> float:
        return float((axes.transScale + axes.transLimits).transform(point)[1])

    def spread(end: int) -> float:
        return float(np.ptp([height(line.points[end]) for line in lines]))

    if not lines:
        return
    on_left = spread(0) > spread(-1)
    end = 0 if on_left else -1
    if on_left:  # the scale moves out of the labels' way
        axes.yaxis.set(ticks_position="right", label_position="right")
        axes.spines["left"].set_visible(False)
        axes.spines["right"].set_visible(True)
    lines = sorted(lines, key=lambda line: height(line.points[end]))
    texts = [style.fitted(line.name, 19) for line in lines]
    sizes = [_LINE_HEIGHT * (text.count("\n") + 1.3) for text in texts]
    places = _apart([height(line.points[end]) for line in lines], sizes)
    for line, text, place in zip(lines, texts, places, strict=True):
        leader = {"arrowstyle": "-", "color": "#bbbbbb", "lw": 0.5, "relpos": (on_left, 0.5)}
        axes.annotate(
            text,
            line.points[end],
            (-0.03 if on_left else 1.03, place),
            textcoords="axes fraction",
            ha="right" if on_left else "left",
            va="center",
            color=readable(line.colour),
            arrowprops=leader | {"shrinkB": 4},
        )


def _apart(wanted: list[float], sizes: list[float]) -> list[float]:
    """Centres near the rising `wanted` ones, at which labels of these sizes do not overlap."""
    stacked = np.cumsum(sizes) - np.divide(sizes, 2)  # where they lie with no gap below any
    gaps = isotonic_regression(wanted - stacked).x.clip(0, max(0, 1 - sum(sizes)))
    return list(stacked + gaps)


def readable(colour: str) -> tuple[float, ...]:
    """The colour, darkened if it is too light for text."""
    rgb = np.array(to_rgb(colour))
    return tuple(rgb * min(1, _DARKEST / max(rgb @ [0.3, 0.59, 0.11], 1e-9)))
