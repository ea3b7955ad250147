"""Pack a study whole, so that someone else can see its tables and train its cells.

Beside the members of an archive of records, such an archive has:

    manifest.json   the study's name, the versions, and the checksum of every other member
    settings.json   every cell's resolved settings
    study/          the study as one file, with its models' files, pair files and datasets
    originals/      the study's files as they were written
    published/      the published records that its tables show
    weights/        the weights of its runs, if they were asked for
"""

import platform
import re
from importlib import metadata
from pathlib import Path

from sqoop import __version__
from sqoop.analysis.records import Records
from sqoop.config.loading import StudySource
from sqoop.errors import SqoopError
from sqoop.exchange.archive import (
    MANIFEST,
    MAX_ARCHIVE_BYTES,
    checksums,
    dataset_member,
    run_member,
    write_archive,
)
from sqoop.exchange.flat_study import flatten
from sqoop.exchange.sharing import record_members
from sqoop.storage import to_json
from sqoop.store.code_digest import code_of
from sqoop.store.file_watch import files_read
from sqoop.store.folders import RunFolder, Store
from sqoop.store.model_files import code_folders, locate, packed_name
from sqoop.store.outdated import stored_makers
from sqoop.store.trust import untrusted_marker
from sqoop.study.grid import Study
from sqoop.study.runs import Cell, Run
from sqoop.training.study_checks import try_model

SETTINGS = "settings.json"
_PACKAGES = ("numpy", "pandas", "scipy", "snakemake", "torch")


def pack_whole(
    study: Study, source: StudySource, store: Store, out: Path, name: str, weights: bool
) -> str:
    """Write the archive, and return what is in it in words. Local runs get the origin `name`."""
    for model in (cell.model for cell in study.cells.values() if code_of(cell.model).edits_sqoop):
        raise SqoopError(
            f"{model.name} depends on edits to sqoop's own code, which an archive cannot carry. "
            "Make the change in a class of your own that is `like` the built-in model."
        )
    records = Records(study, store)
    records.check()
    # Local seeds that the study does not name stay out. Merged at the receiver's, they would
    # count in their cells, and the tables there would differ from ours.
    runs = [*study.runs.values(), *records.joined, *records.replications]
    contents, count = record_members(runs, store, name)
    files = flatten(source.merged(), study, _model_files(study, runs, store))
    for path in (path for path in files if not can_be_unpacked(path)):
        raise SqoopError(f"{path} has a hidden or odd name, which `unpack` refuses. Rename it.")
    contents |= {f"study/{path}": content for path, content in files.items()}
    paths = {f"originals/{n}-{file.name}": file for n, file in enumerate(dict(source.files), 1)}
    published = [run for run in study.runs.values() if store.is_published(run)]
    paths |= {f"published/{run_member(run)}": store.published_run(run) for run in published}
    for data in study.datasets.values():
        paths[dataset_member(data)] = store.dataset_record(data)
        paths[f"published/{dataset_member(data)}"] = store.published_dataset(data)
    for run in runs:
        if weights and (record := store.run(run).shown_record()):
            paths[weights_member(run)] = RunFolder(record.parent).weights
    contents |= {member: path.read_bytes() for member, path in paths.items() if path.exists()}
    cells = {cell_name: cell.to_json() for cell_name, cell in study.cells.items()}
    contents[SETTINGS] = to_json("settings", {"cells": cells}).encode()
    if (size := sum(map(len, contents.values()))) > MAX_ARCHIVE_BYTES:
        raise SqoopError(
            f"The archive would hold {size:,} bytes, and the limit is {MAX_ARCHIVE_BYTES:,}. "
            "Leave out --weights, or pack a study with fewer cells."
        )
    manifest = {"study": study.name, "versions": _versions(), "members": checksums(contents)}
    write_archive(out, {MANIFEST: to_json("handover", manifest).encode()} | contents)
    kept = sum(member.startswith("weights/") for member in contents)
    return (
        f"the study {study.name} with {len(files) - 1} further file(s), {count} run(s), "
        f"{len(published)} published run(s) and the weights of {kept}"
    )


def can_be_unpacked(path: str) -> bool:
    """Whether no part of the path is empty, hidden or `..`, or has an unprintable character."""
    return path.isprintable() and all(re.fullmatch(r"[^.\\].{0,199}", p) for p in path.split("/"))


def _model_files(study: Study, runs: list[Run], store: Store) -> dict[str, dict[str, Path]]:
    """For each class of the user's own, its code and the files that it reads, by packed path."""
    found: dict[str, dict[str, Path]] = {}
    for cell in (cell for cell in study.cells.values() if cell.model.own_class):
        files = found.setdefault(cell.model.name, {})
        for module, file in code_of(cell.model).own_files.items():
            ending = "/__init__.py" if file.name == "__init__.py" else ".py"
            files[module.replace(".", "/") + ending] = file
        for name in sorted(_files_read(cell, [run for run in runs if run.cell == cell], store)):
            if (file := locate(name, code_folders(cell.model))).is_file():
                files[packed_name(name)] = file
    return found


def _files_read(cell: Cell, runs: list[Run], store: Store) -> set[str]:
    """The names of the files that the model reads. If no record lists them, it is tried out."""
    records = [store.run(run).shown_record() for run in runs]
    records += [store.published_run(run) for run in runs if store.is_published(run)]
    makers = {maker for record in records if record for maker in stored_makers(record)}
    names = {name for maker in makers for name in maker.held_to(cell.model)[1]}
    if all(maker.files is None for maker in makers) and not untrusted_marker(cell.model.folder):
        try_model(cell)
        names.update(files_read(cell.model) or ())
    return names


def _versions() -> dict[str, str | None]:
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    found = {package: installed.get(package) for package in _PACKAGES}
    return {"sqoop": __version__, "python": platform.python_version()} | found


def weights_member(run: Run) -> str:
    return f"weights/{run.name}.safetensors"
