"""The records behind a study: the user's own, and the published ones. They are never pooled."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sqoop.analysis.integrity import read_dataset_record, read_run_record
from sqoop.errors import DamagedFileError, SqoopError
from sqoop.storage import Json, file_digest
from sqoop.study.grid import Output, Row, Study
from sqoop.study.layout import Layout
from sqoop.study.loading import load_study
from sqoop.study.protocol import MINIATURE, deviations
from sqoop.study.runs import Run
from sqoop.study.selectors import rerun_command
from sqoop.study.settings import DataSettings
from sqoop.study.source import source_digest

COPY_WARNING = "%s looks like a duplicate of a record, and is not counted. Remove it."
MISFIT = "\N{DAGGER}"
MISFIT_NOTE = (
    f"{MISFIT} did not fit its seen pairs, so its held-out error says nothing about generalisation."
)
_REWIRED = ("conv-lstm", "relnet")  # the models of claim 2


class Records:
    """Which records exist is settled on creation; each is read and checked when first asked for."""

    def __init__(self, study: Study, layout: Layout, published: bool = True) -> None:
        self.study, self.layout, self._published = study, layout, published
        self.replications = {name: layout.replications(c) for name, c in study.cells.items()}
        extra = [run for runs in self.replications.values() for run in runs]
        runs = [*study.runs.values(), *extra]
        datasets = study.datasets.items()
        found: dict[str, dict[str, Path | None]] = {
            "local": {run.name: layout.run(run).shown_record() for run in runs},
            "published": {n: layout.published_run(r) for n, r in study.runs.items() if published},
            "dataset": {name: layout.dataset_record(data) for name, data in datasets},
            "published dataset": {name: layout.published_dataset(data) for name, data in datasets},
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
            is_run = origin in ("local", "published")
            self._read[path] = self._read_run(path, name) if is_run else read_dataset_record(path)
        return self._read[path] if path else None

    def _read_run(self, path: Path, name: str) -> Json:
        record = read_run_record(path, name)
        data = self.study.cells[name.partition("/")[0]].data
        if dataset := self.dataset(data):
            ours = record["dataset"]["checksum"], record["test_examples"]
            if ours != (dataset["checksum"], dataset["examples"]["test"]):
                raise DamagedFileError(
                    f"{path} was not scored on the dataset {data.name} that is on record here. "
                    "Restore whichever of the two records was changed, or remove this one."
                )
        return record

    @cached_property
    def is_judged(self) -> bool:
        """Whether the study follows its protocol, and so gets verdicts."""
        return not deviations(self.study)

    @property
    def judges_numbers(self) -> bool:
        """The miniature shows the paper's numbers, but is judged only on its claims."""
        return self.is_judged and self.study.protocol != MINIATURE

    def misfit(self, runs: Sequence[Json]) -> float | None:
        """The mean error of `runs` on seen pairs, if it says that they did not fit them."""
        errors = values(runs, "seen_error_pct")
        mean = statistics.fmean(errors) if errors else None
        return mean if mean is not None and mean >= self.study.margins.fit else None

    @cached_property
    def released_code(self) -> "Records | None":
        """Beside the text's RelNet, the runs of claim 2 with the released code's linear g."""
        has_models = any(cell.model.name in _REWIRED for cell in self.study.cells.values())
        if self.study.protocol != "paper-text" or not has_models or not self.is_judged:
            return None
        other = load_study("released-code")
        outputs = {
            name: replace(output, rows=tuple(r for r in output.rows if r.keys["model"] in _REWIRED))
            for name, output in other.outputs.items()
        }
        return Records(replace(other, outputs=outputs), self.layout, self._published)

    def of(self, runs: list[Run], origin: str) -> list[Json]:
        return [record for run in runs if (record := self._get(origin, run.name))]

    def shown(self, row: Row) -> tuple[str, list[Json]]:
        """The origin and records that stand for a row: the user's, if there are any."""
        for origin in ("local", "published"):
            if records := self.of(row.runs, origin):
                return origin, records
        return "", []

    def dataset(self, settings: DataSettings) -> Json | None:
        """The user's record of it. The published one of the same data fills what that lacks."""
        own, published = (self._get(o, settings.name) for o in ("dataset", "published dataset"))
        same = own and published and own["checksum"] == published["checksum"]
        return {**(published or {}), **(own or {})} if same else own or published

    def everything(self) -> Iterator[tuple[str, Json]]:
        for origin, name in self._paths:
            if origin in ("local", "published") and (record := self._get(origin, name)):
                yield origin, record

    def check(self) -> None:
        """Read every record now, and name all those that cannot be used."""
        problems = []
        for key in self._paths:
            try:
                self._get(*key)
            except SqoopError as error:
                problems.append(str(error))
        if problems:
            raise SqoopError("\n".join(dict.fromkeys(problems)))

    def listing(self) -> dict[str, str]:
        """A checksum of every record."""
        own = {f"{origin}/{name}": file_digest(p) for (origin, name), p in self._paths.items()}
        copies = {str(path): "" for path in self.copies}
        own |= {"former": self.former_notice} if self.former_notice else {}
        return own | copies | (self.released_code.listing() if self.released_code else {})

    @cached_property
    def copies(self) -> list[Path]:
        """Records under names that no run has, as a file manager or a sync tool leaves them."""
        return [p for cell in self.study.cells.values() for p in self.layout.stray_records(cell)]

    @cached_property
    def former_notice(self) -> str:
        """For whoever holds finished runs that the study named under release 0.2.0."""
        former = self.study.former
        count = sum(
            folder.is_trained for name in former.cells for folder in self.layout.seeds(name)
        )
        text = (
            f"{count} finished run(s) here have the settings of release 0.2.0, which this study no "
            f"longer names. They are kept, and this brings them back: {former.line}"
        )
        return text if count else ""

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


def values(records: Sequence[Json], metric: str) -> list[float]:
    return [v for record in records if (v := record["measures"].get(metric)) is not None]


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
