"""Find and read study files, and lay overrides over them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from sqoop.errors import SqoopError, suggest
from sqoop.home import HOME
from sqoop.storage import Json
from sqoop.study.fields import Field, mapping, refuse
from sqoop.study.layout import RESERVED

MAX_FILE_BYTES = 1_000_000
PAPER, PAPER_TEXT = HOME / "config.yaml", HOME / "studies" / "paper-text.yaml"
_MAX_DEPTH = 8  # of `extends`, and of nesting within a file


class _Loader(yaml.SafeLoader):
    """Refuses a key given twice, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Json:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SqoopError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes for settings.")
    try:
        content = yaml.load(path.read_bytes(), _Loader)  # as bytes, so that YAML reads the BOM
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise SqoopError(
            f"{path}{line}: {problem}. Write it as UTF-8 YAML, indented with spaces."
        ) from error
    return mapping(content, str(path))


def find_study(name: str, near: Path = Path()) -> tuple[str, Path]:
    """The name and file of a study given by name or by path."""
    known = {"paper": PAPER} | {
        file.stem: file
        for folder in (HOME / "studies", Path("studies"))
        for file in sorted(folder.glob("*.yaml"))
    }
    path = near / Path(name).expanduser()
    if name not in known and path.is_file():
        is_paper = path.resolve() == known["paper"].resolve()
        name, known = ("paper", known) if is_paper else (path.stem, {path.stem: path})
    name = next((n for n in known if n == name), None) or next(
        (n for n in known if n.casefold() == name.casefold()), name
    )
    if name not in known:
        refuse("study", f"{name!r} is neither a file nor a known study. {suggest(name, known)}")
    folder = re.sub(r"[^\w-]+", "-", name).strip("-")
    if not folder or folder.casefold() in RESERVED:
        refuse("study", f"results/{folder} is taken. Rename {known[name]}.")
    return folder, known[name]


def read_lineage(path: Path) -> dict[Path, Json]:
    """A study file after those that it extends, each with its paths made absolute."""
    lineage: dict[Path, Json] = {}
    while True:
        if path.resolve() in lineage or len(lineage) > _MAX_DEPTH:
            refuse("extends", f"{path} extends itself, or more than {_MAX_DEPTH} studies in a row.")
        raw = lineage[path.resolve()] = anchor_paths(read_yaml(path), path.parent)
        if "extends" not in raw:
            return dict(reversed(lineage.items()))
        _, path = find_study(Field("").read(raw.pop("extends"), "extends"), path.parent)


def anchor_paths(raw: Json, folder: Path) -> Json:
    """Paths are relative to the file that names them."""
    folder, paths = folder.resolve(), {}
    data = mapping(raw.get("data"), "data")
    if data.get("source") and isinstance(data["source"], str):
        paths["data"] = {"source": str(folder / Path(data["source"]).expanduser())}
    models = {
        name: {"folder": str(folder / str(model.get("folder", "")))}
        for name, model in mapping(raw.get("models"), "models").items()
        if isinstance(model, Mapping) and "class" in model
    }
    return merge(raw, paths | ({"models": models} if models else {}))


def merge(base: Mapping[str, Any], over: Mapping[str, Any], depth: int = 0) -> Json:
    """Mappings merge key by key. Anything else, a list too, is replaced."""
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value, depth + 1) if both and depth < _MAX_DEPTH else value
    return merged


def parse_assignments(assignments: Iterable[str]) -> Json:
    """`training.lr=1e-3` and the like, as nested overrides."""
    overrides: Json = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not key or not equals:
            raise SqoopError(f"{assignment!r} is not KEY=VALUE, as in training.steps=1000.")
        try:
            value = yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError:
            value = text
        for name in reversed(key.split(".")):
            value = {name: value}
        overrides = merge(overrides, value)
    return overrides
