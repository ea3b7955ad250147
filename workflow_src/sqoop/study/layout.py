"""Where everything lies under `results/`."""

import re
from dataclasses import dataclass
from pathlib import Path

from sqoop.home import HOME
from sqoop.study.runs import FIRST_REPLICATION_SEED, Cell, Run
from sqoop.study.settings import DataSettings

RESERVED = ("data", "runs", "published")  # folders of results/ that no study may be named after


def every_attempt(log: Path) -> Path:
    """The file that keeps what each attempt at a job wrote to `log`."""
    return log.with_suffix(".all.log")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = path / "checkpoint.safetensors"
        self.progress = path / "progress.json"
        self.weights = path / "weights.safetensors"
        self.record = path / "record.json"
        self.lock = path / "lock"
        self.train_log = path / "train.log"
        self.evaluate_log = path / "evaluate.log"
        # Snakemake deletes a job's declared outputs before it starts and when it fails. So it is
        # given these empty markers, and never the weights or the record.
        self.trained = path / "trained"
        self.evaluated = path / "evaluated"

    @property
    def is_trained(self) -> bool:
        return self.weights.exists() or self.record.exists()

    def align_markers(self) -> None:
        """Make the markers tell the truth about work that was done, copied or deleted by hand."""
        for marker, done in (
            (self.trained, self.is_trained),
            (self.evaluated, self.record.exists()),
        ):
            if done and not marker.exists():
                marker.touch()
            elif not done:
                marker.unlink(missing_ok=True)

    @property
    def earlier(self) -> Path:
        """The folder in which `sqoop rerun` keeps this run's earlier attempts."""
        return self.path.parent / "earlier" / self.path.name

    def shown_record(self) -> Path | None:
        """The run's record or, until a rerun has made one, the latest that was set aside."""
        if self.record.exists():
            return self.record
        return max(self.earlier.glob(f"*/{self.record.name}"), default=None)


@dataclass(frozen=True)
class Layout:
    root: Path = Path("results")

    def dataset(self, settings: DataSettings) -> Path:
        return self.root / "data" / f"{settings.name}.safetensors"

    def dataset_record(self, settings: DataSettings) -> Path:
        return self.dataset(settings).with_suffix(".json")

    def dataset_log(self, settings: DataSettings) -> Path:
        return self.dataset(settings).with_suffix(".log")

    def dataset_lock(self, settings: DataSettings) -> Path:
        return self.root / ".locks" / settings.name

    def cell(self, cell: Cell) -> Path:
        return self.root / "runs" / cell.name

    def cell_job(self, name: str) -> Path:
        return self.root / "runs" / name / "job.json"

    def dataset_job(self, name: str) -> Path:
        return self.root / "data" / f"{name}.job.json"

    def run(self, run: Run) -> RunFolder:
        return RunFolder(self.root / "runs" / run.name)

    def seeds(self, cell_name: str) -> list[RunFolder]:
        """The folders that a cell has."""
        return [RunFolder(path) for path in (self.root / "runs" / cell_name).glob("seed*")]

    def replications(self, cell: Cell) -> list[Run]:
        names = [folder.path.name.removeprefix("seed") for folder in self.seeds(cell.name)]
        seeds = sorted(int(name) for name in names if name.isdecimal())
        return [Run(cell, seed) for seed in seeds if seed >= FIRST_REPLICATION_SEED]

    def stray_records(self, cell: Cell) -> list[Path]:
        """Files such as `seed0 copy/record.json`, which only look like the cell's records."""
        own, published = self.cell(cell), self.root / "published" / "runs" / cell.name
        expected = re.compile(r"seed(0|[1-9]\d*)(/record)?\.json")
        return sorted(
            path
            for folder, pattern in ((own, "*/record*.json"), (published, "*.json"))
            for path in folder.glob(pattern)
            if not expected.fullmatch(path.relative_to(folder).as_posix())
        )

    def published(self, relative: str) -> Path:
        """A published record: this folder's if it has one, else the one shipped with sqoop."""
        own = self.root / "published" / relative
        return own if own.exists() else HOME / "results" / "published" / relative

    def published_run(self, run: Run) -> Path:
        return self.published(f"runs/{run.name}.json")

    def published_dataset(self, settings: DataSettings) -> Path:
        return self.published(f"data/{settings.name}.json")
