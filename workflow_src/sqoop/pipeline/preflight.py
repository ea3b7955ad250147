"""The checks of a study that need more than its settings. They run before any job starts."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqoop.cost.estimates import is_paper_size, refuse_paper_size_on_cpu
from sqoop.data.dataset import Dataset
from sqoop.data.dataset_sources import check_split
from sqoop.data.placement import check_room
from sqoop.home import HOME, PACKAGE
from sqoop.study.code_digest import code_of
from sqoop.study.fields import refuse
from sqoop.study.grid import Study
from sqoop.study.layout import Layout
from sqoop.study.loading import load_study
from sqoop.study.runs import Run
from sqoop.study.settings import RELATIONS, DataSettings, Execution

ALLOW_CPU = "--config execution='{allow_cpu: true}'"
IMAGE = Path("sqoop.sif")  # the jobs' container under `--sdm apptainer`


def prepare_container() -> None:
    """Require the image, and let the jobs inside it see sqoop's files and the results."""
    if not IMAGE.exists():
        refuse(str(IMAGE), f"does not exist. Run: apptainer build {IMAGE} {HOME}/envs/sqoop.def")
    folders = [HOME, PACKAGE, *(path.resolve() for path in [Layout().root] if path.is_symlink())]
    binds = [os.environ.get("APPTAINER_BIND", ""), *map(str, folders)]
    os.environ["APPTAINER_BIND"] = ",".join(dict.fromkeys(filter(None, binds)))


def check_installation() -> None:
    for path in (str(HOME), sys.executable):
        if "{" in path or "}" in path:
            refuse(
                path, "Snakemake takes braces in its own paths for wildcards. Rename the folder."
            )


def check_extras(execution: Execution) -> None:
    if execution.tensorboard and not find_spec("tensorboard"):
        refuse("execution.tensorboard", "needs TensorBoard. Run: pip install tensorboard")


def guard_cpu(runs: list[Run], execution: Execution, to_insist: str) -> None:
    """Refuse paper-size training that torch would carry out on the CPU."""
    if not execution.allow_cpu and is_paper_size(runs):
        from sqoop.training.machine import uses_gpu

        if not uses_gpu(execution):
            refuse_paper_size_on_cpu(runs, to_insist)


def checked_study(
    reference: str | None = None, overrides: Mapping[str, Any] | None = None
) -> Study:
    """Load a study, and refuse it if its datasets cannot be made or its models cannot be built."""
    study = load_study(reference, overrides)
    check_extras(study.execution)
    datasets = study.datasets.values()
    for geometry in {replace(data, rhs=1) for data in datasets if not data.source}:
        check_room(geometry)
    for data in datasets:
        if data.source:
            check_split(data, _source_rhs(data))
    own = {repr([c.model, c.input_shape]): c for c in study.cells.values() if c.model.own_class}
    for cell in own.values():
        model = cell.model
        if find_spec("torch"):  # with conda, only the jobs' environment need have it
            from sqoop.models import check_model

            channels, side = cell.input_shape
            check_model(model, cell.data.symbols + len(RELATIONS), side, channels)
        else:
            code_of(model)  # which refuses a file that is missing or has a syntax error
    return study


def _source_rhs(data: DataSettings) -> int:
    source = Path(data.source)
    if source.is_file():
        return Dataset.load(source).for_training().settings.rhs
    from sqoop.data import released_files as files

    for part in {"train", "val", "test"} - set(files.part_names(source)):
        refuse("data.source", f"{source} has no {part} part. Training needs train, val and test.")
    return files.read_questions(source, "train", files.read_vocabulary(source)).rhs
