"""The digest of a model's code as release 0.3.0 stored it in records and checkpoints.

That digest mixed the text of the model's files with the text of sqoop's own. To tell whether a
stored run is of today's model, it is worked out again from today's model files and from that
release's files, which `code_of_0_3_0.json.gz` holds.
"""

import ast
import gzip
import io
import json
import tokenize
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from sqoop.storage import Json, digest
from sqoop.store.module_files import module_file
from sqoop.study.runs import ModelSettings


def digest_of_0_3_0(model: ModelSettings) -> str:
    released, folder = _released_files(), model.folder
    texts = {name: file["code"] for name, file in released.items() if file["every_run"]}
    pending = [model.target.partition(":")[0]]
    while pending:
        module = pending.pop()
        if module in texts:
            continue
        if module in released:
            texts[module] = released[module]["code"]
            pending += released[module]["imports"]
        elif not module.startswith("sqoop.") and (file := module_file(module, folder)):
            with tokenize.open(file) as stream:
                text = stream.read()
            texts[module] = _without_comments(text)
            pending += [name for name in _imports(text) if _was_followed(name, folder)]
    implied = repr([model.target, sorted(model.spec.fixed.items()) if model.spec else ()])
    return digest([implied, *sorted(texts.values())])[:16]


@cache
def _released_files() -> Json:
    packed = Path(__file__).with_name("code_of_0_3_0.json.gz").read_bytes()
    return json.loads(gzip.decompress(packed))


def _was_followed(module: str, folder: str) -> bool:
    is_beside = bool(folder) and PathFinder.find_spec(module.partition(".")[0], [folder])
    return module.startswith("sqoop.models.") or bool(is_beside)


def _imports(text: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


def _without_comments(text: str) -> str:
    lines = text.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            for row in range(node.lineno - 1, node.end_lineno or node.lineno):
                lines[row] = ""
    return "\n".join(line.rstrip() for line in lines if line.strip())
