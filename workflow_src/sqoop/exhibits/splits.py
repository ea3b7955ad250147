"""A measure against the split or any other axis: every run, the mean and one standard deviation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sqoop.analysis.inference import Sample, mean_interval
from sqoop.analysis.paper import printed_values
from sqoop.analysis.results import MISFIT, MIXED, Results
from sqoop.config.protocol import is_in_the_paper
from sqoop.exhibits import style
from sqoop.exhibits.colours import GREY, model_look
from sqoop.exhibits.line_labels import Line, label_lines, readable
from sqoop.study.axes import heading
from sqoop.study.fields import as_number
from sqoop.study.grid import Output, Row
from sqoop.study.measures import further_test_of, is_error, label_of, limits
from sqoop.study.model_spec import GENERIC, MODULAR, Look

_LINES = ("-", "--", "-.", (0, (1, 1)))  # for a model's further lines
_MARKERS = "osD^vP<>Xdph8H"
_PAPER: Any = {"marker": "*", "ms": 11, "mfc": "none", "mew": 0.8, "ls": "", "zorder": 4}
_OWN: Any = {"marker": "o", "ms": 3.5, "mfc": "none", "mew": 0.7, "ls": "", "zorder": 4}
_PANEL_HEIGHT, _LABELLED_HEIGHT = 2.1, 3.4  # in inches
_MOST_LINES = 6  # in one panel, above which a user's models get a place in each family's
_CHARACTER, _Y_AXIS = 0.06, 0.55  # their widths, in inches


def by_axis(figure: Figure, output: Output, results: Results, labelled: bool = False) -> None:
    """The generic models and the NMNs each get their panels, one for each measure.

    `labelled` writes the lines' names and the paper's values in the panels, which takes room.
    """
    output = replace(output, rows=output.shown_rows)
    families, metrics = _families(output), output.metrics
    narrowest, height = (4.5, _LABELLED_HEIGHT) if labelled else (2.7, _PANEL_HEIGHT)
    abreast = len(families) > 1 and output.width >= narrowest * len(families) * len(metrics)
    grid = figure.add_gridspec(*((1, len(families)) if abreast else (len(families), 1)))
    ticks = {row.keys[output.x] for row in output.rows}
    least = _Y_AXIS + _CHARACTER * len(ticks) * (1 + max(map(len, ticks), default=0))
    columns = min(len(metrics), max(1, int(output.width / max(4.5 if labelled else 1.6, least))))
    lines, heights = -(-len(metrics) // columns), []
    width = output.width / columns / (len(families) if abreast else 1)
    looks, drawn, shared = line_looks(output, results, output.x), {}, []
    errors = []
    for place, (title, rows) in enumerate(families.items()):
        part, keys = figure.add_subfigure(grid[place]), []
        for index, metric in enumerate(metrics, start=1):
            axes = part.add_subplot(lines, columns, index)
            panel = _Panel(axes, output, metric, results, labelled, width)
            keys += panel.draw(rows, looks)
            drawn[axes] = panel.named_lines
            errors += [axes] if is_error(metric) else []
            axes.set_title(title if index == 1 else "", loc="left")
        # Labelled panels have only the marks to explain, so they share one legend.
        shared += keys if labelled else []
        heights.append(lines * height + style.legend(part, [] if labelled else keys))
    if not abreast:
        grid.set_height_ratios(heights)
    figure.set_figheight((max(heights) if abreast else sum(heights)) + style.legend(figure, shared))
    for axes in errors:
        axes.set_ylim(top=max(other.get_ylim()[1] for other in errors))
    for axes, named_lines in drawn.items():
        label_lines(axes, named_lines)


def line_looks(output: Output, results: Results, *left_out: str) -> dict[str, Look]:
    """The look of each line, by its title. No two share a marker, so they differ in grey too."""
    models = {row.title_without(*left_out): row.cell.model for row in output.rows}
    usual = [model_look(model, results.study) for model in models.values()]
    spare = [marker for marker in _MARKERS if marker not in {look.marker for look in usual}]
    looks: list[Look] = []
    for index, look in enumerate(usual):
        if look.marker in {earlier.marker for earlier in looks}:
            others: list[Any] = [line for line in _LINES if line != look.line]
            dashes = [look.line, *others][usual[:index].count(look) % len(_LINES)]
            look = replace(look, marker=spare.pop(0) if spare else f"${index + 1}$", line=dashes)
        looks.append(look)
    return dict(zip(models, looks, strict=True))


def _families(output: Output) -> dict[str, list[Row]]:
    """The rows of each panel, by its title. The family of a user's own model is not known."""
    specs = [(row, row.cell.model.spec) for row in output.rows]
    generic, modular = ([r for r, m in specs if m and m.family == f] for f in (GENERIC, MODULAR))
    own = [row for row, spec in specs if spec is None]
    # As in the paper, the generic models stand beside the tree that they have to match.
    tree = [row for row, spec in specs if spec and spec.yardstick and not row.cell.model.like]
    is_crowded = len({row.title_without(output.x) for row in output.rows}) > _MOST_LINES
    if output.overlay or not generic or modular == tree or (own and not is_crowded):
        return {"": list(output.rows)}
    yours = ", and yours" if own else ""
    return {
        f"(a) Generic models{yours}": generic + tree + own,
        f"(b) Module networks{yours}": modular + own,
    }


def _places(ticks: list[str], scale: str) -> dict[str, float]:
    """Where each tick lies, from left to right. Neighbours are 1 apart on average.

    Words are evenly spaced. Numbers are to scale, which by default is logarithmic if they span a
    factor of eight. On that scale, a zero stands apart at the left.
    """
    if len(ticks) < 2 or not all(math.isfinite(as_number(tick)) for tick in ticks):
        return {tick: index for index, tick in enumerate(ticks)}
    ticks = sorted(ticks, key=float)
    values = np.array(ticks, float)
    positive = values[values > 0]
    if scale == "log" or (scale == "auto" and values[0] >= 0 and values[-1] >= 8 * positive[0]):
        logs = np.log(positive)
        zero = logs[0] - (np.ptp(logs) / (len(logs) - 1) if len(logs) > 1 else 1)
        values = np.r_[zero, logs][-len(ticks) :]
    spread = (values - values[0]) / (np.ptp(values) or 1)
    return dict(zip(ticks, spread * (len(ticks) - 1), strict=True))


@dataclass
class _Panel:
    """One measure of some rows, against the output's axis."""

    axes: Axes
    output: Output
    metric: str
    results: Results
    labelled: bool
    width: float  # in inches
    named_lines: list[Line] = field(default_factory=list)  # for `label_lines`, if `labelled`

    def draw(self, rows: list[Row], looks: dict[str, Look]) -> list[Line2D]:
        """Draw the rows, and return the legend's entries."""
        axes, results, x = self.axes, self.results, self.output.x
        values = list(dict.fromkeys(row.keys[x] for row in rows if row.keys[x])) or [""]
        ticks = _places(values, self.output.x_scale)
        room = 0.6 * np.diff(list(ticks.values())).min(initial=1)  # for the lines at one tick
        lines: dict[str, list[Row]] = {}
        on_ticks = [row for row in rows if row.keys[x] in ticks]
        for row in sorted(on_ticks, key=lambda row: ticks[row.keys[x]]):
            lines.setdefault(row.title_without(x), []).append(row)
        keys, notes = [], []
        for index, (title, line) in enumerate(lines.items()):
            shift = room * (index + 0.5 - len(lines) / 2) / len(lines)  # so that lines hide nothing
            places = [ticks[row.keys[x]] + shift for row in line]
            keys += self._line(places, line, looks[title])
            for place, row in zip(places, line, strict=True):
                notes += self._marks(place, row, looks[title])
        for row in rows:
            if row.keys[x] not in ticks:
                keys += self._baseline(len(ticks), row, looks[row.title_without(x)])
        if any(results.shown(row)[self.metric].notna().any() for row in rows):
            bar, dot = "Our mean ± sd", "One of our runs"
            if any(row.predictions for row in rows):
                bar, dot = "Mean ± sd", "One run"
            if self.output.pool:
                bar, dot = "Mean, 95% interval", f"Mean of one {heading(self.output.pool)}"
            keys.append(style.key(bar, color=GREY, marker="|", ms=9, linewidth=1))
            keys.append(style.key(dot, color=GREY, marker=".", ms=3, ls=""))
        else:
            style.mark_not_run(axes)
        notes += style.misfit_keys(rows, results, self.metric) + style.mixed_keys(rows, results)
        return keys + notes + self._scales(rows, ticks)

    def _scales(self, rows: list[Row], ticks: dict[str, float]) -> list[Line2D]:
        """Set up both axes. Returns the legend's entries for the shortcuts."""
        axes, x, scale, keys = self.axes, self.output.x, self.output.y_scale, []

        def span(alike: list[Row]) -> tuple[float, float]:
            used = {row.keys[x] for row in alike}
            at = [place for tick, place in ticks.items() if tick in used or "" in used]
            return min(at) / len(ticks), (max(at) + 1) / len(ticks)

        if is_error(self.metric):
            # The shortcuts were scored on the cells' own scenes, and say nothing of other ones.
            own = [] if further_test_of(self.metric) else rows
            keys = style.error_axis(axes, axes.dataLim.ymax, own, self.results, span, scale)
        elif scale == "log":
            style.log_axis(axes)
        elif self.metric == "p_tree_final":
            axes.set(ylim=(-0.05, 1.12), yticks=[0, 0.25, 0.5, 0.75, 1])
        axes.set_xticks(list(ticks.values()), self._tick_labels(ticks))
        name = "Partners in training (rhs)" if x == "rhs" else heading(x)
        # The paper's values are written to the left of their stars, and need room there.
        has_stars = self.labelled and any(self._printed(row) for row in rows)
        axes.set_xlim(-0.95 if has_stars else -0.5, len(ticks) - 0.5)
        axes.set_xlabel(style.fitted(self.output.x_label or name, min(44, int(14 * self.width))))
        axes.set_ylabel(style.fitted(label_of(self.metric), 28))
        return keys

    def _tick_labels(self, ticks: dict[str, float]) -> list[str]:
        """The ticks' texts. A number that would run into the one before stands a line lower."""
        inches, end, labels = (self.width - _Y_AXIS) / len(ticks), -math.inf, []
        is_even = np.allclose(np.diff(list(ticks.values())), 1)
        for tick, place in ticks.items():
            half = _CHARACTER * (len(tick) + 1) / 2
            fits = is_even or place * inches - half > end
            labels.append(style.fitted(tick, 12) if fits else f"\n{tick}")
            end = place * inches + half if fits else end
        return labels

    def _runs(self, place: float, row: Row, look: Look) -> float:
        """Draw the row's runs and their sd, and return their mean. It is NaN if there are none."""
        results, found = self.results, self.results.values(row, self.metric)
        if (sample := Sample.of(found)) is None:
            return math.nan
        self.axes.plot([place] * sample.n, found, ".", color=look.colour, ms=2.5, alpha=0.8)
        least, most = limits(self.metric)
        sd = sample.sd or 0
        low, high = max(least, sample.mean - sd), min(most, sample.mean + sd)
        if sd:
            low, high = (row.members and mean_interval(sample, least, most)) or (low, high)
            self.axes.vlines(place, low, high, color=look.colour, linewidth=0.8)
        marks = {MISFIT: results.did_not_fit(row, self.metric), MIXED: results.is_mixed(row)}
        if signs := "".join(sign for sign, applies in marks.items() if applies):
            above: Any = {"xytext": (0, 4), "textcoords": "offset points", "ha": "center"}
            self.axes.annotate(signs, (place, max(high, *found)), color=look.colour, **above)
        return sample.mean

    def _line(self, places: list[float], rows: list[Row], look: Look) -> list[Line2D]:
        """A line through the rows' means. A row with no runs leaves a gap, and never a zero."""
        x, points = self.output.x, zip(places, rows, strict=True)
        means = [self._runs(place, row, look) for place, row in points]
        missing = [row.keys[x] for row, mean in zip(rows, means, strict=True) if math.isnan(mean)]
        return self._named(rows[0], places, means, look, missing)

    def _baseline(self, ticks: int, row: Row, look: Look) -> list[Line2D]:
        """A model that lacks the setting on the axis, as a level line with its runs at the left."""
        means = [self._runs(-0.42, row, look)] * 2
        return self._named(row, [-0.5, ticks - 0.5], means, replace(look, marker=""))

    def _named(
        self, row: Row, x: list[float], y: list[float], look: Look, missing: Sequence[str] = ()
    ) -> list[Line2D]:
        """Draw a line. Keep its name for the panel, or else return it as the legend's entry."""
        drawn: Any = {"color": look.colour, "marker": look.marker, "ls": look.line, "ms": 4}
        self.axes.plot(x, y, lw=1, **drawn)
        title = row.title_without(self.output.x)
        points = [point for point in zip(x, y, strict=True) if not math.isnan(point[1])]
        if self.labelled and points:
            self.named_lines.append(Line(title, look.colour, points))
            return []
        note = f"\nnot run at {', '.join(missing)}" if missing else ""
        return [style.key(style.fitted(title) + (note if points else "\nnot run"), lw=1, **drawn)]

    def _printed(self, row: Row) -> list[float]:
        is_comparable = self.results.is_judged and is_in_the_paper(row)
        return printed_values(row, self.metric) if is_comparable else []

    def _marks(self, place: float, row: Row, look: Look) -> list[Line2D]:
        """Diverged runs, the user's runs beside published ones, and the paper's printed value."""
        axes, results, metric = self.axes, self.results, self.metric
        diverged = results.shown(row).query("status == 'diverged'")[metric].dropna()
        keys = style.mark_diverged(axes, [place] * len(diverged), diverged)
        if len(own := results.beside(row)[metric].dropna()):
            axes.plot([place] * len(own), own, color=look.colour, **_OWN)
            keys.append(style.key("One of your runs so far", color=GREY, **_OWN))
        if printed := self._printed(row):
            axes.plot([place] * len(printed), printed, color=look.colour, **_PAPER)
            keys.append(style.key("Printed in the paper", color=GREY, **_PAPER))
            if self.labelled:
                beside: Any = {"xytext": (-7, -3), "textcoords": "offset points", "ha": "right"}
                text, colour = f"{printed[0]:.1f}", readable(look.colour)
                axes.annotate(text, (place, printed[0]), color=colour, **beside)
        return keys
