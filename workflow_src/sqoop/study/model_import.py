"""Import a model's class from the very files that its digest describes."""

import importlib
import sys
from pathlib import Path
from typing import Any

from sqoop.storage import Stamp
from sqoop.study.code_digest import Code, code_of, sqoop_code
from sqoop.study.fields import refuse
from sqoop.study.module_files import is_library, module_file, search_folders
from sqoop.study.runs import ModelSettings
from sqoop.study.trust import require_trusted

_SQOOP_AT_START = frozenset(sqoop_code())  # this module is imported with sqoop's models
_imported: dict[str, tuple[Path, Stamp | None]] = {}  # users' modules, as they were imported
_added_paths: list[str] = []  # to sys.path, for the latest model


def import_class(model: ModelSettings) -> Any:
    """Python keeps one module for each name, so a namesake or an edited one is imported anew."""
    module, _, name = model.target.partition(":")
    if model.own_class:
        require_trusted(model)
        _search_first(search_folders(model.folder))
        importlib.invalidate_caches()
    code = code_of(model)
    if not code.sqoop_statements <= _SQOOP_AT_START:
        refuse(model.name, "sqoop's own code was edited after Python loaded it. Start again.")
    if not model.own_class:
        return getattr(importlib.import_module(module), name)
    wanted = {each: (file, code.stamps[file]) for each, file in code.own_files.items()}
    if any(_imported.get(each) != source for each, source in wanted.items()):
        _forget({*_imported, *wanted})
    modules, paths = set(sys.modules), list(sys.path)
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception as error:  # importing runs the user's code, which may raise anything
        refuse(
            f"models.{model.name}.class",
            f"cannot import {model.target} from {code.own_files.get(module, 'sqoop')} "
            f"({type(error).__name__}: {error}). Correct that file, or the name.",
        )
    _refuse_unseen_imports(model, code, sys.modules.keys() - modules, paths)
    _imported.update(wanted)
    return found


def _search_first(folders: list[str]) -> None:
    for path in _added_paths:
        if path in sys.path:
            sys.path.remove(path)
    _added_paths[:] = folders
    sys.path[:0] = folders


def _forget(modules: set[str]) -> None:
    """Drop the packages of these modules from Python's memory, unless they are libraries."""
    packages = {module.partition(".")[0] for module in modules}
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        file = _loaded_file(name)
        is_folder = not file and hasattr(sys.modules[name], "__path__")
        if is_folder or (file and not is_library(name, file)):
            del sys.modules[name]
    _imported.clear()


def _loaded_file(module: str) -> Path | None:
    file = getattr(sys.modules[module], "__dict__", {}).get("__file__")
    return Path(file).absolute() if isinstance(file, str) else None


def _refuse_unseen_imports(
    model: ModelSettings, code: Code, imported: set[str], paths: list[str]
) -> None:
    """Refuse a file that was imported by a computed name or path: its edits would be missed."""
    changed_paths, sys.path[:] = list(sys.path), paths
    for name in sorted(imported - code.own_files.keys()):
        file = _loaded_file(name)
        if not file or file.suffix != ".py" or name.startswith("_") or is_library(name, file):
            continue
        is_beside = any(map(file.is_relative_to, search_folders(model.folder)))
        if is_beside or not module_file(name, model.folder):
            _forget({name, *code.own_files})
            refuse(
                f"models.{model.name}",
                f"it loads {file} by a name or path that is only known as it runs, so an edit "
                "there would go unnoticed. Name that module in an `import` statement, and put "
                "its folder on PYTHONPATH instead of changing sys.path.",
            )
    sys.path[:] = changed_paths
