"""YAML in files and on the command line, with every value kept as it was typed.

YAML 1.1 would make 64 of `0100`, 14,400 of `4:00:00` and 1.1 of the title `1.10`. Here a value
stays text until the field that it is meant for reads it.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from sqoop.errors import SqoopError
from sqoop.storage import Json
from sqoop.study.fields import EMPTY, TRUTHS, Bare, as_number, mapping, refuse

MAX_BYTES = 1_000_000
_FREE_TEXT = re.compile(r"study|title|data\.source|outputs\.\w+\.(title|caption)")
_UNREADABLE = (yaml.YAMLError, ValueError, OverflowError, RecursionError)


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        _checked_size(node, {})
        return super().construct_document(node)


def _bare(loader: _Loader, node: Any) -> Bare:
    return Bare(loader.construct_scalar(node))


for _tag in ("bool", "int", "float", "timestamp", "value", "merge"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _bare)
_Loader.add_constructor("tag:yaml.org,2002:null", lambda _, node: None if node.value else EMPTY)


class _Refusal(yaml.MarkedYAMLError):
    """An error in YAML that is well formed. Its problem already names the fix."""

    def __init__(self, node: yaml.Node, problem: str) -> None:
        super().__init__(problem=problem, problem_mark=node.start_mark)


def _checked_size(node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
    """A node's size with its aliases written out. Checked before `<<` is merged and hides keys."""
    if isinstance(node, yaml.ScalarNode):
        return 1 + len(node.value)
    if node not in sizes:
        sizes[node], children = MAX_BYTES, node.value  # what contains itself is over the limit
        if isinstance(node, yaml.MappingNode):
            children, seen = [child for pair in node.value for child in pair], set()
            for key in (key for key in children[::2] if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:
                    raise _Refusal(key, f"the key {key.value!r} is given twice. Remove one.")
                seen.add(key.value)
        sizes[node] = 1 + sum(_checked_size(child, sizes) for child in children)
        if sizes[node] > MAX_BYTES:
            raise _Refusal(node, f"aliases expand this to over {MAX_BYTES:,} bytes. Use fewer.")
    return sizes[node]


def _problem(error: Exception, fix: str) -> str:
    problem = getattr(error, "problem", None) or str(error).splitlines()[0]
    if "double-quoted" in (getattr(error, "context", None) or ""):
        fix = "Put text with a backslash in single quotes."
    return problem if isinstance(error, _Refusal) else f"{problem}. {fix}"


def read_yaml(path: Path) -> Json:
    """The mapping in a file of settings, with each value still as text."""
    if not path.is_file():
        raise SqoopError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise SqoopError(f"{path} is over the limit of {MAX_BYTES:,} bytes for settings.")
    try:
        content = yaml.load(path.read_bytes(), _Loader)  # as bytes, so that YAML reads the BOM
    except _UNREADABLE as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        refuse(f"{path}{line}", _problem(error, "Write it as UTF-8 YAML, indented with spaces."))
    return mapping(content, str(path))


def line_of(path: Path, keys: Sequence[str | int]) -> int | None:
    """The line on which a readable file gives the entry with these keys. None if it does not."""
    node, line = yaml.compose(path.read_bytes(), _Loader), None
    for key in keys:
        if isinstance(key, str):
            pairs = node.value if isinstance(node, yaml.MappingNode) else []
            name, node = next((pair for pair in pairs if pair[0].value == key), (None, None))
            if name is None:
                return None
            line = name.start_mark.line + 1
        elif isinstance(node, yaml.SequenceNode) and key < len(node.value):
            node = node.value[key]
            line = node.start_mark.line + 1
    return line


def read_argument(key: str, text: str) -> Any:
    """The VALUE of KEY=VALUE. Unless it is quoted, a list or a mapping, it is taken whole."""
    text = text.strip()
    if not text:
        return EMPTY
    quoted, null = text[0] == text[-1] in "'\"", text in ("null", "Null", "NULL", "~")
    if _FREE_TEXT.fullmatch(key) and not quoted and not null:
        return text
    try:
        value = yaml.load(text, _Loader)
    except _UNREADABLE as error:
        if text[0] in "[{":
            refuse(key, _problem(error, "Write a list as [1, 2], and pairs as {lr: 3e-4}."))
        return text
    if quoted or null or isinstance(value, list | dict):
        return value
    typed = text.lower() in TRUTHS or math.isfinite(as_number(text))
    return value if typed else text  # YAML would drop ` #2` or `&co`


def spell(value: object) -> str:
    """One line of YAML that reads back as `value`."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{spell(str(k))}: {spell(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(spell, value)) + "]"
    if value is EMPTY:
        return ""
    if isinstance(value, Bare):
        return str(value)
    return json.dumps(value, default=str, ensure_ascii=False)
