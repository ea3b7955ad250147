"""A study's results in Python: `load_results`, `load_curves` and `load_run`."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pandas import DataFrame

from sqoop.analysis.integrity import RunRecord
from sqoop.analysis.records import OUTDATED_WARNING, Records
from sqoop.analysis.results import Results, place
from sqoop.analysis.run_table import curves_table
from sqoop.config.loading import load_factory, load_study
from sqoop.config.protocol import identity
from sqoop.errors import SqoopError
from sqoop.storage import read_json
from sqoop.store.folders import RunFolder, Store
from sqoop.store.outdated import makers_of_record, require_current
from sqoop.study.fields import pick
from sqoop.study.measures import SUFFIXES
from sqoop.study.runs import Cell

if TYPE_CHECKING:
    from torch import nn

    from sqoop.data.dataset import Dataset
    from sqoop.data.drawing import Examples

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def load_results(
    study: PathLike = "paper",
    overrides: Mapping[str, Any] | None = None,
    *,
    results: PathLike = "results",
    everything: bool = False,
) -> DataFrame:
    """A row for each run that the report shows, with the columns of `runs.csv` and its `folder`.

    `everything` adds replications, and the runs that stand beside a cell: published ones once your
    own are shown, and yours until then.
    """
    runs, named = _runs(study, overrides, results, everything)
    runs = runs.drop(columns="record").assign(**named)
    store = Store(Path(results))

    def folder(name: str, origin: str) -> str | None:
        if origin != "published":
            return str(store.root / "runs" / name)
        published = store.published_weights(name)
        return str(published.path) if published.weights.exists() else None

    return runs.assign(folder=list(map(folder, runs.run, runs.origin)))


def load_curves(
    study: PathLike = "paper",
    overrides: Mapping[str, Any] | None = None,
    *,
    results: PathLike = "results",
    everything: bool = False,
) -> DataFrame:
    """A row for each validation of the same runs, with the columns of `curves.csv`."""
    runs, named = _runs(study, overrides, results, everything)
    return curves_table(runs).assign(**named)


def _runs(
    study: PathLike, overrides: Mapping[str, Any] | None, results: PathLike, everything: bool
) -> tuple[DataFrame, dict[str, str]]:
    """The runs, and the columns that name their study."""
    store = Store(Path(results))
    found = Results(Records(load_study(os.fspath(study), overrides, store), store))
    for notice in found.records.outdated:
        log.warning("%s %s", OUTDATED_WARNING, notice)
    placed, whole = found.placed, map(place, found.study.cell_rows.values())
    runs = found.runs if everything else placed[placed.shown & placed.place.isin(whole)]
    return runs[found.runs.columns].reset_index(drop=True), identity(found.study)


@dataclass(frozen=True)
class TrainedRun:
    model: "nn.Module"  # on the CPU, in evaluation mode
    record: RunRecord
    settings: Cell
    dataset: "Dataset"

    def examples(self, part: str = "test") -> "Examples":
        """(image, question, answer), with the images as this model takes them."""
        from sqoop.data.drawing import Examples

        return Examples(self.dataset, part, self.settings.training.input)


def load_run(
    path: PathLike,
    weights: str = "val",
    data: PathLike | None = None,
    *,
    study: PathLike | None = None,
) -> TrainedRun:
    """The model that was trained. It is refused if its code or files have since been edited.

    `weights` is val, val_seen or last. `data` names a dataset that was read from disk. `study`
    says where a model of your own is, if it has moved or was trained by hand.
    """
    import torch

    from sqoop.data.dataset_sources import open_dataset
    from sqoop.training.run_context import known_model, own_dataset, store_of
    from sqoop.training.stored_run import StoredRun

    if not isinstance(path, str | os.PathLike):
        raise SqoopError(
            "This published run has no weights here. A clone of the repository has those of "
            "seed 0 of some full-size cells, and `sqoop rerun` trains any run."
        )
    folder, selection = RunFolder(Path(path)), pick(weights, SUFFIXES, "weights")
    if not folder.weights.exists():
        raise SqoopError(
            f"{folder.weights} does not exist. Name the folder of a run that finished here, such "
            "as results/runs/CELL/seed0, or one in results/published/weights."
        )
    store = store_of(folder.weights)
    factory = None if study is None else load_factory(os.fspath(study), {})[0]
    model = known_model(folder.weights, factory)
    dataset = open_dataset(Path(data)) if data else own_dataset(folder.weights, store)
    stored = StoredRun(folder.weights, dataset, torch.device("cpu"), model)
    if selection not in stored.history.selections:
        raise SqoopError(f"Only the weights best on val are published. Drop weights={weights!r}.")
    file = folder.record
    if stored.history.status == "published":  # the folder is RESULTS/published/weights/CELL/seed0
        file = Store(store.root.parent).published_run(stored.run)
        content = read_json(file, "run-record")
    else:
        content = read_json(file, "run-record") if folder.has_record else stored.record()
    record = RunRecord.parse(content, file)
    require_current(stored.settings, makers_of_record(content), file, "Restore them.")
    return TrainedRun(stored.select(selection).eval(), record, stored.run.cell, dataset)
