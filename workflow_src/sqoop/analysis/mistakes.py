"""Which questions and which scenes a cell's runs got wrong."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sqoop.analysis.integrity import DatasetRecord, RunRecord
from sqoop.data.dataset import Dataset, Scenes
from sqoop.data.generator import generate, generate_part
from sqoop.errors import SqoopError
from sqoop.storage import Array
from sqoop.store.folders import Store
from sqoop.study.settings import DataSettings


@dataclass(frozen=True)
class Mistakes:
    by_pair: Array  # [X, Y] error in percent, NaN for a pair that is not tested
    runs_wrong: Array  # [test examples]

    @classmethod
    def of(cls, runs: Iterable[RunRecord], dataset: DatasetRecord) -> "Mistakes":
        (x, _, y, answers), size = dataset.test_questions.astype(np.intp), len(dataset.alphabet)
        wrong = np.array([run.predictions != answers for run in runs])
        asked, missed = (np.bincount(x * size + y, w, size**2) for w in (None, wrong.mean(0)))
        errors = np.divide(missed, asked, np.full(size**2, np.nan), where=asked > 0)
        return cls(100 * errors.reshape(size, size), wrong.sum(0))

    def worst(self, count: int) -> Array:
        """The test examples that most runs got wrong, earliest first."""
        order = np.argsort(-self.runs_wrong, kind="stable")[:count]
        return order[self.runs_wrong[order] > 0]


def scenes_tested(settings: DataSettings, record: DatasetRecord, store: Store) -> Scenes | None:
    """The test part behind a dataset's record, or None if nothing here matches its checksum."""
    with suppress(SqoopError):
        stored = Dataset.load(store.dataset(settings))
        if stored.checksum == record.checksum:
            return stored.part("test")
    if settings.source_digest:
        return None
    if record.test_checksum:
        scenes = generate_part(settings, "test")
        return scenes if scenes.checksum == record.test_checksum else None
    whole = generate(settings)
    return whole.part("test") if whole.checksum == record.checksum else None
