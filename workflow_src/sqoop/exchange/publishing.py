"""Move the good records of an archive into `results/published/`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqoop.cost.speeds import read_speeds, speed_file, with_new_steps
from sqoop.errors import SqoopError
from sqoop.exchange.archive import (
    EARLIER,
    MANIFEST,
    ORIGINS,
    Archive,
    dataset_member,
    run_member,
    whole_dataset,
    whole_run,
)
from sqoop.storage import Json, from_json, read_json, to_json, write_atomically
from sqoop.store.folders import Store
from sqoop.study.extras import with_extras, without_extras
from sqoop.study.grid import Study
from sqoop.study.runs import Run

log = logging.getLogger(__name__)


def publish(archive: Path, studies: Sequence[Study], store: Store) -> list[Path]:
    """The files that were written. Only runs of `studies` are taken, and nothing is replaced."""
    if not archive.exists():
        raise SqoopError(f"{archive} does not exist. Name an archive made by `sqoop work`.")
    picker = _Picker(Archive(archive, store), studies)
    for problem in picker.problems.values():
        log.warning("Left out: %s", problem)
    if picker.problems and not picker.good:
        raise SqoopError(f"{archive} has no record that can be taken, so nothing was published.")
    files = {store.root / "published" / name: new for name, new in picker.good.items() if new}
    _write_all_or_none(files)
    return list(files)


class _Picker:
    """Sorts an archive's members into `good` and `problems`.

    `good` has the bytes to write for each member, which are empty if it is published already.
    """

    def __init__(self, archive: Archive, studies: Sequence[Study]) -> None:
        self.path, self.store, self.contents = archive.path, archive.store, archive.read()
        self.good: dict[str, bytes] = {}
        self.problems: dict[str, str] = {}
        runs = {run_member(run): run for study in studies for run in study.runs.values()}
        datasets = {dataset_member(data) for study in studies for data in study.datasets.values()}
        self._checksums: dict[str, str] = {}
        for name in sorted(self.contents, key=lambda name: name not in datasets):
            with self._trying(name) as where:
                if name in datasets:
                    self._take_dataset(name, where)
                elif name in runs:
                    self._take_run(name, runs[name], where)
                elif name == ORIGINS or name.startswith(EARLIER) or name.endswith(".other.json"):
                    continue  # whose runs they are, outdated runs, and times of another size
                elif MANIFEST in self.contents and not name.startswith(("runs/", "data/")):
                    continue  # the rest of a study that was packed whole
                elif name.startswith("speed/"):
                    self._take_speeds(name, where)
                else:
                    raise SqoopError(
                        f"{where} is no part of {' or '.join(s.name for s in studies)}. For "
                        "another study's runs add --study NAME."
                    )
        # Where runs were left out, a dataset's record is taken only with one of its runs.
        if self.problems:
            needed = {dataset_member(runs[name].cell.data) for name in self.good if name in runs}
            self.good = {n: c for n, c in self.good.items() if n in needed or n not in datasets}

    @contextmanager
    def _trying(self, name: str) -> Iterator[str]:
        try:
            yield f"{self.path}: {name}"
        except SqoopError as error:
            self.problems[name] = str(error)

    def _published(self, name: str, kind: str) -> Json | None:
        path = self.store.published(name)
        return read_json(path, kind) if path.exists() else None

    def _take(self, name: str, known: object, ours: object) -> None:
        if known is not None and known != ours:
            raise SqoopError(
                f"{self.store.published(name)} is already published with other content. A "
                "second try does not replace a first; remove that file only if it is wrong."
            )
        self.good[name] = self.contents[name] if known is None else b""

    def _take_dataset(self, name: str, where: str) -> None:
        checksum = whole_dataset(self.contents[name], where)["checksum"]
        known = self._published(name, "dataset-record")
        self._take(name, known and known.get("checksum"), checksum)
        self._checksums[name] = checksum

    def _take_run(self, name: str, run: Run, where: str) -> None:
        record, data = whole_run(run, self.contents[name], where), dataset_member(run.cell.data)
        dataset = self._published(data, "dataset-record") or {"checksum": self._checksums.get(data)}
        if dataset.get("checksum") != record["dataset"]["checksum"]:
            raise SqoopError(f"{where} comes with no record of its dataset.")
        known = self._published(name, "run-record")
        self._take(name, known and without_extras(known), without_extras(record))
        if known and (fuller := with_extras(known, record)) != known:
            self.good[name] = to_json("run-record", fuller).encode()

    def _take_speeds(self, name: str, where: str) -> None:
        ours = from_json("speed", self.contents[name], where)
        speeds = read_speeds(ours, where)
        if not speeds or name != speed_file(speeds.hardware):
            raise SqoopError(f"{where} has no time of a fast step on the hardware of its name.")
        known = self._published(name, "speed")
        merged = with_new_steps(known or ours, ours)
        self.good[name] = b"" if merged == known else to_json("speed", merged).encode()


def _write_all_or_none(files: dict[Path, bytes]) -> None:
    """Write every file under a temporary name and then rename them, so a full disk changes none."""
    staged = {path: path.with_name(f".{path.name}.partial") for path in files}
    try:
        for path, content in files.items():
            write_atomically(staged[path], content)
        for path in files:
            staged[path].replace(path)
    except SqoopError as error:
        raise SqoopError(f"{error} Nothing was published.") from error
    finally:
        for path in staged.values():
            if path.exists():
                path.unlink()
