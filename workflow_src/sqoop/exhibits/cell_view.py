"""What a cell opens onto: its runs, their curves, and what they got wrong.

A page has over a hundred of these, so they are small inline SVG, not matplotlib figures.
"""

import io
import math
import re
from dataclasses import dataclass

import numpy as np
from pandas import DataFrame, isna
from PIL import Image

from sqoop.analysis.claims import Claim
from sqoop.analysis.evidence import Part
from sqoop.analysis.integrity import DatasetRecord, RunRecord
from sqoop.analysis.mistakes import Mistakes, scenes_tested
from sqoop.analysis.results import Results
from sqoop.analysis.selection import ERRORS
from sqoop.analysis.shortcut_table import best_shortcut
from sqoop.cost.estimates import duration
from sqoop.data.dataset import Scenes
from sqoop.exhibits.colours import model_look
from sqoop.exhibits.formats import data_url, table
from sqoop.exhibits.scenes import pictures, question
from sqoop.storage import Array, Json
from sqoop.study.grid import Output, Row
from sqoop.study.measures import SCALAR, is_error, label_of, weights_suffix

PLOT = (400, 200)  # the size of a plot's inner area, in the units of its SVG
_POINTS = 60  # at most, on one curve
_WRONG_SCENES = 4
# All that a claim may cite, for the runs that have it.
_EVIDENCE = (
    *("test_error_pct", "seen_error_pct", "kappa", "p_tree_final"),
    *("tree_alone_error_pct", "chain_alone_error_pct"),
)
_CURVES = {
    "val_error_pct": "Error on held-out pairs (%)",
    "val_seen_error_pct": "Error on seen pairs (%)",
    "train_loss": "Training loss",
    "p_tree": "p(tree)",
    "kappa": "Attention quality, kappa",
}
# One hue, so that only lightness carries the error. Most of its range goes to small errors.
SHADES = {0: (255, 255, 255), 5: (198, 219, 239), 25: (107, 174, 214), 50: (33, 113, 181)}
SHADES |= {100: (8, 30, 70)}
_UNTESTED = (243, 226, 190)


@dataclass(frozen=True)
class Plot:
    title: str
    bottom: float
    top: float
    steps: int
    paths: dict[int, str]  # by seed
    shortcut: float | None


@dataclass(frozen=True)
class ErrorMap:
    dataset: str
    symbols: int
    picture: str
    scenes: list[Json] | None  # None if the scenes cannot be had


@dataclass(frozen=True)
class CellView:
    colour: str
    claims: list[tuple[Claim, Part]]  # the tests that rest on this cell alone
    runs: DataFrame
    selections: list[str]  # the mean error of the two other choices of weights
    plots: list[Plot]
    errors: ErrorMap | None


class CellViews:
    """Fetches each dataset's test scenes once, however many cells look at them."""

    def __init__(self, results: Results, claims: list[Claim]) -> None:
        self._results = results
        self._tests = [
            (part.cells[0].places[0][1].cell.name, claim, part)
            for claim in claims
            for part in claim.parts
            if len(part.cells) == 1 and part.cells[0].places
        ]
        self.datasets: dict[str, DatasetRecord] = {}  # those that a map was made of
        self._scenes: dict[str, Scenes | None] = {}

    def __call__(self, output: Output, row: Row) -> CellView:
        results, runs = self._results, self._results.shown(row)
        records, shortcut = list(runs.record), best_shortcut([row.cell.data], results.records)
        scalars = [name for r in records[:1] for name in r.curves if name.startswith(SCALAR)]
        shared = (name for name in (*_CURVES, *scalars) if all(name in r.curves for r in records))
        curves = list(shared) if records else []
        return CellView(
            model_look(row.cell.model, results.study).colour,
            [(claim, part) for cell, claim, part in self._tests if cell == row.cell.name],
            _runs_table(output, results.seeds(row), runs),
            [f"{runs[ERRORS[name]].mean():.2f}" for name in ("val_seen", "last") if records],
            [_plot(name, row, records, shortcut) for name in curves],
            self.error_map(row),
        )

    def error_map(self, row: Row) -> ErrorMap | None:
        """The row's errors by pair, and its worst scenes. None without runs or a dataset."""
        data, runs, records = row.cell.data, self._results.shown(row).record, self._results.records
        dataset = records.dataset(data)
        if runs.empty or not dataset:
            return None
        if data.name not in self._scenes:
            self._scenes[data.name] = scenes_tested(data, dataset, records.store)
        mistakes, scenes = Mistakes.of(runs, dataset), self._scenes[data.name]
        shades = [
            np.interp(mistakes.by_pair, list(SHADES), c) for c in np.transpose([*SHADES.values()])
        ]
        colours = np.where(np.isnan(mistakes.by_pair)[..., None], _UNTESTED, np.dstack(shades))
        self.datasets[data.name] = dataset
        return ErrorMap(
            data.name,
            len(dataset.alphabet),
            _picture(colours.round().astype(np.uint8)),
            _wrong_scenes(mistakes, scenes, dataset, len(runs)) if scenes else None,
        )


def _runs_table(output: Output, seeds: list[int], runs: DataFrame) -> DataFrame:
    seen = (f"seen_error_pct{weights_suffix(m)}" for m in output.metrics if m in ERRORS.values())
    metrics = {name: label_of(name) for name in (*output.metrics, *seen, *_EVIDENCE)}
    lines = {seed: {"Seed": str(seed), "Status": "not run"} for seed in seeds}
    for run in runs.to_dict("records"):
        lines[run["seed"]] |= {
            "Status": f"{run['status']}, {run['origin']}",
            **{label: "" if isna(run[m]) else f"{run[m]:.2f}" for m, label in metrics.items()},
            "Time": duration(run["seconds"]),
            "Hardware": f"{run['hardware']}, {run['precision']}",
            "Commit": short_commits(run["commit"].split("; ")),
        }
    return table(lines.values())


def short_commits(commits: list[str]) -> str:
    """The commits as one text. Each hash is cut to ten digits, and keeps a note such as -dirty."""
    return re.sub(r"([0-9a-f]{10})[0-9a-f]+", r"\1", "; ".join(commits))


def _plot(name: str, row: Row, runs: list[RunRecord], shortcut: float | None) -> Plot:
    steps, of_error = row.cell.training.steps, is_error(name)
    curves = {run.seed: np.array([run.curves["step"], run.curves[name]], float) for run in runs}
    values = np.concatenate([curve[1] for curve in curves.values()])
    bottom, top = _span(name, np.nanmin(values, initial=0), np.nanmax(values, initial=0))
    paths = {}
    for seed, curve in curves.items():
        known = curve[:, np.isfinite(curve[1])]
        picks = np.linspace(0, known.shape[1] - 1, min(_POINTS, known.shape[1])).round().astype(int)
        heights = ((known[1, picks] - bottom) / (top - bottom)).clip(0, 1)
        x, y = known[0, picks] / steps * PLOT[0], (1 - heights) * PLOT[1]
        moves = np.diff(np.column_stack([x, y]).round().astype(int), axis=0, prepend=0)
        paths[seed] = "m" + " ".join(map(str, moves.ravel())) + "h0" if len(moves) else ""
    title = _CURVES.get(name) or label_of(name)
    return Plot(title, bottom, top, steps, paths, shortcut if of_error else None)


def _span(name: str, lowest: float, highest: float) -> tuple[float, float]:
    """The ends of a plot's vertical axis. A loss above 1 is cut off."""
    if not name.startswith(SCALAR):
        return 0, max(60, 10 * math.ceil(highest / 10)) if is_error(name) else 1
    unit = 10.0 ** math.floor(math.log10(highest - lowest or 1))
    bottom, top = unit * math.floor(lowest / unit), unit * math.ceil(highest / unit)
    return bottom, max(top, bottom + unit)


def _wrong_scenes(
    mistakes: Mistakes, scenes: Scenes, dataset: DatasetRecord, runs: int
) -> list[Json]:
    picks = mistakes.worst(_WRONG_SCENES)
    return [
        {
            "picture": _picture(picture),
            "size": len(picture),
            "centres": scenes.centres[index, :2].tolist(),
            "question": question(scenes, index, dataset),
            "wrong": f"{mistakes.runs_wrong[index]} of {runs}",
        }
        for index, picture in zip(picks, pictures(scenes[picks], dataset), strict=True)
    ]


def _picture(pixels: Array) -> str:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "webp", lossless=True)  # half the size of a PNG
    return data_url("image/webp", content.getvalue())
