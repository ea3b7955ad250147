"""Where everything lies under `results/`."""

import filecmp
import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.home import HOME
from sqoop.storage import (
    cached_until_changed,
    digest,
    file_digest,
    listed,
    read_header,
    read_json,
    write_atomically,
    write_json,
)
from sqoop.store.outdated import other_code, stored_makers
from sqoop.study.extras import Extras
from sqoop.study.runs import Cell, ModelSettings, Run
from sqoop.study.settings import DataSettings

RESERVED = ("data", "runs", "published")  # folders of results/ that no study may be named after


def every_attempt(log: Path) -> Path:
    """The file that keeps what each attempt at a job wrote to `log`."""
    return log.with_suffix(".all.log")


def _file(name: str) -> cached_property[Path]:
    return cached_property(lambda folder: folder.path / name)


@cached_until_changed
def training_digest(path: Path) -> str:
    """A digest of when and where the training behind a record or weights took its steps.

    It is empty if the file is missing, or damaged, which the file's reader reports.
    """
    try:
        if path.suffix == ".json":
            return digest(read_json(path, "run-record")["training"])
        return digest(read_header(path, "checkpoint")["history"]["segments"])
    except (SqoopError, OSError, LookupError, TypeError):
        return ""


class RunFolder:
    """The files of one run, and how far they say that it has come."""

    checkpoint = _file("checkpoint.safetensors")
    final_state = _file("final-state.safetensors")  # the checkpoint of the last step, if it is kept
    progress = _file("progress.json")
    weights = _file("weights.safetensors")
    record = _file("record.json")
    origin = _file("origin.json")  # of a record that was merged
    tensorboard = _file("tensorboard")
    lock = _file("lock")
    train_log = _file("train.log")
    evaluate_log = _file("evaluate.log")

    def __init__(self, path: Path, model: ModelSettings | None = None) -> None:
        """With a `model`, files that other code made do not count as work done."""
        self.path, self.model = path, model

    def is_copy_of_earlier(self, file: Path) -> bool:
        """Whether one of the run's files is also in `earlier/`, byte for byte."""
        kept = (folder.path / file.name for folder in self.earlier_runs())
        return any(path.exists() and filecmp.cmp(path, file, shallow=False) for path in kept)

    @property
    def _has_two_trainings(self) -> bool:
        """Whether the record and the weights come from different trainings."""
        weights, record = training_digest(self.weights), training_digest(self.record)
        return bool(weights and record) and weights != record

    @property
    def has_restored_weights(self) -> bool:
        """Whether the weights are only a copy of some in `earlier/`, and so do not count.

        Snakemake puts such a copy back when a job that was to replace the weights fails.
        """
        is_unscored = self._has_two_trainings if self.record.exists() else self.weights.exists()
        return is_unscored and self.is_copy_of_earlier(self.weights)

    @property
    def has_record(self) -> bool:
        """Whether there is a record, and any weights that count are the ones that it describes.

        When a job fails, Snakemake may put back an old record that it once kept as a backup.
        """
        return self.record.exists() and (not self._has_two_trainings or self.has_restored_weights)

    @property
    def result(self) -> Path | None:
        """The record of a finished training, or else its weights."""
        if self.has_record:
            return self.record
        return self.weights if self.weights.exists() and not self.has_restored_weights else None

    @property
    def latest_work(self) -> Path | None:
        """The record, or else the weights, or else the checkpoint."""
        return self.result or (self.checkpoint if self.checkpoint.exists() else None)

    @property
    def is_outdated(self) -> bool:
        work = self.latest_work
        return bool(work and self.model and other_code(self.model, stored_makers(work)))

    @property
    def is_trained(self) -> bool:
        return bool(self.result) and not self.is_outdated

    @property
    def has_weights(self) -> bool:
        """Whether the run is trained, and its weights have not since been deleted."""
        return self.is_trained and self.weights.exists() and not self.has_restored_weights

    @property
    def is_scored(self) -> bool:
        return self.has_record and not self.is_outdated

    def is_complete(self, extras: Extras) -> bool:
        """Whether it is scored, and has each of the extras or no weights to get them from."""
        return self.is_scored and not (extras.not_in(self.record) and self.weights.exists())

    @property
    def merged_from(self) -> str:
        """The colleague from whom this very record came. Empty if it was made here."""
        exists = self.origin.exists() and self.record.exists()
        stored = read_json(self.origin, "origin") if exists else {}
        checksums = [stored["record"], *stored.get("before", ())] if stored else []
        return str(stored["name"]) if checksums and file_digest(self.record) in checksums else ""

    def write_record(self, content: bytes, origin: str) -> None:
        """Replace the record. `origin` names the colleague whose run it is, or is empty.

        The origin's file is written first, so that a merged record never passes for a local one.
        """
        if origin:
            # `before` keeps the old record merged if writing the new one then fails.
            before = [file_digest(self.record)] if self.merged_from == origin else []
            checksums = {"record": hashlib.sha256(content).hexdigest(), "before": before}
            write_json(self.origin, "origin", {"name": origin} | checksums)
        write_atomically(self.record, content)

    def steps_saved(self, steps: int) -> int:
        """How many of the run's `steps` need not be taken again."""
        if self.is_trained:
            return steps
        has_begun = self.progress.exists() and not self.is_outdated
        return read_json(self.progress, "progress")["step"] if has_begun else 0

    def remove_checkpoint(self) -> None:
        self.checkpoint.unlink(missing_ok=True)
        self.progress.unlink(missing_ok=True)

    def share_left(self, run: Run) -> float:
        """The part of the run's steps that has still to be taken."""
        steps = run.cell.training.steps
        return 1 - self.steps_saved(steps) / steps

    @property
    def earlier(self) -> Path:
        """The folder that keeps what this run was before each rerun or edit of its model."""
        return self.path.parent / "earlier" / self.path.name

    def earlier_runs(self) -> list["RunFolder"]:
        """Latest first."""
        return [RunFolder(path, self.model) for path in reversed(listed(self.earlier, "*"))]

    def shown_record(self) -> Path | None:
        """The run's record or, until a rerun has made one, the latest that was set aside."""
        if self.is_scored:
            return self.record
        return next((folder.record for folder in self.earlier_runs() if folder.is_scored), None)


@dataclass(frozen=True)
class Store:
    """The paths in one folder of results."""

    root: Path = Path("results")

    def dataset(self, settings: DataSettings) -> Path:
        return self.root / f"data/{settings.name}.safetensors"

    def dataset_record(self, settings: DataSettings) -> Path:
        return self.dataset(settings).with_suffix(".json")

    def dataset_log(self, settings: DataSettings) -> Path:
        return self.dataset(settings).with_suffix(".log")

    def dataset_lock(self, settings: DataSettings) -> Path:
        return self.root / ".locks" / settings.name

    def cell(self, cell: Cell) -> Path:
        return self.root / "runs" / cell.name

    def cell_job(self, name: str) -> Path:
        return self.root / f"runs/{name}/job.json"

    def dataset_job(self, name: str) -> Path:
        return self.root / "data" / f"{name}.job.json"

    def run(self, run: Run) -> RunFolder:
        return RunFolder(self.root / f"runs/{run.name}", run.cell.model)

    def runs(self, cell: Cell) -> list[Run]:
        """Those that have a folder, if only in `earlier/`, whichever seeds a study names."""
        paths = [*listed(self.cell(cell), "seed*"), *listed(self.cell(cell), "earlier/seed*")]
        names = [path.name.removeprefix("seed") for path in paths]
        return [Run(cell, seed) for seed in sorted({int(n) for n in names if n.isdecimal()})]

    def stray_records(self, cell: Cell) -> list[Path]:
        """Files such as `seed0 copy/record.json`, which only look like the cell's records."""
        own, published = self.cell(cell), self.root / "published" / "runs" / cell.name
        expected = re.compile(r"seed(0|[1-9]\d*)(/record)?\.json")
        return sorted(
            path
            for folder, pattern in ((own, "*/record*.json"), (published, "*.json"))
            for path in listed(folder, pattern)
            if not expected.fullmatch(path.relative_to(folder).as_posix())
        )

    def published(self, relative: str) -> Path:
        """A published record: this folder's if it has one, else the one shipped with sqoop."""
        own = self.root / "published" / relative
        return own if own.exists() else HOME / "results" / "published" / relative

    def published_run(self, run: Run) -> Path:
        return self.published(f"runs/{run.name}.json")

    def is_published(self, run: Run) -> bool:
        """Whether the run has a published record, made by the code that its model has now."""
        path = self.published_run(run)
        return path.exists() and not other_code(run.cell.model, stored_makers(path))

    def published_weights(self, run_name: str) -> RunFolder:
        """The folder of a run's published weights. Few runs have one, and a wheel has none."""
        return RunFolder(self.published(f"weights/{run_name}"))

    def published_dataset(self, settings: DataSettings) -> Path:
        return self.published(f"data/{settings.name}.json")
