"""For each question: the scene and the answer, then what each module responds to and attends to."""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Circle, Rectangle

from sqoop.analysis.integrity import Example
from sqoop.analysis.results import Results
from sqoop.analysis.views import Inside, inside_output
from sqoop.exhibits import style
from sqoop.exhibits.colours import GREY, WARNING
from sqoop.exhibits.scenes import HasGlyphs, pictures, question
from sqoop.storage import Array
from sqoop.study.grid import Output
from sqoop.study.settings import RELATIONS, TILE

_DISC = "#F5A623"
_LEAST_PANEL, _TEXT_HEIGHT, _TITLE_HEIGHT = 1.0, 0.42, 0.3  # in inches
_BAR = 0.2  # the height of the attention's bars below a scene, as a share of the scene's


def inside(figure: Figure, output: Output, results: Results) -> None:
    draw_insides(figure, inside_output(output, results))


def draw_insides(figure: Figure, insides: list[Inside]) -> None:
    """One block for each run, with as many blocks abreast as fit."""
    if not insides:
        style.leave_empty(figure)
        return
    width, modules = figure.get_figwidth(), max(len(i.examples[0].modules) for i in insides)
    abreast = max(1, min(len(insides), int(width / (_LEAST_PANEL * (1 + modules)))))
    columns = max(2, min(1 + modules, int(width / abreast / _LEAST_PANEL)))
    line = width / abreast / columns * (0.92 + _BAR) + _TEXT_HEIGHT
    groups = [insides[start : start + abreast] for start in range(0, len(insides), abreast)]
    lines = [max(len(i.examples) * _lines(i, columns) for i in group) for group in groups]
    heights = [_TITLE_HEIGHT + line * count for count in lines]
    figure.set_figheight(sum(heights))
    grid = figure.add_gridspec(len(groups), abreast, height_ratios=heights, wspace=0.04)
    for place, each in enumerate(insides):
        _block(figure.add_subfigure(grid[place]), each, lines[place // abreast], columns)


def _lines(each: Inside, columns: int) -> int:
    """How many lines of panels one question takes. The first column is the scene's."""
    return math.ceil(len(each.examples[0].modules) / (columns - 1))


def _block(part: SubFigure, each: Inside, lines: int, columns: int) -> None:
    part.suptitle(style.fitted(each.title, 16 * columns), fontweight="bold")
    grid = part.add_gridspec(lines, columns)
    # A module keeps one scale for all questions, so that its discs can be compared.
    largest = np.max([np.nan_to_num(example.responses).max(1) for example in each.examples], 0)
    for number, example in enumerate(each.examples):
        first = number * _lines(each, columns)
        _scene(part.add_subplot(grid[first, 0]), example, each.dataset)
        for module in range(len(example.modules)):
            down, across = divmod(module, columns - 1)
            axes = part.add_subplot(grid[first + down, 1 + across])
            _responses(axes, example, module, largest[module] or 1, each.dataset)
            _attention(axes, example, module, each.dataset)


def _frame(axes: Axes, title: str, size: int) -> None:
    axes.set(xlim=(-0.5, size - 0.5), ylim=(size * (1 + _BAR), -0.5))
    axes.set_title(title, fontsize=style.SMALLEST, pad=3)
    axes.set_axis_off()


def _scene(axes: Axes, example: Example, dataset: HasGlyphs) -> None:
    (picture,), kind = pictures(example.scene, dataset), "Seen" if example.is_seen else "Held out"
    axes.imshow(picture, interpolation="none")
    _frame(axes, f"{kind}:\n{question(example.scene, 0, dataset)}", len(picture))
    says_yes = example.p_yes > 0.5
    is_right = says_yes == bool(example.scene.answers[0])
    sure = f"{example.p_yes if says_yes else 1 - example.p_yes:.0%}"
    text = f"Says {'yes' if says_yes else 'no'}, {sure}:\n{'right' if is_right else 'wrong'}"
    below: Any = {"ha": "center", "va": "top", "color": "black" if is_right else WARNING}
    text = "No answer" if math.isnan(example.p_yes) else text
    axes.text(len(picture) / 2, 1.03 * len(picture), text, **below)


def _responses(
    axes: Axes, example: Example, module: int, largest: float, dataset: HasGlyphs
) -> None:
    """A disc behind each object, whose width and strength follow the module's response to it."""
    ink = pictures(example.scene, dataset)[0, ..., 1]
    size = len(ink)
    frame = axes.add_patch(Rectangle((-0.5, -0.5), size, size, fc="#F7F7F7", ec="#BBBBBB", lw=0.5))
    radius = min(1.1 * TILE, size / 4.5)  # of the largest disc, in pixels
    shares = np.nan_to_num(example.responses[module]) / largest
    for centre, share in zip(_ink_centres(example, dataset), shares, strict=True):
        disc = Circle(tuple(centre), radius * share, fc=_DISC, alpha=0.15 + 0.85 * share**3)
        axes.add_patch(disc).set_clip_path(frame)
    black = np.pad(ink[..., None], [(0, 0), (0, 0), (3, 0)])  # the glyphs are its opacity
    axes.imshow(black, interpolation="none", zorder=3)
    _frame(axes, example.modules[module], size)


def _ink_centres(example: Example, dataset: HasGlyphs) -> Array:
    """[objects, 2] places, as (x, y). A narrow glyph stands at the left of its tile."""
    glyphs = dataset.atlas[example.scene.symbols[0]] + 1e-9
    offsets = [glyphs.sum(axis) @ np.arange(TILE) / glyphs.sum((1, 2)) for axis in (1, 2)]
    return example.scene.centres[0] + np.transpose(offsets) - TILE // 2


def _attention(axes: Axes, example: Example, module: int, dataset: HasGlyphs) -> None:
    """Below the scene, the question's three words, each on a bar as wide as its attention."""
    size, (x, y) = dataset.image_size, example.scene.symbols[0, :2]
    relation = RELATIONS[example.scene.relations[0]].removesuffix("_of")
    words = dataset.alphabet[x], relation, dataset.alphabet[y]
    left, top, height = -0.5, 1.03 * size, _BAR * size
    weights, widths = np.nan_to_num(example.attention[module]), size * np.array([0.26, 0.48, 0.26])
    for word, weight, width in zip(words, weights, widths, strict=True):
        box = partial(Rectangle, (left, top), height=0.85 * height, clip_on=False, lw=0.5)
        axes.add_patch(box(weight * width, fc="#9ECAE1"))
        axes.add_patch(box(width, fill=False, ec="#BBBBBB"))
        centre = left + width / 2, top + 0.45 * height
        axes.text(*centre, word, ha="center", va="center", color="black" if weight > 0.2 else GREY)
        left += width
