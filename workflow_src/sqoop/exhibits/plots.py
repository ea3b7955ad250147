"""Figures with a panel for each cell: how it learns, and what it induces. Every run is drawn."""

import math
import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from sqoop.analysis.inference import spearman
from sqoop.analysis.integrity import RunRecord
from sqoop.analysis.results import MISFIT, Results
from sqoop.exhibits import style
from sqoop.exhibits.colours import GREY, model_look
from sqoop.exhibits.splits import line_looks
from sqoop.storage import Array
from sqoop.study.grid import Output, Row
from sqoop.study.measures import CURVES, ERROR, SCALAR, is_error, label_of, main_measure

# Words are not models, so they have colours that no model of the paper has.
_WORDS = {"X": ("#000000", "-"), "R": ("#D55E00", "--"), "Y": ("#56B4E9", "-.")}
_SEEN: Any = {"color": "#999999", "ls": "--", "linewidth": 0.8}


def _curve(axes: Axes, run: RunRecord, steps: Array, points: Array, **look: Any) -> list[Line2D]:
    """Draw a run's line, which ends in a mark if it diverged, and return that mark's key."""
    axes.plot(steps, points, **look)
    last = np.flatnonzero(np.isfinite(points) & (run.status == "diverged"))[-1:]
    return style.mark_diverged(axes, steps[last], points[last])


def _measure(output: Output) -> str:
    """The measure whose weights earn a panel its dagger. A kappa scatter always draws `ERROR`."""
    return ERROR if output.kind == "kappa-scatter" else main_measure(output.metrics)


def _title(row: Row, runs: int, output: Output, results: Results) -> str:
    """A panel's title, with a dagger if the cell did not fit, and a count if it lacks runs."""
    title = re.sub(r"(?<!,) (?=[\d.e-]+(,|$))", "\0", row.title)  # `rhs 18` stays on one line
    title, wanted = style.fitted(title, 22).replace("\0", " "), len(results.seeds(row))
    if results.did_not_fit(row, _measure(output)):
        title += f" {MISFIT}"
    return f"{title}\n{runs} of {wanted} runs" if 0 < runs < wanted else title


def _step_axis(axes: Axes, row: Row, runs: Sequence[RunRecord]) -> None:
    if not runs:
        style.mark_not_run(axes)
    axes.set(xlabel="Training step", xlim=(0, row.cell.training.steps))
    axes.locator_params("x", nbins=3, integer=True)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _finish(figure: Figure, keys: Sequence[Line2D], output: Output, results: Results) -> None:
    """Add the legend. Only the first column names the y axis, unless panels have different ones."""
    differ = output.kind == "learning-curves" and len(_curve_names(output)) > 1
    for axes in [] if differ else figure.axes:
        if (spec := axes.get_subplotspec()) and not spec.is_first_col():
            axes.set_ylabel("")
    style.legend(figure, [*keys, *style.misfit_keys(output.rows, results, _measure(output))])


def _curves(axes: Axes, name: str, row: Row, output: Output, results: Results) -> list[Line2D]:
    """A panel with the curve called `name` of each of the row's runs. Returns the legend's keys."""
    runs, keys = [run for run in results.shown(row).record if name in run.curves], []
    colour = model_look(row.cell.model, results.study).colour
    for run in runs:
        steps, points = run.curves["step"], run.curves[name]
        if name == "val_error_pct":
            axes.plot(steps, run.curves["val_seen_error_pct"], **_SEEN)
            keys.append(style.key("Held-out pairs", color=GREY, lw=1))
            keys.append(style.key("Seen pairs", **_SEEN))
        elif name == "p_tree":
            start = row.cell.model.options.get("p0", math.nan)
            steps, points = np.r_[0, steps], np.r_[start, points]
        keys += _curve(axes, run, steps, points, color=colour, alpha=0.8, linewidth=0.9)
    axes.set_title(_title(row, len(runs), output, results))
    _step_axis(axes, row, runs)
    return keys


def _overlaid(axes: Axes, name: str, output: Output, results: Results) -> list[Line2D]:
    """One panel with the curve called `name` of every run of every row."""
    shared = [key for key in output.rows[0].keys if len({r.keys[key] for r in output.rows}) == 1]
    left_out = shared if len(output.rows) > 1 else []
    looks, keys, drawn = line_looks(output, results, *left_out), [], []
    has_repeats = len({look.colour for look in looks.values()}) < len(looks)
    for index, row in enumerate(output.rows):
        title = row.title_without(*left_out)
        runs = [run for run in results.shown(row).record if name in run.curves]
        look: Any = {"marker": looks[title].marker, "ls": looks[title].line, "ms": 3, "lw": 0.9}
        # Many curves of one model cannot be told apart in that model's colour.
        look["color"] = f"C{index}" if has_repeats else looks[title].colour
        for run in runs:
            steps, points = run.curves["step"], run.curves[name]
            keys += _curve(axes, run, steps, points, alpha=0.8, markevery=0.25, **look)
        title += f" {MISFIT}" if results.did_not_fit(row, _measure(output)) else ""
        keys += [style.key(style.fitted(title), **look)] if runs else []
        drawn += runs
    _step_axis(axes, max(output.rows, key=lambda row: row.cell.training.steps), drawn)
    return keys


def learning_curves(figure: Figure, output: Output, results: Results) -> None:
    """A panel for each curve of each cell or, with `overlay`, for each curve of all cells."""
    names, keys = _curve_names(output), []
    groups = [output.rows] if output.overlay else [(row,) for row in output.rows]
    grid = style.panels(figure, len(groups) * len(names), 2.4 if output.overlay else 1.6, 1.6)
    for axes, (rows, name) in zip(grid, product(groups, names), strict=True):
        if output.overlay:
            keys += _overlaid(axes, name, output, results)
        else:
            keys += _curves(axes, name, rows[0], output, results)
        if is_error(name):
            keys += style.error_axis(axes, axes.dataLim.ymax, rows, results, scale=output.y_scale)
        elif output.y_scale == "log":
            style.log_axis(axes)
        if output.x_scale == "log":
            first = min(row.cell.training.validate_every for row in rows)
            axes.set(xlim=(min(first, axes.get_xlim()[1] / 2), None), xscale="log")
            style.plain_log_ticks(axes.xaxis, EngFormatter(sep=""))
        axes.set_ylabel(style.fitted(CURVES.get(name) or label_of(name), 22))
    _finish(figure, keys, output, results)


def _curve_names(output: Output) -> Sequence[str]:
    """The output's `curves`, or else the validation error and the scalars among its measures."""
    return output.curves or ["val_error_pct", *(m for m in output.metrics if m.startswith(SCALAR))]


def p_tree_curves(figure: Figure, output: Output, results: Results) -> None:
    keys, grid = [], style.panels(figure, len(output.rows), 1.6, 1.5)
    for axes, row in zip(grid, output.rows, strict=True):
        keys += _curves(axes, "p_tree", row, output, results)
        axes.set(ylabel="p(tree)", ylim=(-0.02, 1.02))
    _finish(figure, keys, output, results)


def kappa_scatter(figure: Figure, output: Output, results: Results) -> None:
    highest = max((e for row in output.rows for e in results.shown(row).test_error_pct), default=0)
    keys, grid = [], style.panels(figure, len(output.rows), 1.6, 1.6)
    for axes, row in zip(grid, output.rows, strict=True):
        shown = results.shown(row).dropna(subset="kappa")
        look = model_look(row.cell.model, results.study)
        kappas, errors = list(shown.kappa), list(shown.test_error_pct)
        axes.plot(kappas, errors, look.marker, color=look.colour, ms=4, alpha=0.75)
        diverged = results.shown(row).query("status == 'diverged'").fillna({"kappa": 0})
        keys += style.mark_diverged(axes, diverged.kappa, diverged.test_error_pct)
        if shown.empty:
            style.mark_not_run(axes)
        title = _title(row, len(shown), output, results)
        if correlation := spearman(kappas, errors):
            rho = f"{correlation.value:.2f}".replace("-", "\N{MINUS SIGN}")
            title += f"\n\N{GREEK SMALL LETTER RHO} = {rho}"
        axes.set(title=title, xlabel="Attention quality, \N{GREEK SMALL LETTER KAPPA}")
        axes.set(xlim=(-0.04, 1.04), ylabel="Held-out error (%)")
        keys += style.error_axis(axes, highest, [row], results)
    _finish(figure, keys, output, results)


def attention_curves(figure: Figure, output: Output, results: Results) -> None:
    """The first three attending units: left in the run with the lowest seed, right in all."""
    grid = iter(style.panels(figure, 6 * len(output.rows), output.width / 2.01, 1.2))
    keys = [style.key(f"Word {w}", color=c, ls=ls) for w, (c, ls) in _WORDS.items()]
    for row in output.rows:
        shown = [run for run in results.shown(row).record if "attention" in run.curves]
        names = f"seed {shown[0].seed if shown else row.seeds[0]}", "all seeds"
        heading = _title(row, len(shown), output, results)
        for unit in range(3):
            for name, runs in zip(names, (shown[:1], shown), strict=True):
                keys += _attention(axes := next(grid), row, runs, unit)
                title = f"{heading}\n{name}" if unit == 0 else ""
                axes.set(title=title, ylim=(-0.02, 1.02), ylabel=f"Attention of\nmodule {unit + 1}")
                if unit < 2:
                    axes.set_xlabel("")
    _finish(figure, keys, output, results)


def _attention(axes: Axes, row: Row, runs: list[RunRecord], unit: int) -> list[Line2D]:
    runs, keys = [run for run in runs if unit < run.curves["attention"].shape[1]], []
    width, alpha = (1.3, 1.0) if len(runs) == 1 else (0.7, 0.6)
    for run in runs:
        weights = run.curves["attention"][:, unit].T
        for points, (colour, line) in zip(weights, _WORDS.values(), strict=True):
            look = {"color": colour, "ls": line, "linewidth": width, "alpha": alpha}
            keys += _curve(axes, run, run.curves["step"], points, **look)
    _step_axis(axes, row, runs)
    return keys
