"""Find the files of a user's model without importing them."""

import os
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

# Upgrading one of these is never an edit of a model, wherever it is installed.
_LIBRARIES = {"sqoop", "torch", "numpy"}
# The entries of sys.path that a running model has added. Which files a digest covers must not
# depend on what has run before, so modules are never looked for there.
paths_from_models: set[str] = set()


def search_folders(folder: str) -> list[str]:
    """Where a model's modules are looked for before Python's own path."""
    return list(dict.fromkeys(filter(None, [folder, str(Path.cwd())])))


def module_file(module: str, folder: str) -> Path | None:
    """The source file that importing `module` would run, if it has one."""
    top, *rest = module.split(".")
    paths = [path for path in sys.path if path not in paths_from_models]
    spec = PathFinder.find_spec(top, [*search_folders(folder), *paths]) or _from_finders(top)
    for name in rest:
        places = list(spec.submodule_search_locations or []) if spec else []
        spec = PathFinder.find_spec(name, places)
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _from_finders(top: str) -> ModuleSpec | None:
    """An editable installation may be known only to a finder of its own."""
    for finder in (finder for finder in sys.meta_path if finder is not PathFinder):
        with suppress(ImportError, AttributeError):
            if spec := finder.find_spec(top, None):
                return spec
    return None


def is_library(module: str, file: Path) -> bool:
    """Whether the module is part of Python or of an installed package."""
    installed = bool({"site-packages", "dist-packages"} & set(file.parts))
    standard = file.is_relative_to(Path(os.__file__).parent)
    return installed or standard or module.partition(".")[0] in _LIBRARIES


def own_file(module: str, target: str, folder: str) -> Path | None:
    """The file of `module`, if it is the user's: no library, or in the same package as `target`."""
    top = module.partition(".")[0]
    file = None if top in _LIBRARIES else module_file(module, folder)
    is_in_package = top == target.partition(".")[0]
    return file if file and (is_in_package or not is_library(module, file)) else None
