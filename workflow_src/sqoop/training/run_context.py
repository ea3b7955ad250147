"""What stored weights need before they can be used: their model's code, and their dataset."""

from pathlib import Path

from sqoop.config.cell_factory import CellFactory
from sqoop.data.dataset import Dataset
from sqoop.data.generator import generate
from sqoop.errors import SqoopError
from sqoop.storage import expecting_whole, read_header
from sqoop.store.folders import Store
from sqoop.store.job_files import CellJob
from sqoop.study.runs import ModelSettings
from sqoop.study.settings import DataSettings
from sqoop.training.checkpoint import load_checkpoint


def known_model(checkpoint: Path, factory: CellFactory | None) -> ModelSettings | None:
    """A stored run's model, with its folder: from the study, or else from its cell's job file."""
    with expecting_whole(checkpoint, "checkpoint"):
        name = read_header(checkpoint, "checkpoint")["history"]["settings"]["model"]["name"]
    if factory and name in factory.models:
        return factory.models[name].model
    above = checkpoint.absolute().parents[1:4]  # a run in earlier/ lies two folders deeper
    job = next((path / "job.json" for path in above if (path / "job.json").exists()), None)
    return CellJob.read(job).cell.model if job else None


def store_of(checkpoint: Path) -> Store:
    """The results folder that holds RESULTS/runs/CELL/seed0/weights.safetensors, and the like."""
    return Store(checkpoint.absolute().parent.parent.parent.parent)


def own_dataset(checkpoint: Path, store: Store) -> Dataset:
    """The dataset that a run was trained on. It is generated again if its file is gone."""
    history, _ = load_checkpoint(checkpoint)
    settings = DataSettings(**history.settings["data"])
    if store.dataset(settings).exists():
        return Dataset.load(store.dataset(settings))
    if settings.source_digest:
        raise SqoopError(f"{checkpoint} was trained on a dataset from disk. Name it with --data.")
    return generate(settings)
