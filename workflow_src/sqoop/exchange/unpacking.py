"""Take over a study that was packed whole. Its code is written to disk, and never imported."""

import logging
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from sqoop import __version__
from sqoop.config.loading import load_study
from sqoop.config.study_files import PARENTS, with_paths
from sqoop.config.syntax import read_yaml
from sqoop.errors import DamagedFileError, SqoopError
from sqoop.exchange.archive import MANIFEST, checksums
from sqoop.exchange.handover import SETTINGS, can_be_unpacked, weights_member
from sqoop.exchange.intake import Intake
from sqoop.exchange.publishing import publish_members
from sqoop.exchange.sharing import merge_members
from sqoop.home import HOME
from sqoop.storage import expecting_whole, from_json, listed, read_arrays, write_atomically
from sqoop.store.folders import Store, training_digest
from sqoop.store.locks import holding
from sqoop.store.trust import MARKER, MARKER_TEXT
from sqoop.study.fields import mapping
from sqoop.study.grid import Study
from sqoop.study.runs import Run

log = logging.getLogger(__name__)

STUDIES = Path("studies")  # where a study is found by its name
_CODE = (".py", ".pyc", ".so")  # the ends of the files that Python can import


def unpack(archive: Path, store: Store) -> Study:
    """Write the study into `studies/` and its runs into `store`. Nothing here is replaced."""
    intake = Intake.open(archive, "pack --whole")
    contents = intake.contents
    name, release = _read_manifest(contents, archive)
    datasets = {m: c for m, c in contents.items() if re.fullmatch(r"data/[\w-]+\.json", m)}
    for member in datasets:
        intake.dataset(member)
    files = _below("study/", contents)
    for path in files.keys() - {f"{name}.yaml"}:
        _require_inside(path, name, archive)
    cells = from_json("settings", contents.get(SETTINGS, b""), archive).get("cells", {})
    has_code = _try_out(files, datasets, name, set(cells), archive)
    for path, content in files.items():
        if (file := STUDIES / path).exists() and (file.is_dir() or file.read_bytes() != content):
            raise SqoopError(
                f"{file} already exists, with other content. Unpack in an empty folder."
            )
    is_shipped = name == "paper" or (HOME / STUDIES / f"{name}.yaml").exists()
    if is_shipped and {file.stem for file in listed(STUDIES, "*.yaml")} - {name}:
        raise SqoopError(
            f"This {name} would take the place of sqoop's own for the other studies in {STUDIES}. "
            "Unpack it in an empty folder."
        )
    new = {path: content for path, content in files.items() if not (STUDIES / path).exists()}
    if new and (has_code or any(path.endswith(_CODE) for path in new)):
        write_atomically(STUDIES / name / MARKER, MARKER_TEXT)
    _write_missing(STUDIES, new)
    _write_missing(store.root, datasets)
    study = load_study(name, store=store)
    published = _below("published/", contents)
    records = (member for member in published if member.startswith(("runs/", "data/")))
    lacking = {m: published[m] for m in records if not store.published(m).exists()}
    publish_members(Intake(archive, lacking), [study], store)
    if _below("runs/", contents):
        merge_members(intake, study, store, None)
    for run in (run for cell in study.cells.values() for run in store.runs(cell)):
        if weights := contents.get(weights_member(run)):
            _take_weights(run, weights, store, archive)
    if release != __version__:
        log.warning("%s was packed by sqoop %s, and this is %s.", archive, release, __version__)
    return study


def _read_manifest(contents: dict[str, bytes], archive: Path) -> tuple[str, str]:
    """Check every member against the manifest, and return its study's name and its release."""
    if MANIFEST not in contents:
        raise SqoopError(
            f"{archive} holds only records. Add them to their study with `sqoop merge`, or have "
            "it packed with --whole."
        )
    manifest = from_json("handover", contents[MANIFEST], archive)
    with expecting_whole(archive, "handover"):
        found, stated = checksums(contents), {**manifest["members"]}
        name, release = manifest["study"], manifest["versions"]["sqoop"]
        is_named = re.fullmatch(r"\w[\w-]{0,199}", name) and release
    for member in sorted((found.keys() | stated.keys()) - {MANIFEST}):
        if found.get(member) != stated.get(member):
            raise DamagedFileError(f"{archive}: {member} is missing or altered. Copy it again.")
    if not is_named:
        raise DamagedFileError(f"{archive} does not name its study. Have it packed again.")
    return name, release


def _below(folder: str, contents: dict[str, bytes]) -> dict[str, bytes]:
    return {m.removeprefix(folder): c for m, c in contents.items() if m.startswith(folder)}


def _require_inside(path: str, name: str, archive: Path) -> str:
    if not (path.startswith(f"{name}/") and can_be_unpacked(path)):
        raise SqoopError(
            f"{archive} names {path!r}, outside its study's folder. Nothing was written."
        )
    return path


def _try_out(
    files: dict[str, bytes], datasets: dict[str, bytes], name: str, cells: set[str], archive: Path
) -> bool:
    """Load the study in a folder of its own, and return whether it names any class to import.

    It must name only its own files, and resolve to the `cells` that its sender had.
    """
    with TemporaryDirectory() as folder:
        file, store = Path(folder, STUDIES, f"{name}.yaml"), Store(Path(folder, "results"))
        _write_missing(file.parent, files)
        _write_missing(store.root, datasets)  # a dataset from disk takes its name from these
        raw = read_yaml(file)
        with_paths(raw, lambda keys, path: _require_inside(path, name, archive))
        if raw.keys() & PARENTS or load_study(str(file), store=store).cells.keys() != cells:
            raise SqoopError(
                f"{archive} gives other settings here than it gave its sender. Nothing was "
                "written. Install the release of sqoop that its manifest.json names."
            )
    return any(
        "class" in mapping(each, "models") for each in mapping(raw.get("models"), "models").values()
    )


def _write_missing(folder: Path, files: dict[str, bytes]) -> None:
    for path, content in files.items():
        if not (folder / path).exists():
            write_atomically(folder / path, content)


def _take_weights(run: Run, content: bytes, store: Store, archive: Path) -> None:
    """Put the weights beside the run's record, if they are the ones that it describes."""
    folder = store.run(run)
    with holding(folder), TemporaryDirectory() as scratch:
        if folder.weights.exists() or not folder.is_scored:
            return
        write_atomically(trial := Path(scratch, "weights.safetensors"), content)
        read_arrays(trial, "checkpoint")  # This holds the arrays to their checksum.
        if training_digest(trial) != training_digest(folder.record):
            raise DamagedFileError(f"{archive}: the weights of {run.name} are of another training.")
        write_atomically(folder.weights, content)
