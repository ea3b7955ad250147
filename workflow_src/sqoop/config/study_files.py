"""Find and read study files, and lay overrides over them."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from sqoop.config.split_section import names_a_file
from sqoop.config.syntax import read_argument, read_yaml
from sqoop.errors import SqoopError, suggest
from sqoop.home import HOME
from sqoop.storage import Json, listed
from sqoop.store.folders import RESERVED
from sqoop.study.fields import EMPTY, TEXT, as_list, is_null, refuse

PAPER, SHIPPED = HOME / "config.yaml", HOME / "studies"
PARENTS = ("extends", "settings_from")  # the keys that name studies to inherit from, in order
# The keys that `settings_from` does not inherit.
_NOT_SETTINGS = ("title", "protocol", "outputs", "questions", "test_sets", "predictions")
_MAX_DEPTH = 8  # of `extends`, and of nesting within a file


def user_path(text: str) -> Path:
    """A typed path, in which `~` is the home folder. A name such as `~draft.yaml` stays."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def find_study(name: str, near: Path = Path()) -> tuple[str, Path]:
    """The name and file of a study given by name or by path."""
    known = {"paper": PAPER} | {
        file.stem: file
        for folder in (SHIPPED, Path("studies"))
        for file in listed(folder, "*.yaml")
    }
    path = near / user_path(name)
    if name not in known and os.path.isfile(path):  # noqa: PTH113 (a name may be too long)
        is_paper = path.resolve() == known["paper"].resolve()
        name, known = ("paper", known) if is_paper else (path.stem, {path.stem: path})
    if name not in known:
        name = next((each for each in known if each.casefold() == name.casefold()), name)
    if name not in known:
        refuse("study", f"{name!r} is neither a file nor a known study. {suggest(name, known)}")
    folder = re.sub(r"[^\w-]+", "-", name).strip("-")
    if not folder:
        refuse("study", f"{known[name]} needs a letter or digit in its name. Rename it.")
    if folder.casefold() in RESERVED:
        refuse("study", f"results/{folder} is taken. Rename {known[name]}.")
    return folder, known[name]


def read_lineage(path: Path, heirs: tuple[Path, ...] = ()) -> list[tuple[Path, Json]]:
    """A study file after those that it inherits from, in the order in which they are applied.

    An ancestor that two parents share is applied once, or it would undo the first parent. A study
    that the file names itself is always applied in its place, so later ones win.
    """
    if path.resolve() in heirs or len(heirs) > _MAX_DEPTH:
        refuse("extends", f"{path} extends itself, or more than {_MAX_DEPTH} studies in a row.")
    raw, lineage = anchor_paths(read_yaml(path), path.parent), list[tuple[Path, Json]]()
    if raw.get("settings_from") and not raw.get("extends"):
        raw.setdefault("protocol", "none")
    parents = [(key, name) for key in PARENTS for name in as_list(raw.pop(key, []))]
    for key, name in parents:
        _, base = find_study(TEXT.read(name, key), path.parent)
        # An ancestor that came through an earlier parent now adds only the keys that it did not
        # give then, such as the outputs that `settings_from` left out.
        given = {} if base.resolve() in dict(lineage) else _keys_by_file(lineage)
        for file, content in read_lineage(base, (*heirs, path.resolve())):
            left_out = given.pop(file, set()) | set(_NOT_SETTINGS if key == "settings_from" else ())
            lineage.append((file, {k: v for k, v in content.items() if k not in left_out}))
    return [*lineage, (path.resolve(), raw)]


def _keys_by_file(lineage: list[tuple[Path, Json]]) -> dict[Path, set[str]]:
    keys: dict[Path, set[str]] = {}
    for file, content in lineage:
        keys.setdefault(file, set()).update(content)
    return keys


def merged_lineage(lineage: Iterable[tuple[Path, Json]]) -> Json:
    return reduce(merge, (content for _, content in lineage), {})


def anchor_paths(raw: Json, folder: Path) -> Json:
    """The study with its paths made absolute. `folder` holds the file that names them."""
    return with_paths(raw, lambda keys, path: str(folder.resolve() / user_path(path)))


def with_paths(
    raw: Mapping[str, Any], change: Callable[[tuple[str, ...], str], str], at: tuple[str, ...] = ()
) -> Json:
    """The study with each of its paths replaced by `change(keys, path)`."""
    changed = dict(raw)
    for key, value in raw.items():
        match keys := (*at, str(key)):
            case ("data", "source") | ("test_sets", _, "source") if isinstance(value, str):
                changed[key] = change(keys, value) if value else value
            case ("predictions", _) if isinstance(value, str) and not is_null(value):
                changed[key] = change(keys, value)
            case ("splits", _, "pairs") | ("splits", _, "held_out_relations", _):
                changed[key] = change(keys, value) if names_a_file(value) else value
            case ("models", _, "class"):
                changed["folder"] = change((*at, "folder"), str(raw.get("folder") or ""))
            case _ if isinstance(value, Mapping) and len(keys) < _MAX_DEPTH:
                changed[key] = with_paths(value, change, keys)
    return changed


def merge(base: Mapping[str, Any], over: Mapping[str, Any], at: tuple[str, ...] = ()) -> Json:
    """`over` laid over `base`. Mappings merge key by key, and anything else is replaced."""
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
        value = read_argument(key.strip(), text)
        for name in reversed(key.strip().split(".")):
            value = {name: value}
        overrides = merge(overrides, value)
    return overrides
