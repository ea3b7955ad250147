"""Figures of results. Every run is drawn, not only the mean."""

import statistics

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sqoop.analysis.cells import values
from sqoop.analysis.records import Records
from sqoop.exhibits.style import COLOURS, MARKERS, mark_not_run, panels, row_title, shortcut_line
from sqoop.study.grid import Output, Row
from sqoop.study.measures import MEASURES


def error_by_split(figure: Figure, output: Output, records: Records) -> None:
    """A row of panels for the generic models and one for the NMNs; a column for each error."""
    metrics = [m for m in output.metrics if "error_pct" in m] or list(output.metrics)
    is_nmn = {row.cell.name: "NMN" in row.cell.model.label for row in output.rows}
    families = {"Neural module networks": [r for r in output.rows if is_nmn[r.cell.name]]}
    if not all(is_nmn.values()):  # as in the paper, beside the tree that they have to match
        generic = [
            r for r in output.rows if not is_nmn[r.cell.name] or r.keys["model"] == "tree-residual"
        ]
        families = {"Generic models": generic} | (families if any(is_nmn.values()) else {})
    size = (8.0, 3.4) if len(metrics) == 1 else (4.6, 3.6)
    grid = iter(panels(figure, len(families) * len(metrics), len(metrics), *size))
    for title, rows in families.items():
        for metric in metrics:
            axes = next(grid)
            _lines(axes, rows, metric, records)
            axes.set_title(title if len(metrics) == 1 else "", loc="left")
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1))


def _lines(axes: Axes, rows: list[Row], metric: str, records: Records) -> None:
    splits = sorted({row.cell.data.rhs for row in rows})
    lines: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: row.cell.data.rhs):
        p0 = row.keys["p0"] and f"p0 {row.keys['p0']}"
        label = ", ".join(filter(None, [row.cell.model.label, row.variant, p0]))
        lines.setdefault(label, []).append(row)
    highest, origins = 0.0, set()
    for index, (label, line) in enumerate(lines.items()):
        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
        shift = 0.4 * (index + 0.5 - len(lines) / 2) / len(lines)  # so that lines hide nothing
        places, means = [], []
        for row in line:
            origin, shown = records.shown(row)
            found = values(shown, metric)
            places.append(splits.index(row.cell.data.rhs) + shift)
            means.append(statistics.fmean(found) if found else float("nan"))
            if found:
                origins.add(origin)
                highest = max(highest, *found)
                face = colour if origin == "local" else "white"
                sd = statistics.stdev(found) if len(found) > 1 else 0
                axes.errorbar(places[-1], means[-1], sd, color=colour, marker=marker, mfc=face)
                axes.plot([places[-1] + 0.03] * len(found), found, ".", color=colour, alpha=0.45)
        ran = any(mean == mean for mean in means)
        axes.plot(places, means, color=colour, zorder=1)
        axes.plot([], [], color=colour, marker=marker, label=label + " (not run)" * (not ran))
    if "published" in origins:
        axes.plot([], [], "o", color="black", mfc="white", label="hollow: published runs")
    if not origins:
        mark_not_run(axes)
    if "error_pct" in metric:
        shortcut_line(axes, rows, records)
        axes.set_ylim(-1.5, max(55, highest + 3))
    axes.set_xticks(range(len(splits)), map(str, splits))
    axes.set(xlim=(-0.5, len(splits) - 0.5), xlabel="Partners per symbol in training (rhs)")
    axes.set_ylabel(MEASURES[metric])


def p_tree_curves(figure: Figure, output: Output, records: Records) -> None:
    for axes, row in zip(panels(figure, len(output.rows), 3, 4, 3), output.rows, strict=True):
        origin, shown = records.shown(row)
        curves = [record["curves"] for record in shown if "p_tree" in record["curves"]]
        for curve in curves:
            start = row.cell.model.options.get("p0", float("nan"))
            axes.plot([0, *curve["step"]], [start, *curve["p_tree"]], color=COLOURS[0], alpha=0.7)
        if not curves:
            mark_not_run(axes)
        axes.set(title=row_title(row, origin), xlabel="Step", ylabel="p(tree)", ylim=(-0.02, 1.02))
        axes.set_xlim(0, row.cell.training.steps)
        axes.locator_params("x", nbins=4)


def kappa_scatter(figure: Figure, output: Output, records: Records) -> None:
    for axes, row in zip(panels(figure, len(output.rows), 3, 3.2, 2.8), output.rows, strict=True):
        origin, shown = records.shown(row)
        shown = [record for record in shown if record["measures"].get("kappa") is not None]
        errors = values(shown, "test_error_pct")
        axes.plot(values(shown, "kappa"), errors, "o", color=COLOURS[0], alpha=0.7)
        if not shown:
            mark_not_run(axes)
        shortcut_line(axes, [row], records)
        axes.set(title=row_title(row, origin), xlabel="kappa", ylabel=MEASURES["test_error_pct"])
        axes.set(xlim=(-0.03, 1.03), ylim=(-1.5, max([52, *errors]) + 3))
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper right")


def attention_curves(figure: Figure, output: Output, records: Records) -> None:
    """The first three attending units of each cell's lowest seed."""
    grid = iter(panels(figure, 3 * len(output.rows), 3, 3.2, 2.8))
    for row in output.rows:
        origin, shown = records.shown(row)
        curves = shown[0]["curves"] if shown else {}
        attention = curves.get("attention", [[]])
        for unit in range(3):
            axes = next(grid)
            if unit < len(attention[0]):
                for index, word in enumerate("XRY"):
                    weights = [point[unit][index] for point in attention]
                    axes.plot(curves["step"], weights, color=COLOURS[index], label=word)
                axes.legend()
            else:
                mark_not_run(axes)
            axes.set(title=f"{row_title(row, origin)}\nmodule {unit + 1}", xlabel="Step")
            axes.set(ylabel="Attention", ylim=(-0.02, 1.02), xlim=(0, row.cell.training.steps))
            axes.locator_params("x", nbins=3)
