"""The digest that today's code of a model would have had in releases 0.3.0 and 0.4.0."""

import ast
import gzip
import io
import json
import tokenize
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from sqoop.storage import digest
from sqoop.store.code_digest import Code, digest_of, statements_in
from sqoop.store.module_files import module_file
from sqoop.store.statements import used_statements, with_packages


@cache
def digest_of_0_4_0(code: Code) -> str:
    """That release left out custom ops, and the order of any imports."""
    module, _, name = code.model.target.partition(":")
    files = code.own_files
    own = used_statements(with_packages(module), [name], lambda m: statements_in(files.get(m), m))
    return digest_of(own, code.edits, [])


@cache
def digest_of_0_3_0(code: Code) -> str:
    """That release mixed the text of the model's files with the text of sqoop's own.

    `code_of_0_3_0.json.gz` holds sqoop's files as they were then.
    """
    packed = Path(__file__).with_name("code_of_0_3_0.json.gz").read_bytes()
    released, model, folder = json.loads(gzip.decompress(packed)), code.model, code.model.folder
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
