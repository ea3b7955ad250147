"""Import a model's class from the very files that its digest describes, and watch what it reads."""

import importlib
import sys
from pathlib import Path
from typing import Any

from sqoop.storage import listed, write_atomically
from sqoop.store.code_digest import code_of, sqoop_code
from sqoop.store.file_watch import Watch, absolute
from sqoop.store.model_files import WORKING_FOLDER
from sqoop.store.module_files import is_library, paths_from_models, search_folders
from sqoop.store.trust import require_trusted
from sqoop.study.fields import refuse
from sqoop.study.runs import ModelSettings

_SQOOP_AT_START = frozenset(sqoop_code())  # this module is imported with sqoop's models
_added_paths: list[str] = []  # to sys.path, for the latest model


def import_class(model: ModelSettings) -> Any:
    """The model's class. From now on, the files that a class of the user's reads are noted."""
    module, _, name = model.target.partition(":")
    code = code_of(model)
    if not code.sqoop_statements <= _SQOOP_AT_START:
        refuse(model.name, "sqoop's own code was edited after Python loaded it. Start again.")
    if not model.own_class:
        return getattr(importlib.import_module(module), name)
    require_trusted(model)
    watch = Watch.current
    _fill_working_folder(model)
    if watch and watch.is_calling():
        _join_watch(model, watch)
    else:
        watch = _start_watch(model, watch)
        _search_first(search_folders(model.folder))
    watch.paths_before = set(sys.path) - paths_from_models
    importlib.invalidate_caches()
    was_importing, watch.is_importing = watch.is_importing, True
    try:
        return getattr(importlib.import_module(module), name)
    except Exception as error:  # importing runs the user's code, which may raise anything
        watch.abandon()
        refuse(
            f"models.{model.name}.class",
            f"cannot import {model.target} from {code.own_files.get(module, 'sqoop')} "
            f"({type(error).__name__}: {error}). Correct that file, or the name.",
        )
    finally:
        watch.is_importing = was_importing


def _start_watch(model: ModelSettings, last: Watch | None) -> Watch:
    """Watch the model, and have Python forget its modules unless those of `last` will do.

    A module may keep what it has read. So it is imported anew if it is a namesake or was edited,
    and also if a model with other options has read files through it.
    """
    watch = Watch(model)
    if last and last.code is watch.code and not last.is_stale:
        if last.key == watch.key:
            return last.start()
        if not last.has_read_since_import:
            watch.read |= last.read
            return watch.start()
    _forget(set(watch.code.own_files), set(last.read) if last else set())
    return watch.start()


def _join_watch(model: ModelSettings, outer: Watch) -> None:
    """Count what `model` reads for the `outer` model that loads it, as with `load_run`."""
    files = code_of(model).own_files
    for name, file in files.items():
        if outer.code.own_files.get(name, file) != file:
            refuse(
                f"models.{outer.model.name}",
                f"it loads {model.name}, and each has its own module {name}. Rename one of them.",
            )
    _search_first(list(dict.fromkeys([*_added_paths, *search_folders(model.folder)])))
    for file in files.values():
        outer.note(file)


def _search_first(folders: list[str]) -> None:
    for path in _added_paths:
        if path in sys.path:
            sys.path.remove(path)
    _added_paths[:] = folders
    sys.path[:0] = folders


def _forget(modules: set[str], files: set[Path]) -> None:
    """Drop the packages of these modules and files from Python's memory, unless they are libraries.

    The folders that a model added to sys.path to reach the files go too.
    """
    loaded = {name: _loaded_file(name) for name in list(sys.modules)}
    modules |= {name for name, file in loaded.items() if file in files and name != "__main__"}
    packages = {module.partition(".")[0] for module in modules}
    for name, file in loaded.items():
        if name.partition(".")[0] in packages:
            is_folder = not file and "__path__" in getattr(sys.modules[name], "__dict__", {})
            if is_folder or file in files or (file and not is_library(name, file)):
                del sys.modules[name]
    sys.path[:] = [path for path in sys.path if path not in paths_from_models]
    paths_from_models.clear()


def _loaded_file(module: str) -> Path | None:
    file = getattr(sys.modules[module], "__dict__", {}).get("__file__")
    return absolute(Path(file)) if isinstance(file, str) else None


def _fill_working_folder(model: ModelSettings) -> None:
    """Copy in the files that an unpacked model found in its sender's working folder.

    They may be code, so they get there only now that it is trusted. No file is replaced.
    """
    packed = Path(model.folder, WORKING_FOLDER)
    for file in listed(packed, "**/*") if model.folder else []:
        if file.is_file() and not (place := file.relative_to(packed)).exists():
            write_atomically(place, file.read_bytes())
