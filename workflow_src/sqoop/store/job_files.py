"""The `job.json` files, from which the workflow's jobs read their settings.

A job never reads the study itself, so editing a study cannot disturb a job that is queued.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from sqoop.storage import file_digest, read_json, to_json
from sqoop.store.folders import RunFolder
from sqoop.study.extras import NO_EXTRAS, Extras
from sqoop.study.runs import Cell
from sqoop.study.settings import DataSettings, Execution


@dataclass(frozen=True)
class CellJob:
    """What the `train` and `evaluate` jobs of one cell are told.

    `retrain` and `rescore` name the finished runs that the user has forced. Each maps a run's
    folder, such as `seed0`, to the checksum of the result to replace. A job that is retried finds
    that result gone, and so resumes its own work and does not start again.
    """

    cell: Cell
    execution: Execution
    retrain: dict[str, str] = field(default_factory=dict)
    rescore: dict[str, str] = field(default_factory=dict)
    extras: Extras = NO_EXTRAS

    def text(self) -> str:
        content = {"cell": self.cell.to_json(paths=True), "execution": asdict(self.execution)}
        content |= {"extras": self.extras.to_json()} if self.extras else {}
        forced = {"retrain": self.retrain, "rescore": self.rescore}
        return to_json("job", content | {key: runs for key, runs in forced.items() if runs})

    @classmethod
    def read(cls, path: Path) -> "CellJob":
        content = read_json(path, "job")
        cell, execution = Cell.from_json(content["cell"]), Execution(**content["execution"])
        retrain, rescore = content.get("retrain", {}), content.get("rescore", {})
        return cls(cell, execution, retrain, rescore, Extras.from_json(content.get("extras", {})))


def result_checksums(folders: list[RunFolder]) -> dict[str, str]:
    """The entries of `CellJob.retrain` or `CellJob.rescore` for the finished `folders`."""
    return {f.path.name: file_digest(result) for f in folders if (result := f.result)}


def is_listed(folder: RunFolder, checksums: dict[str, str]) -> bool:
    """Whether the folder still holds the result that `checksums` lists for it."""
    name = folder.path.name
    return name in checksums and result_checksums([folder]) == {name: checksums[name]}


def dataset_job_text(data: DataSettings) -> str:
    return to_json("job", {"data": data.to_json()})


def read_dataset_job(path: Path) -> DataSettings:
    return DataSettings(**read_json(path, "job")["data"])
