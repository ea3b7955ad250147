"""Find and read study files, and lay overrides over them."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from sqoop.errors import SqoopError, suggest
from sqoop.home import HOME
from sqoop.storage import Json, listed
from sqoop.study.fields import EMPTY, Field, as_list, mapping, refuse
from sqoop.study.layout import RESERVED
from sqoop.study.syntax import read_argument, read_yaml

PAPER, MINI = HOME / "config.yaml", HOME / "studies" / "mini.yaml"
_MAX_DEPTH = 8  # of `extends`, and of nesting within a file


def user_path(text: str) -> Path:
    """With `~` for the home folder. A name such as `~draft.yaml` stays as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def find_study(name: str, near: Path = Path()) -> tuple[str, Path]:
    """The name and file of a study given by name or by path."""
    known = {"paper": PAPER} | {
        file.stem: file
        for folder in (HOME / "studies", Path("studies"))
        for file in listed(folder, "*.yaml")
    }
    path = near / user_path(name)
    if name not in known and os.path.isfile(path):  # noqa: PTH113 (a name may be too long)
        is_paper = path.resolve() == known["paper"].resolve()
        name, known = ("paper", known) if is_paper else (path.stem, {path.stem: path})
    name = next((n for n in known if n == name), None) or next(
        (n for n in known if n.casefold() == name.casefold()), name
    )
    if name not in known:
        refuse("study", f"{name!r} is neither a file nor a known study. {suggest(name, known)}")
    folder = re.sub(r"[^\w-]+", "-", name).strip("-")
    if not folder:
        refuse("study", f"{known[name]} needs a letter or digit in its name. Rename it.")
    if folder.casefold() in RESERVED:
        refuse("study", f"results/{folder} is taken. Rename {known[name]}.")
    return folder, known[name]


def read_lineage(path: Path, heirs: tuple[Path, ...] = ()) -> list[tuple[Path, Json]]:
    """A study file after those that it extends, in the order in which they are applied.

    An ancestor that two entries of `extends` share is applied once, or it would undo the first
    entry. A study that the list names itself is always applied in its place, so later ones win.
    """
    if path.resolve() in heirs or len(heirs) > _MAX_DEPTH:
        refuse("extends", f"{path} extends itself, or more than {_MAX_DEPTH} studies in a row.")
    raw, lineage = anchor_paths(read_yaml(path), path.parent), list[tuple[Path, Json]]()
    for name in as_list(raw.pop("extends", [])):
        _, base = find_study(Field("").read(name, "extends"), path.parent)
        applied = {file for file, _ in lineage}
        shared = set() if base.resolve() in applied else applied
        for file, content in read_lineage(base, (*heirs, path.resolve())):
            if file in shared:
                shared.remove(file)
            else:
                lineage.append((file, content))
    return [*lineage, (path.resolve(), raw)]


def merged_lineage(lineage: Iterable[tuple[Path, Json]]) -> Json:
    return reduce(merge, (content for _, content in lineage), {})


def anchor_paths(raw: Json, folder: Path) -> Json:
    """Paths are relative to the file that names them."""
    folder, paths = folder.resolve(), {}
    data = mapping(raw.get("data"), "data")
    if data.get("source") and isinstance(data["source"], str):
        paths["data"] = {"source": str(folder / user_path(data["source"]))}
    models = {
        name: {"folder": str(folder / user_path(str(model.get("folder") or "")))}
        for name, model in mapping(raw.get("models"), "models").items()
        if isinstance(model, Mapping) and "class" in model
    }
    return merge(raw, paths | ({"models": models} if models else {}))


def merge(base: Mapping[str, Any], over: Mapping[str, Any], at: tuple[str, ...] = ()) -> Json:
    """Mappings merge key by key. Anything else, a list too, is replaced."""
    merged = dict(base)
    for key, value in over.items():
        inherited = merged.get(key)
        if isinstance(value, Mapping) and isinstance(inherited, Mapping) and len(at) < _MAX_DEPTH:
            merged[key] = merge(inherited, value, (*at, key))
        elif value is not EMPTY or not _is_section(inherited, at):
            merged[key] = value
    return merged


def _is_section(value: object, at: tuple[str, ...]) -> bool:
    """Whether `value` stays when its key is repeated with nothing below it."""
    if at[:1] == ("outputs",):  # an output's name alone drops it; its `cells` and `metrics` stay
        return len(at) > 1 and isinstance(value, list | Mapping)
    return isinstance(value, Mapping)


def parse_assignments(assignments: Iterable[str]) -> Json:
    """`training.lr=1e-3` and the like, as nested overrides."""
    overrides: Json = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not key or not equals:
            raise SqoopError(f"{assignment!r} is not KEY=VALUE, as in training.steps=1000.")
        key = key.strip()
        value = read_argument(key, text)
        for name in reversed(key.split(".")):
            value = {name: value}
        overrides = merge(overrides, value)
    return overrides
