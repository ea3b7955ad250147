"""Pack a study's finished records for a collaborator, and merge theirs."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqoop.analysis.records import LOCAL, PUBLISHED, Records, origin_of
from sqoop.errors import DamagedFileError, SqoopError
from sqoop.exchange.archive import ORIGINS, dataset_member, run_member, whole_record, write_archive
from sqoop.exchange.intake import Intake
from sqoop.storage import Json, from_json, to_json, write_atomically
from sqoop.store.earlier import make_current
from sqoop.store.folders import Store
from sqoop.store.locks import holding, is_held
from sqoop.study.fields import read_label, refuse
from sqoop.study.grid import Study
from sqoop.study.runs import Cell, Run


def read_origin(name: object, path: str) -> str:
    """The name by which someone's runs are known to others. `path` is the option that gave it."""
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
            whole_record(contents.setdefault(run_member(run), record.read_bytes()), record, run)
            origins[run.name] = name if (origin := origin_of(record)) == LOCAL else origin
            if (dataset := _dataset_record(run, store)).exists():
                contents[dataset_member(run.cell.data)] = dataset.read_bytes()
    return contents | {ORIGINS: to_json("origins", {"runs": origins}).encode()}, len(origins)


def merge(study: Study, store: Store, path: Path, name: str | None) -> None:
    """Add the runs of the archive at `path`. It takes all that it can before it names the rest."""
    merge_members(Intake.open(path, "pack"), study, store, name)


def merge_members(intake: Intake, study: Study, store: Store, name: str | None) -> None:
    """The same as `merge`, for an archive that is open already."""
    path, contents, problems = intake.path, intake.contents, intake.problems
    origins = from_json("origins", contents[ORIGINS], path)["runs"] if ORIGINS in contents else {}
    if not isinstance(origins, dict):
        raise DamagedFileError(f"{path} does not say whose its runs are. Have it packed again.")
    _give_our_names(contents, origins, Records(study, store))
    were_new = []
    for member in (member for member in contents if member.startswith("runs/")):
        found = re.fullmatch(r"runs/([^/]+)/seed(0|[1-9]\d{0,9})\.json", member)
        with intake.trying():
            if not found or found[1] not in study.cells:
                raise SqoopError(
                    f"{member} is no part of {study.name}. Name its study with --study."
                )
            run = Run(study.cells[found[1]], int(found[2]))
            origin = read_origin(name or origins.get(run.name) or path.stem[:40], "--name")
            were_new.append(_take(intake, run, origin, store))
    added, same = were_new.count(True), were_new.count(False)
    print(f"Merged {added} run(s) into {study.name}; {same} were here already.")
    if problems or not were_new:
        listed = "".join(f"\n  {problem}" for problem in problems) or f" {path} holds no run."
        raise SqoopError(f"{len(problems)} run(s) were left out, and nothing was replaced.{listed}")


def _give_our_names(contents: dict[str, bytes], origins: Json, records: Records) -> None:
    """Rename the runs on a `data.source` that has our arrays but went by another digest."""
    ours = {}
    for data in (data for data in records.study.datasets.values() if data.source):
        known = records.dataset(data)
        ours[known.checksum if known else data.source_digest] = data
    for member in [member for member in contents if ours and member.startswith("runs/")]:
        with suppress(SqoopError, LookupError, TypeError):  # `merge` reports a damaged member.
            record = from_json("run-record", contents[member], member)
            theirs, data = Cell.from_json(record["settings"]), ours[record["dataset"]["checksum"]]
            run = Run(replace(theirs, data=data), record["seed"])
            if not theirs.data.source_digest or run_member(run) in contents:
                continue
            moved = record | {"run": run.name, "settings": run.cell.to_json()}
            contents[run_member(run)] = to_json("run-record", moved).encode()
            origins[run.name] = origins.get(record["run"])
            del contents[member]
            dataset = from_json("dataset-record", contents[dataset_member(theirs.data)], member)
            dataset["settings"]["source_digest"] = data.source_digest
            contents[dataset_member(data)] = to_json("dataset-record", dataset).encode()


def _take(intake: Intake, run: Run, origin: str, store: Store) -> bool:
    """Store one merged run, and return whether it is new here."""
    folder, dataset = store.run(run), _dataset_record(run, store)
    clash = f"{run.name} clashes with another run of that seed in {folder.path}."
    record = intake.run(run, dataset)
    if is_held(folder):
        raise SqoopError(f"{run.name} clashes with a run that is training here.")
    with holding(folder):
        make_current(folder)
        content = intake.reconcile(run_member(run), record, folder.record, clash)
        if folder.record.exists():
            if content:
                folder.write_record(content, folder.merged_from)
            return False
        if folder.latest_work:
            raise SqoopError(clash)
        if not dataset.exists():
            write_atomically(dataset, intake.contents[dataset_member(run.cell.data)])
        folder.write_record(content, origin)
    return True


def _dataset_record(run: Run, store: Store) -> Path:
    """The file of our record of the run's dataset, unless there is only a published one."""
    own, published = store.dataset_record(run.cell.data), store.published_dataset(run.cell.data)
    return published if published.exists() and not own.exists() else own
