"""Open a dataset in either form, or make the one that settings describe."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sqoop.data.dataset import Dataset
from sqoop.data.generator import generate
from sqoop.data.held_out import require_source_held_out
from sqoop.errors import SqoopError
from sqoop.storage import Array
from sqoop.store.data_digest import source_digest
from sqoop.store.folders import Store
from sqoop.study.fields import refuse
from sqoop.study.settings import ALPHABET, DataSettings


def open_dataset(path: Path) -> Dataset:
    """A dataset file, or a folder in the released format."""
    if not path.is_dir():
        return Dataset.load(path)
    from sqoop.data.importing import import_released  # brings in h5py and scipy

    return import_released(path)


def open_unchanged(source: Path, digest: str, store: Store) -> Dataset:
    """A dataset on disk, if it still has the digest that it had when the study was loaded."""
    if source_digest(source, store) != digest:
        raise SqoopError(f"{source} changed after the study was loaded. Start the study again.")
    return open_dataset(source)


def borrowed_atlas(path: Path, symbols: int) -> Array:
    """The glyphs of the first `symbols` symbols, as another dataset draws them."""
    dataset = open_dataset(path)
    drawn = {s: g for s, g in zip(dataset.alphabet, dataset.atlas, strict=True) if g.any()}
    if missing := [symbol for symbol in ALPHABET[:symbols] if symbol not in drawn]:
        raise SqoopError(f"{path} has no glyph for {missing[0]}. Lower --symbols, or name another.")
    return np.stack([drawn[symbol] for symbol in ALPHABET[:symbols]])


def make_dataset(settings: DataSettings, store: Store) -> Dataset:
    if not settings.source_digest:
        return generate(settings)
    dataset = open_unchanged(Path(settings.source), settings.source_digest, store)
    dataset.for_training()
    check_split(settings, dataset.settings.rhs)
    found = replace(dataset.settings, source_digest=settings.source_digest)
    return replace(dataset, settings=found)


def check_split(settings: DataSettings, found: int) -> None:
    """Refuse a source that tests what it trains, or whose rhs, `found`, is not the study's."""
    require_source_held_out(settings)
    if found != settings.rhs:
        refuse(
            "data.source",
            f"{settings.source} trains each X with {found} Y, but the study asks for rhs "
            f"{settings.rhs}. Set rhs to {found} in the study's cells.",
        )
