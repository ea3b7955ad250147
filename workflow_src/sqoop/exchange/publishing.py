"""Move the good records of an archive into `results/published/`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from sqoop.cost.speeds import read_speeds, speed_file, with_new_steps
from sqoop.errors import SqoopError
from sqoop.exchange.archive import EARLIER, MANIFEST, ORIGINS, dataset_member, run_member
from sqoop.exchange.intake import Intake
from sqoop.storage import from_json, read_json, remove, to_json, write_atomically
from sqoop.store.folders import Store
from sqoop.study.grid import Study

log = logging.getLogger(__name__)


def publish(archive: Path, studies: Sequence[Study], store: Store) -> list[Path]:
    """Publish the archive's runs of `studies`, and return the files that were written."""
    return publish_members(Intake.open(archive, "work"), studies, store)


def publish_members(intake: Intake, studies: Sequence[Study], store: Store) -> list[Path]:
    """The same as `publish`, for an archive that is open already."""
    runs = {run_member(run): run for study in studies for run in study.runs.values()}
    datasets = {dataset_member(data) for study in studies for data in study.datasets.values()}
    good: dict[str, bytes] = {}  # A member that is published already has no bytes to write.
    for name in intake.contents:
        ours, where = store.published(name), f"{intake.path}: {name}"
        clash = (
            f"{ours} is already published with other content. A second try does not replace a "
            "first; remove that file only if it is wrong."
        )
        with intake.trying():
            if name in datasets:
                good[name] = intake.reconcile(name, intake.dataset(name), ours, clash)
            elif run := runs.get(name):
                record = intake.run(run, store.published_dataset(run.cell.data))
                good[name] = intake.reconcile(name, record, ours, clash)
            elif name == ORIGINS or name.startswith(EARLIER) or name.endswith(".other.json"):
                continue  # whose runs they are, outdated runs, and times of another size
            elif MANIFEST in intake.contents and not name.startswith(("runs/", "data/")):
                continue  # the rest of a study that was packed whole
            elif name.startswith("speed/"):
                good[name] = _reconcile_speeds(name, intake.contents[name], ours, where)
            else:
                raise SqoopError(
                    f"{where} is no part of {' or '.join(s.name for s in studies)}. For "
                    "another study's runs add --study NAME."
                )
    for problem in intake.problems:
        log.warning("Left out: %s", problem)
    if intake.problems:  # Then a dataset's record is taken only with one of its runs.
        unused = datasets - {dataset_member(runs[name].cell.data) for name in good if name in runs}
        good = {name: content for name, content in good.items() if name not in unused}
        if not good:
            raise SqoopError(
                f"{intake.path} has no record that can be taken, so nothing was published."
            )
    files = {store.root / "published" / name: new for name, new in good.items() if new}
    _write_all_or_none(files)
    return list(files)


def _reconcile_speeds(name: str, content: bytes, ours: Path, where: str) -> bytes:
    """Our file of speeds with the times that only `content` has, or nothing if it has no more."""
    theirs = from_json("speed", content, where)
    speeds = read_speeds(theirs, where)
    if not speeds or name != speed_file(speeds.hardware):
        raise SqoopError(f"{where} has no time of a fast step on the hardware of its name.")
    known = read_json(ours, "speed") if ours.exists() else None
    merged = with_new_steps(known or theirs, theirs)
    return b"" if merged == known else to_json("speed", merged).encode()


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
        remove(staged.values())
