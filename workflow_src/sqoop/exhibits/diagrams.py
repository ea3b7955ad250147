"""Figures that need no run: the layouts, and scenes of the data."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from sqoop.analysis.results import Results
from sqoop.exhibits.colours import GREY
from sqoop.exhibits.scenes import pictures, question
from sqoop.exhibits.style import SMALLEST, leave_empty, panels
from sqoop.exhibits.tables import LAYOUTS
from sqoop.study.catalogue import MODELS
from sqoop.study.grid import Output

_WORDS = {"stem": "Stem", "answer": "Classifier"}


def layouts(figure: Figure, output: Output, results: Results) -> None:
    for axes, (name, inputs) in zip(panels(figure, 3, 0.8, 1.7), LAYOUTS.items(), strict=True):
        places = {"stem": (0, 0.0), "X": (0, 1.0), "Y": (0, 2.0), "R": (0, 3.0), "answer": (0, 4.0)}
        if name == "Tree":
            places |= {"X": (-1, 1.5), "Y": (1, 1.5)}
        colour = next(m.look.colour for m in MODELS.values() if m.label.startswith(f"NMN-{name} ("))
        for node, place in places.items():
            edge, face = (GREY, "#f0f0f0") if node in _WORDS else (colour, f"{colour}22")
            box = {"boxstyle": "round,pad=0.35", "fc": face, "ec": edge}
            label = _WORDS.get(node) or f"{'XYR'.index(node) + 1}: {node}"
            axes.text(*place, label, ha="center", va="center", bbox=box)
        for node, sources in zip(("X", "Y", "R", "answer"), (*inputs, ("R",)), strict=True):
            for source in sources:
                start, end, bend = np.array(places[source]), np.array(places[node]), 0.0
                if name == "Chain-Shortcut" and source == "stem" and node != "X":
                    side = np.array([0.78 if node == "Y" else -0.78, 0])
                    start, end, bend = start + side, end + side, 0.55 * side[0]
                else:
                    start, end = start + np.array([0, 0.22]), end - np.array([0, 0.22])
                arrow = FancyArrowPatch(
                    tuple(start), tuple(end), arrowstyle="-|>", mutation_scale=9, color=GREY
                )
                arrow.set_connectionstyle("arc3", rad=bend)
                axes.add_patch(arrow)
        axes.set(title=name, xlim=(-2, 2), ylim=(-0.4, 4.4))
        axes.set_axis_off()


def examples(figure: Figure, output: Output, results: Results) -> None:
    record = next(filter(None, map(results.records.dataset, results.study.datasets.values())), None)
    if record is None:
        leave_empty(figure)
        return
    scenes = record.samples
    grid = panels(figure, len(scenes), output.width / 4.01, output.width / 4)
    for index, (axes, picture) in enumerate(zip(grid, pictures(scenes, record), strict=True)):
        axes.imshow(picture, interpolation="none")
        axes.set_title(question(scenes, index, record).replace("? ", "?\n"), fontsize=SMALLEST)
        axes.set_axis_off()
