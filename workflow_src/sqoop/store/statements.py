"""A Python file as its top-level statements, and those of them that a given name depends on.

Nothing is imported or run. Comments, docstrings, formatting and the type hints of functions are
dropped, so they never change a statement's digest.
"""

import ast
import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

# Code that uses one of these can reach a definition without spelling its name.
_LOOKUP_BUILTINS = {"getattr", "globals", "locals", "vars", "eval", "exec"}
_LOOKUP_WORDS = {"__dict__", "__subclasses__", "__init_subclass__", "getmembers", "metaclass"}


@dataclass(frozen=True)
class Statement:
    module: str
    digest: str
    defines: frozenset[str]  # Empty for a statement that acts whenever its file is imported.
    mentions: frozenset[str]
    decorators: frozenset[str]  # The names that its decorators mention.
    imports: tuple[str, ...]  # Absolute names, of which some may be attributes and not modules.
    is_import: bool
    looks_names_up: bool


def parse_statements(source: bytes, module: str, package: str) -> list[Statement]:
    """`package` is what the file's relative imports start from. Raises SyntaxError."""
    body = _WithoutRemarks().visit(ast.parse(source)).body
    nodes = [single for node in body if not _is_main_block(node) for single in _one_each(node)]
    return [_statement(node, module, package) for node in nodes]


def used_statements(
    modules: Iterable[str],
    names: Iterable[str],
    read: Callable[[str], list[Statement]],
    allow_lookups: bool = True,
    all_decorated: bool = False,
) -> list[Statement]:
    """The statements that can affect `names`, in `modules` and in whatever those import.

    `read` gives a module's statements, or none if the module is not to be followed. Names are
    matched by spelling alone, so this may return too much but never too little. With
    `allow_lookups`, a use of `getattr` or the like makes every statement count. With
    `all_decorated`, every decorated definition counts, as a library may keep it, like a custom op.
    """
    files: dict[str, list[Statement]] = {}
    pending, mentioned = set(modules), set(names)
    used: list[Statement] = []
    while True:
        files |= {module: read(module) for module in pending - files.keys()}
        pool = [statement for module in sorted(files) for statement in files[module]]
        local = {name for each in pool if not each.is_import for name in each.defines}
        everything = allow_lookups and any(each.looks_names_up for each in used)
        # A decorator from these same files may enter the definition in a registry.
        found = [
            each
            for each in pool
            if everything
            or not each.defines
            or each.defines & mentioned
            or (each.decorators if all_decorated else each.decorators & local)
        ]
        mentioned.update(*(each.mentions for each in found))
        run = [*found, *(each for each in pool if each.is_import)]
        pending = {module for each in run for module in each.imports}
        if found == used and pending <= files.keys():
            return used
        used = found


class _WithoutRemarks(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_docstring or isinstance(node, ast.Pass):
            return None
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.returns = None
        elif isinstance(node, ast.JoinedStr):  # Some versions of Python add empty parts.
            node.values = [part for part in node.values if getattr(part, "value", None) != ""]
        return self.generic_visit(node)


def _is_main_block(node: ast.stmt) -> bool:
    if not isinstance(node, ast.If) or node.orelse:
        return False
    return ast.unparse(node.test) == "__name__ == '__main__'"


def _one_each(node: ast.stmt) -> list[ast.stmt]:
    """An import of several names becomes one import for each."""
    if isinstance(node, ast.Import):
        return [ast.Import([alias]) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    return [node]


def _statement(node: ast.stmt, module: str, package: str) -> Statement:
    mentions = _mentions(node)
    calls = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    return Statement(
        module=module,
        digest=hashlib.sha256(f"{module} {_spelling(node)}".encode()).hexdigest()[:16],
        defines=frozenset(_defined(node)),
        mentions=mentions,
        decorators=frozenset().union(*map(_mentions, getattr(node, "decorator_list", []))),
        imports=tuple(_imports(node, package)),
        is_import=isinstance(node, ast.Import | ast.ImportFrom),
        looks_names_up=bool(calls & _LOOKUP_BUILTINS or mentions & _LOOKUP_WORDS),
    )


def _defined(node: ast.stmt) -> list[str]:
    """The names that a statement binds, if binding them is all that it does."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [] if node.name.startswith("__") else [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        alias = node.names[0]
        return [] if alias.name == "*" else [alias.asname or alias.name.partition(".")[0]]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        calls = any(isinstance(inner, ast.Call) for inner in ast.walk(node))
        return names if len(names) == len(targets) and not calls else []
    return []


def _mentions(node: ast.AST) -> frozenset[str]:
    """Every name, attribute and piece of text in the node."""
    fields = (value for inner in ast.walk(node) for _, value in ast.iter_fields(inner))
    return frozenset(value for value in fields if isinstance(value, str))


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    """What the node imports, with the packages above each module, since those run first."""
    for inner in ast.walk(node):
        if not isinstance(inner, ast.Import | ast.ImportFrom):
            continue
        base: list[str] = []
        if isinstance(inner, ast.ImportFrom):
            above = package.split(".") if inner.level and package else []
            base = above[: len(above) + 1 - inner.level]
            base += inner.module.split(".") if inner.module else []
        for alias in inner.names:
            yield from with_packages(".".join([*base, alias.name]))


def with_packages(module: str) -> list[str]:
    """`a.b.c` gives `a`, `a.b` and `a.b.c`."""
    parts = module.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]


def _spelling(node: object) -> str:
    """Like `ast.dump`, but the same under every version of Python: empty fields are left out."""
    if isinstance(node, list):
        return f"[{','.join(map(_spelling, node))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = [
        f"{name}={_spelling(value)}"
        for name, value in sorted(ast.iter_fields(node))
        if value is not None and value != [] and name != "kind"
    ]
    return f"{type(node).__name__}({','.join(fields)})"
