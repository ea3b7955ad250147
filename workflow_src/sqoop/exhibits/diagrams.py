"""Figures that need no run: the layouts, and scenes of the data."""

import numpy as np
from matplotlib.figure import Figure

from sqoop.analysis.records import Records
from sqoop.data.dataset import paste
from sqoop.data.record import unpack_bytes
from sqoop.exhibits.style import GREY, mark_not_run, panels
from sqoop.exhibits.tables import LAYOUTS
from sqoop.study.grid import Output
from sqoop.study.settings import RELATIONS


def layouts(figure: Figure, output: Output, records: Records) -> None:
    for axes, (name, inputs) in zip(panels(figure, 3, 3, 2.6, 3.2), LAYOUTS.items(), strict=True):
        places = {"stem": (0, 0.0), "X": (0, 1.0), "Y": (0, 2.0), "R": (0, 3.0), "answer": (0, 4.0)}
        if name == "Tree":
            places |= {"X": (-1, 1.5), "Y": (1, 1.5)}
        for node, place in places.items():
            box = {"boxstyle": "round,pad=0.5", "fc": "#dcebf5" if len(node) == 1 else "#eeeeee"}
            axes.annotate(node, place, ha="center", va="center", bbox=box | {"ec": GREY})
        for node, sources in zip(("X", "Y", "R", "answer"), (*inputs, ("R",)), strict=True):
            for source in sources:
                skips = name == "Chain-Shortcut" and source == "stem" and node != "X"
                arrow = {"arrowstyle": "->", "shrinkA": 14, "shrinkB": 12, "color": GREY}
                bend = {"connectionstyle": f"arc3,rad={0.6 * skips}"}
                axes.annotate("", places[node], places[source], arrowprops=arrow | bend)
        axes.set(title=f"NMN-{name}", xlim=(-2, 2), ylim=(-0.4, 4.4))
        axes.set_axis_off()


def examples(figure: Figure, output: Output, records: Records) -> None:
    record = next(filter(None, map(records.dataset, records.study.datasets.values())), None)
    if record is None:
        (axes,) = panels(figure, 1, 1, 6, 2)
        axes.set_axis_off()
        mark_not_run(axes)
        return
    scenes = {name: np.array(array) for name, array in record["samples"].items()}
    atlas, size = unpack_bytes(record["atlas"]), record["settings"]["image_size"]
    greens = paste(scenes["symbols"], scenes["centres"], atlas, size)
    for index, axes in enumerate(panels(figure, len(greens), 4, 2.1, 2.3)):
        x, y = (record["alphabet"][symbol] for symbol in scenes["symbols"][index, :2])
        relation = RELATIONS[scenes["relations"][index]].replace("_", " ")
        axes.imshow(
            np.pad(greens[index, ..., None], [(0, 0), (0, 0), (1, 1)]), interpolation="none"
        )
        axes.set_title(f"{x} {relation} {y}? {'Yes' if scenes['answers'][index] else 'No'}")
        axes.set_axis_off()
