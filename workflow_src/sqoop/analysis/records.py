"""The records behind a study: the user's own, and the published ones. They are never pooled."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from sqoop.storage import Json, file_digest, read_json
from sqoop.study.grid import Output, Row, Study
from sqoop.study.layout import Layout
from sqoop.study.runs import Run
from sqoop.study.selectors import rerun_command
from sqoop.study.settings import DataSettings
from sqoop.study.source import source_digest


class Records:
    """Which records exist is settled on creation; each is read when first asked for."""

    def __init__(self, study: Study, layout: Layout) -> None:
        self.study = study
        self.replications = {name: layout.replications(c) for name, c in study.cells.items()}
        extra = [run for runs in self.replications.values() for run in runs]
        runs = [*study.runs.values(), *extra]
        found: dict[str, dict[str, Path | None]] = {
            "local": {run.name: layout.run(run).shown_record() for run in runs},
            "published": {run.name: layout.published_run(run) for run in study.runs.values()},
            "dataset": {
                name: own if (own := layout.dataset_record(data)).exists() else published
                for name, data in study.datasets.items()
                for published in [layout.published_dataset(data)]
            },
        }
        self._paths: dict[tuple[str, str], Path] = {
            (origin, name): path
            for origin, paths in found.items()
            for name, path in paths.items()
            if path and path.exists()
        }
        self._read: dict[Path, Json] = {}

    def _get(self, origin: str, name: str) -> Json | None:
        path = self._paths.get((origin, name))
        if path and path not in self._read:
            kind = "dataset-record" if origin == "dataset" else "run-record"
            self._read[path] = read_json(path, kind)
        return self._read[path] if path else None

    def of(self, runs: list[Run], origin: str) -> list[Json]:
        return [record for run in runs if (record := self._get(origin, run.name))]

    def shown(self, row: Row) -> tuple[str, list[Json]]:
        """The origin and records that stand for a row: the user's, if there are any."""
        for origin in ("local", "published"):
            if records := self.of(row.runs, origin):
                return origin, records
        return "", []

    def dataset(self, settings: DataSettings) -> Json | None:
        return self._get("dataset", settings.name)

    def everything(self) -> Iterator[tuple[str, Json]]:
        for origin, name in self._paths:
            if origin != "dataset" and (record := self._get(origin, name)):
                yield origin, record

    def listing(self) -> dict[str, str]:
        """A checksum of every record."""
        return {f"{origin}/{name}": file_digest(p) for (origin, name), p in self._paths.items()}

    @cached_property
    def older_code(self) -> dict[str, str]:
        """The user's runs that other code made, each with the command that retrains it."""
        commands: dict[str, str] = {}
        for output in self.study.outputs.values():
            for row in output.rows:
                commands |= self._older(output, row, commands)
        return commands

    def _older(self, output: Output, row: Row, named: dict[str, str]) -> dict[str, str]:
        stale = [
            record
            for record in self.of([run for run in row.runs if run.name not in named], "local")
            if sources(record) != {source_digest(row.cell.model)}
        ]
        seeds = [record["seed"] for record in stale] if len(stale) < len(row.seeds) else []
        return {record["run"]: rerun_command(self.study, output, row, seeds) for record in stale}


def sources(record: Json) -> set[str]:
    return {stage["source"] for stage in [*record["training"], record["evaluation"]]}


def timing(record: Json) -> Json:
    """Where and how fast a run trained. A resumed run may have used several machines."""
    segments = record["training"]
    steps, seconds = (sum(segment[key] for segment in segments) for key in ("steps", "seconds"))
    return {
        "steps": steps,
        "seconds": round(seconds, 3),
        "setup_seconds": round(sum(segment["setup_seconds"] for segment in segments), 2),
        "ms_per_step": round(1000 * seconds / steps, 3),
        **{
            key: "; ".join(dict.fromkeys(str(segment[key] or "") for segment in segments))
            for key in ("hardware", "path", "precision", "commit", "source")
        },
    }
