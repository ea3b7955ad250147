"""Open a dataset in either form, or make the one that settings describe."""

from dataclasses import replace
from pathlib import Path

from sqoop.data.dataset import Dataset
from sqoop.data.generator import generate
from sqoop.errors import SqoopError
from sqoop.study.fields import refuse
from sqoop.study.settings import DataSettings
from sqoop.study.sources import content_digest


def open_dataset(path: Path) -> Dataset:
    """A dataset file, or a folder in the released format."""
    if not path.is_dir():
        return Dataset.load(path)
    from sqoop.data.importing import import_released  # brings in h5py and scipy

    return import_released(path)


def make_dataset(settings: DataSettings) -> Dataset:
    if not settings.source_digest:
        return generate(settings)
    source = Path(settings.source)
    if content_digest(source) != settings.source_digest:
        raise SqoopError(f"{source} changed after the study was loaded. Start the study again.")
    dataset = open_dataset(source)
    dataset.for_training()
    check_split(settings, dataset.settings.rhs)
    found = replace(dataset.settings, source_digest=settings.source_digest)
    return replace(dataset, settings=found)


def check_split(settings: DataSettings, found: int) -> None:
    if found != settings.rhs:
        refuse(
            "data.source",
            f"{settings.source} trains each X with {found} Y, but the study asks for rhs "
            f"{settings.rhs}. Set rhs to {found} in the study's cells.",
        )
