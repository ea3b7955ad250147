"""Pack a study's finished records for a collaborator, and merge theirs."""

import logging
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqoop.analysis.records import LOCAL, PUBLISHED, Records, origin_of
from sqoop.errors import DamagedFileError, SqoopError
from sqoop.exchange.archive import (
    ORIGINS,
    dataset_member,
    read_archive,
    run_member,
    whole_dataset,
    whole_run,
    write_archive,
)
from sqoop.storage import Json, from_json, read_json, to_json, write_atomically
from sqoop.store.earlier import make_current
from sqoop.store.folders import Store
from sqoop.store.locks import try_lock
from sqoop.study.extras import with_extras, without_extras
from sqoop.study.fields import read_label, refuse
from sqoop.study.grid import Study
from sqoop.study.runs import Cell, Run

log = logging.getLogger(__name__)


def read_origin(name: object, path: str) -> str:
    text = read_label(name, path).strip()
    if not 0 < len(text) <= 40 or text.casefold() in (LOCAL, PUBLISHED) or not text.isprintable():
        refuse(path, f"a name has 1 to 40 characters, and is neither {LOCAL} nor {PUBLISHED}.")
    return text


def pack(study: Study, store: Store, out: Path, name: str) -> int:
    """Write the record of every finished seed of the study's cells to `out`, and count them.

    Local runs get the origin `name`, and merged ones keep the origin that they came with.
    """
    Records(study, store).check()
    runs = [run for cell in study.cells.values() for run in store.runs(cell)]
    contents, count = record_members(runs, store, name)
    if not count:
        raise SqoopError(f"{study.name} has no finished run here. Name another with --study.")
    write_archive(out, contents)
    return count


def record_members(runs: list[Run], store: Store, name: str) -> tuple[dict[str, bytes], int]:
    """An archive's members for those of `runs` that have finished here, and how many those are."""
    contents: dict[str, bytes] = {}
    origins = {}
    for run in runs:
        if record := store.run(run).shown_record():
            whole_run(run, contents.setdefault(run_member(run), record.read_bytes()), record)
            origins[run.name] = name if (origin := origin_of(record)) == LOCAL else origin
            known = store.dataset_record(run.cell.data), store.published_dataset(run.cell.data)
            for path in [path for path in known if path.exists()][:1]:
                contents[dataset_member(run.cell.data)] = path.read_bytes()
    return contents | {ORIGINS: to_json("origins", {"runs": origins}).encode()}, len(origins)


def merge(study: Study, store: Store, path: Path, name: str | None) -> None:
    """Add the runs of the archive at `path`. It takes all that it can before it names the rest."""
    if not path.is_file():
        raise SqoopError(f"{path} is no file. Name an archive made by `sqoop pack`.")
    merge_members(study, store, read_archive(path), path, name)


def merge_members(
    study: Study, store: Store, contents: dict[str, bytes], path: Path, name: str | None
) -> None:
    """The same as `merge`, for an archive whose `contents` have already been read."""
    records = Records(study, store)
    origins = from_json("origins", contents[ORIGINS], path)["runs"] if ORIGINS in contents else {}
    if not isinstance(origins, dict):
        raise DamagedFileError(f"{path} does not say whose its runs are. Have it packed again.")
    contents, origins = _under_our_names(contents, origins, records)
    added, same, problems = 0, 0, []
    for member in (member for member in contents if member.startswith("runs/")):
        found = re.fullmatch(r"runs/([^/]+)/seed(0|[1-9]\d{0,9})\.json", member)
        try:
            if not found or found[1] not in study.cells:
                raise SqoopError(
                    f"{member} is no part of {study.name}. Name its study with --study."
                )
            run = Run(study.cells[found[1]], int(found[2]))
            origin = read_origin(name or origins.get(run.name) or path.stem[:40], "--name")
            is_new = _take(run, contents, origin, records, path)
            added, same = added + is_new, same + (not is_new)
        except SqoopError as error:
            problems.append(str(error))
    print(f"Merged {added} run(s) into {study.name}; {same} were here already.")
    if problems or not added + same:
        listed = "".join(f"\n  {problem}" for problem in problems) or f" {path} holds no run."
        raise SqoopError(f"{len(problems)} run(s) were left out, and nothing was replaced.{listed}")


def _under_our_names(
    contents: dict[str, bytes], origins: Json, records: Records
) -> tuple[dict[str, bytes], Json]:
    """Rename the runs on a `data.source` that has our arrays but went by another digest."""
    ours = {}
    for data in (data for data in records.study.datasets.values() if data.source):
        known = records.dataset(data)
        ours[known.checksum if known else data.source_digest] = data
    renamed, origins = dict(contents), dict(origins)
    for member in (member for member in contents if ours and member.startswith("runs/")):
        with suppress(SqoopError, LookupError, TypeError):  # `merge` reports a damaged member.
            record = from_json("run-record", contents[member], member)
            theirs, data = Cell.from_json(record["settings"]), ours[record["dataset"]["checksum"]]
            run = Run(replace(theirs, data=data), record["seed"])
            if not theirs.data.source_digest or run_member(run) in renamed:
                continue
            moved = record | {"run": run.name, "settings": run.cell.to_json()}
            renamed[run_member(run)] = to_json("run-record", moved).encode()
            origins[run.name] = origins.get(record["run"])
            del renamed[member]
            dataset = from_json("dataset-record", contents[dataset_member(theirs.data)], member)
            dataset["settings"]["source_digest"] = data.source_digest
            renamed[dataset_member(data)] = to_json("dataset-record", dataset).encode()
    return renamed, origins


def _take(run: Run, contents: dict[str, bytes], origin: str, records: Records, path: Path) -> bool:
    """Store one merged run. Returns False if the same record is here already."""
    store, content, data = records.store, contents[run_member(run)], run.cell.data
    theirs, folder = whole_run(run, content, f"{path}: {run_member(run)}"), store.run(run)
    known, brought = records.dataset(data), contents.get(dataset_member(data), b"")
    checksum = (
        known.checksum if known else whole_dataset(brought, f"{path}: {data.name}")["checksum"]
    )
    if theirs["dataset"]["checksum"] != checksum:
        raise SqoopError(f"{run.name} was trained on other data than {data.name} is here.")
    lock = try_lock(folder.lock)
    if lock is None:
        raise SqoopError(f"{run.name} clashes with a run that is training here.")
    try:
        make_current(folder)
        ours = read_json(folder.record, "run-record") if folder.record.exists() else {}
        if without_extras(ours) == without_extras(theirs):
            if (fuller := with_extras(ours, theirs)) != ours:
                folder.write_record(to_json("run-record", fuller).encode(), folder.merged_from)
            return False
        if folder.is_trained or folder.checkpoint.exists():
            raise SqoopError(f"{run.name} clashes with another run of that seed in {folder.path}.")
        if not known:
            write_atomically(store.dataset_record(data), brought)
        folder.write_record(content, origin)
    finally:
        lock.release()
    return True
