"""The checks of a study that need more than its settings. They run before any job starts."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqoop.config.loading import load_study
from sqoop.cost.estimates import is_paper_size, refuse_paper_size_on_cpu
from sqoop.data.dataset import Dataset
from sqoop.data.dataset_sources import check_split, open_dataset
from sqoop.data.further_scenes import require_alike, tested_part
from sqoop.data.placement import check_room
from sqoop.errors import suggest
from sqoop.store.code_digest import code_of
from sqoop.store.trust import untrusted_marker
from sqoop.study.fields import refuse
from sqoop.study.grid import Study, measures_in_use
from sqoop.study.measures import SCALAR
from sqoop.study.runs import Cell, ModelSettings, Run
from sqoop.study.settings import ALPHABET, RELATIONS, DataSettings, Execution


def check_extras(execution: Execution) -> None:
    """Refuse settings that need a package which this Python lacks."""
    if execution.tensorboard and not find_spec("tensorboard"):
        advice = "Run `pip install tensorboard`, or build sqoop.sif again if the jobs run in it."
        refuse("execution.tensorboard", f"needs TensorBoard. {advice}")


def guard_cpu(runs: list[Run], execution: Execution, to_insist: str) -> None:
    """Refuse paper-size training that torch would carry out on the CPU."""
    if not execution.allow_cpu and is_paper_size(runs):
        from sqoop.training.machine import uses_gpu

        if not uses_gpu(execution):
            refuse_paper_size_on_cpu(runs, to_insist)


def checked_study(
    reference: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    jobs_use_this_python: bool = True,
) -> Study:
    """Load a study, and refuse it if its datasets cannot be made or its models cannot be built."""
    study = load_study(reference, overrides)
    if jobs_use_this_python:
        check_extras(study.execution)
    datasets = study.datasets.values()
    for geometry in {replace(data, rhs=1) for data in datasets if not data.source}:
        check_room(geometry)
    for data in datasets:
        if data.source:
            check_split(data, _source_rhs(data))
    _check_test_sets(study)
    _check_scalars(study, _check_own_models(study))
    return study


def _can_build(model: ModelSettings) -> bool:
    """False without torch, which only the jobs need under conda, and for untrusted code."""
    return bool(find_spec("torch")) and not untrusted_marker(model.folder)


def _check_own_models(study: Study) -> dict[str, list[str] | None]:
    """The scalars that each cell's model reports, by cell. None where it cannot be built here."""
    tried: dict[str, list[str] | None] = {}
    scalars: dict[str, list[str] | None] = {}
    for name, cell in study.cells.items():
        model, key = cell.model, repr([cell.model, cell.input_shape])
        if model.own_class and key not in tried:
            code_of(model)  # which refuses a file that is missing or has a syntax error
            tried[key] = try_model(cell) if _can_build(model) else None
        scalars[name] = tried.get(key, [])
    return scalars


def try_model(cell: Cell) -> list[str]:
    """Run the cell's model on one batch, and return the names of the scalars that it reports."""
    from sqoop.models.trial import check_model

    channels, side = cell.input_shape
    return check_model(cell.model, cell.data.symbols + len(RELATIONS), side, channels)


def _check_scalars(study: Study, scalars: dict[str, list[str] | None]) -> None:
    """Refuse a scalar that none of the models in an output or a question reports."""
    offered: dict[tuple[str, str], list[str]] = {}
    for measure, row, where in measures_in_use(study):
        if measure.startswith(SCALAR):
            name, known = measure.removeprefix(SCALAR), scalars[row.cell.name]
            offered.setdefault((where, name), []).extend([name] if known is None else known)
    for (where, name), names in offered.items():
        if name not in names:
            hint = suggest(name, dict.fromkeys(names))
            refuse(where, f"no model there has {name!r} among its `named_scalars`. {hint}")


def _check_test_sets(study: Study) -> None:
    """Refuse a further test set that cannot be made, or that a model cannot be given."""
    for name, test_set in study.test_sets.items():
        path, cells = f"test_sets.{name}", [study.cells[c] for c in study.cells_scored_on[name]]
        generated = {replace(cell.data, rhs=1) for cell in cells if not cell.data.source}
        other = open_dataset(Path(test_set.source)) if test_set.source else None
        for data in generated:
            if other:
                require_alike(other, ALPHABET[: data.symbols], data.image_size, path)
            else:
                check_room(test_set.scenes_for(data), path)
        objects = tested_part(other).symbols.shape[1] if other else test_set.changes.get("objects")
        grids = {c.model.name: c for c in cells if c.training.input == "objects" and objects}
        for cell in grids.values():
            _check_grid(cell, int(objects or 0), path)


def _check_grid(cell: Cell, objects: int, path: str) -> None:
    """A model that is given the objects gets a grid with one row and one column for each."""
    if objects == cell.data.objects or not _can_build(cell.model):
        return
    from sqoop.models.trial import takes_side

    (channels, side), words = cell.input_shape, cell.data.symbols + len(RELATIONS)
    if not takes_side(cell.model, words, side, channels, objects):
        refuse(
            path,
            f"{cell.model.name} is built for a grid of {side} objects, and cannot take {objects}. "
            "Give the test set `outputs` that leave this model out.",
        )


def _source_rhs(data: DataSettings) -> int:
    source = Path(data.source)
    if source.is_file():
        return Dataset.load(source).for_training().settings.rhs
    from sqoop.data import released_files as files

    for part in {"train", "val", "test"} - set(files.part_names(source)):
        refuse("data.source", f"{source} has no {part} part. Training needs train, val and test.")
    return files.read_questions(source, "train", files.read_vocabulary(source)).rhs
