"""A study as one file that inherits from nothing, with the files that it names beside it."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from sqoop.config.study_files import with_paths
from sqoop.config.syntax import spell
from sqoop.storage import Json
from sqoop.store.code_digest import code_of
from sqoop.store.data_digest import released_files_in
from sqoop.study.fields import TRUTHS, refuse
from sqoop.study.grid import Study


def flatten(raw: Json, study: Study, read: Mapping[str, Mapping[str, Path]]) -> dict[str, bytes]:
    """The content of `NAME.yaml` and of the files in `NAME/`, by their paths.

    `raw` is the study's merged settings. The folder gets the user's code, pair files and datasets.
    `read` has the further files that each model reads, by their paths beside its code.
    """
    files: dict[str, bytes] = {}
    numbers: dict[str, int] = {}  # of each original path, so that one that is shared is copied once

    def moved(keys: tuple[str, ...], path: str) -> str:
        kind = {"models": "code", "splits": "pairs"}.get(keys[0], "data")
        place = f"{study.name}/{kind}{numbers.setdefault(path, len(numbers) + 1)}"
        if kind == "code":
            files.update(_code(study, keys[1], place))
            for inside, file in read.get(keys[1], {}).items():
                files[f"{place}/{inside}"] = file.read_bytes()
        elif kind == "pairs":
            files[place := f"{place}.csv"] = Path(path).read_bytes()
        else:
            place += "-rhs{rhs}" * ("{rhs}" in path)
            for rhs in {str(data.rhs) for data in study.datasets.values()}:
                files.update(
                    _dataset(Path(path.replace("{rhs}", rhs)), place.replace("{rhs}", rhs))
                )
        return place

    flat = with_paths(raw | {"title": study.title}, moved)
    return {f"{study.name}.yaml": "".join(_lines(flat)).encode()} | files


def _code(study: Study, name: str, place: str) -> dict[str, bytes]:
    """The model's own files, under the names by which Python imports them."""
    files = {}
    for model in [cell.model for cell in study.cells.values() if cell.model.name == name][:1]:
        for module, file in code_of(model).own_files.items():
            inside = PurePosixPath(*module.split("."))
            path = inside / file.name if file.name == "__init__.py" else f"{inside}.py"
            files[f"{place}/{path}"] = file.read_bytes()
    return files


def _dataset(source: Path, place: str) -> dict[str, bytes]:
    if source.is_dir():
        return {f"{place}/{file.name}": file.read_bytes() for file in released_files_in(source)}
    if not source.is_file():
        refuse(str(source), "does not exist, but the study names it. Restore it.")
    return {place: source.read_bytes()}


def _lines(section: Mapping[str, object], indent: str = "") -> list[str]:
    """YAML that reads back as `section`, with a line for each setting."""
    lines = []
    for key, value in section.items():
        is_plain = re.fullmatch(r"[A-Za-z][\w-]*", key) and key.lower() not in (*TRUTHS, "null")
        start = f"{indent}{key if is_plain else spell(key)}:"
        if isinstance(value, Mapping) and value:
            lines += [f"{start}\n", *_lines({str(k): v for k, v in value.items()}, f"{indent}  ")]
        else:
            lines.append(f"{start} {spell(value)}".rstrip() + "\n")
    return lines
