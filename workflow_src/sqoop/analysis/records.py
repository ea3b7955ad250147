"""The records behind a study: the user's own, and the published ones."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from sqoop.analysis.integrity import DatasetRecord, RunRecord, read_dataset_record, read_run_record
from sqoop.data.held_out import require_source_held_out
from sqoop.errors import DamagedFileError, SqoopError
from sqoop.storage import Json, file_digest
from sqoop.store.folders import RunFolder, Store
from sqoop.store.outdated import how_to_keep, other_code, stored_makers
from sqoop.study.grid import Study
from sqoop.study.runs import FIRST_REPLICATION_SEED, Run
from sqoop.study.settings import DataSettings

COPY_WARNING = "%s looks like a duplicate of a record, and is not counted. Remove it."
OUTDATED_WARNING = (
    "Made by other code than the model has now, and not counted. The usual command trains these "
    "again, and keeps yours under earlier/:"
)
LOCAL, PUBLISHED = "local", "published"


def origin_of(record: Path) -> str:
    """The collaborator from whom this very record was merged, or else `local`."""
    return RunFolder(record.parent).merged_from or LOCAL


class Records:
    """Which records exist is settled on creation; each is read and checked when first asked for."""

    def __init__(self, study: Study, store: Store, published: bool = True) -> None:
        self.study, self.store = study, store
        here = (run for cell in study.cells.values() for run in store.runs(cell))
        others = [run for run in here if run.name not in study.runs]
        self.replications = [run for run in others if run.seed >= FIRST_REPLICATION_SEED]
        # Merged seeds join their cell, even if the study does not name them.
        early = (run for run in others if run.seed < FIRST_REPLICATION_SEED)
        records = ((run, store.run(run).shown_record()) for run in early)
        self.joined = [run for run, record in records if record and origin_of(record) != LOCAL]
        own = [*study.runs.values(), *self.joined, *self.replications]
        shipped = [run for run in study.runs.values() if published and store.is_published(run)]
        found = {(LOCAL, run.name): store.run(run).shown_record() for run in own}
        found |= {(PUBLISHED, run.name): store.published_run(run) for run in shipped}
        for name, data in study.datasets.items():
            found[LOCAL, name] = store.dataset_record(data)
            found[PUBLISHED, name] = store.published_dataset(data)
        # The file of every record, by `ORIGIN/DATASET` or `ORIGIN/CELL/SEED`.
        self.files = {"/".join(key): path for key, path in found.items() if path and path.exists()}
        self._dataset, self._run = cache(read_dataset_record), cache(self._read_run)
        # Files of predictions are scored at once, so that a wrong one stops a study from starting.
        self.made_elsewhere = self._scored_elsewhere() if study.rows_made_elsewhere else {}

    def _scored_elsewhere(self) -> dict[str, list[Json]]:
        """The measures of each cell with a file of predictions, once its dataset has a record."""
        from sqoop.analysis.elsewhere import read_predictions, scored  # pandas is slow to import

        read = cache(read_predictions)
        return {
            name: scored(read(Path(row.predictions)), row, dataset)
            for name, row in self.study.rows_made_elsewhere.items()
            if (dataset := self.dataset(row.cell.data))
        }

    def _read_run(self, path: Path, name: str) -> RunRecord:
        record, data = read_run_record(path, name), self.study.cells[name.partition("/")[0]].data
        require_source_held_out(data)  # Release 0.4.0 trained on any source.
        known, ours = self.dataset(data), (record.dataset, record.test_examples)
        if known and ours != (known.checksum, known.examples["test"]):
            raise DamagedFileError(
                f"{path} was not scored on the dataset {data.name} that is on record here. "
                "Restore whichever of the two records was changed, or remove this one."
            )
        return record

    def dataset(self, settings: DataSettings) -> DatasetRecord | None:
        """The user's record of it. The published one of the same data fills what that lacks."""
        paths = (self.files.get(f"{origin}/{settings.name}") for origin in (LOCAL, PUBLISHED))
        own, published = (self._dataset(path) if path else None for path in paths)
        if own and published and own.checksum == published.checksum:
            optional = ("test_checksum", "other_distractors")
            return replace(own, **{k: getattr(own, k) or getattr(published, k) for k in optional})
        return own or published

    def everything(self) -> Iterator[tuple[str, RunRecord]]:
        """Each run's record, with its origin."""
        for key, path in self.files.items():
            origin, name = key.split("/", 1)
            if name not in self.study.datasets:
                yield origin_of(path) if origin == LOCAL else origin, self._run(path, name)

    def check(self) -> None:
        """Read every record now, and name all those that cannot be used."""
        problems = []
        for key, path in self.files.items():
            name = key.partition("/")[2]
            try:
                self._dataset(path) if name in self.study.datasets else self._run(path, name)
            except SqoopError as error:
                problems.append(str(error))
        if problems:
            raise SqoopError("\n".join(dict.fromkeys(problems)))

    def is_vouched_for(self, origin: str, name: str) -> bool:
        """Whether a run counts only because the study lists its code under `same_code`."""
        model = self.study.cells[name.partition("/")[0]].model
        if not model.same_code:
            return False
        makers = stored_makers(self.files[f"{PUBLISHED if origin == PUBLISHED else LOCAL}/{name}"])
        return bool(other_code(replace(model, same_code=()), makers))

    @cached_property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each of `files`, under the same keys."""
        return {key: file_digest(path) for key, path in self.files.items()}

    @cached_property
    def outdated(self) -> list[str]:
        """A sentence for each model with runs that are left out because other code made them."""
        runs: dict[str, list[Run]] = {}
        for run in self.study.runs.values():
            runs.setdefault(run.cell.model.name, []).append(run)
        return list(filter(None, map(self._outdated_notice, runs.values())))

    def _outdated_notice(self, runs: list[Run]) -> str:
        model, store = runs[0].cell.model, self.store
        places: dict[str, list[Path | None]] = {
            "here": [store.run(run).latest_work for run in runs],
            "published": [store.published_run(run) for run in runs],
        }
        counts, digests = [], set[str]()
        for where, paths in places.items():
            others = [other_code(model, stored_makers(path)) for path in paths if path]
            digests.update(*others)
            if count := sum(map(bool, others)):
                counts.append(f"{count} run(s) {where}")
        if not counts:
            return ""
        return f"{model.name}: {' and '.join(counts)}. {how_to_keep(model, sorted(digests))}"

    @cached_property
    def copies(self) -> list[Path]:
        """Records under names that no run has, as a file manager or a sync tool leaves them."""
        return [p for cell in self.study.cells.values() for p in self.store.stray_records(cell)]
