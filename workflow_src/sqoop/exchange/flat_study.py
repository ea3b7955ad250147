"""A study as one file that inherits from nothing, with the files that it names beside it."""

import re
from collections.abc import Mapping
from pathlib import Path

from sqoop.config.study_files import with_paths
from sqoop.config.syntax import spell
from sqoop.storage import Json
from sqoop.store.data_digest import released_files_in
from sqoop.study.fields import TRUTHS, refuse
from sqoop.study.grid import Study


def flatten(raw: Json, study: Study, code: Mapping[str, Mapping[str, Path]]) -> dict[str, bytes]:
    """The content of `NAME.yaml` and of the files in `NAME/`, by their paths.

    `raw` is the study's merged settings. The folder gets the user's code, pair files and datasets.
    `code` has the files of each model, by their paths in its folder.
    """
    files: dict[str, Path] = {}
    numbers: dict[str, int] = {}  # of each original path, so that one that is shared is copied once

    def moved(keys: tuple[str, ...], path: str) -> str:
        kind = {"models": "code", "splits": "pairs"}.get(keys[0], "data")
        place = f"{study.name}/{kind}{numbers.setdefault(path, len(numbers) + 1)}"
        if kind == "code":
            files.update((f"{place}/{name}", file) for name, file in code.get(keys[1], {}).items())
        elif kind == "pairs":
            files[place := f"{place}.csv"] = Path(path)
        else:
            if "{rhs}" in path:
                place += "-rhs{rhs}"
            for rhs in {str(data.rhs) for data in study.datasets.values()}:
                source = Path(path.replace("{rhs}", rhs))
                files.update(_dataset(source, place.replace("{rhs}", rhs)))
        return place

    flat = "".join(_lines(with_paths(raw | {"title": study.title}, moved)))
    return {f"{study.name}.yaml": flat.encode()} | {
        p: file.read_bytes() for p, file in files.items()
    }


def _dataset(source: Path, place: str) -> dict[str, Path]:
    if source.is_dir():
        return {f"{place}/{file.name}": file for file in released_files_in(source)}
    if not source.is_file():
        refuse(str(source), "does not exist, but the study names it. Restore it.")
    return {place: source}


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
