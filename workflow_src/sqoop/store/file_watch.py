"""Note the user's files that a model opens or imports, as it runs.

Python tells an audit hook of each file that it opens and each module that it runs. The file is the
model's if the model's code is among the callers. A built-in model reads none, and is not watched.
"""

import importlib
import os
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

from sqoop.home import PACKAGE
from sqoop.storage import Json
from sqoop.store.code_digest import code_of
from sqoop.store.model_files import code_folders, content_digest, name_of
from sqoop.store.module_files import is_library, paths_from_models
from sqoop.store.trust import require_trusted_path
from sqoop.study.runs import ModelSettings

# What these functions read is for their own use, even when a model calls them.
_MACHINERY = (
    "importlib.metadata",
    "linecache",
    "sqoop.fast.native",
    "sqoop.storage.read_json",
    "sqoop.store.code_digest",
    "sqoop.store.outdated",
    "sqoop.training.run_context",
    "torch._dynamo",
    "torch._inductor",
    "triton",
    "zipimport",
)
_SYSTEM = ("/dev", "/etc", "/lib", "/lib64", "/proc", "/sys", "/usr", sys.prefix, sys.base_prefix)
# These open a file in C or Rust, where Python cannot see it.
_NATIVE_READERS = (
    "h5py.h5f:open",
    "safetensors:safe_open",
    "safetensors.numpy:safe_open",
    "safetensors.torch:safe_open",
    "torch:from_file",
    "torch.jit:load",
)
_NATIVE_WRITERS = ("safetensors.numpy:save_file", "safetensors.torch:save_file", "torch:save")
_WRITES = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND


class Watch:
    """What one model has read since its modules were imported."""

    current: "Watch | None" = None  # the watch of the model that was built last

    def __init__(self, model: ModelSettings) -> None:
        self.model, self.code, self._folders = model, code_of(model), code_folders(model)
        self.key = _key(model)
        self.read: dict[Path, tuple[str, str]] = {}  # each file's name, and its digest at the time
        self.paths_before: set[str] = set()  # sys.path, without what the model has added
        self.is_importing = False  # whether sqoop is importing the model's class now
        self.has_read_since_import = False
        self._own = {file.absolute() for file in self.code.own_files.values()}
        self._written: set[Path] = set()
        self._noting: set[int] = set()  # the threads that are taking a digest
        cache_home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        project = [*self._folders, Path.cwd()]
        self._not_the_users = [PACKAGE] + [
            Path(place)
            for place in (*_SYSTEM, cache_home)
            if not any(folder.is_relative_to(place) for folder in project)
        ]

    def start(self) -> "Watch":
        _install()
        Watch.current = _watches[self.key] = self
        return self

    def abandon(self) -> None:
        """Forget the watch, because the model's import failed before it had read everything."""
        _watches.pop(self.key, None)

    @property
    def is_stale(self) -> bool:
        """Whether a file has changed since the model read it."""
        return any(content_digest(file) != then for file, (_, then) in self.read.items())

    def files(self) -> dict[str, str]:
        """The digest of each file by its name, but for those that the code's digest covers.

        That digest covers only the statements that the model's files use. A module that is loaded
        in another way could use any, and then every Python file counts in whole.
        """
        beyond = self.read.keys() - self._own
        counted = self.read if any(file.suffix == ".py" for file in beyond) else beyond
        return dict(sorted(self.read[file] for file in counted))

    def is_calling(self) -> bool:
        """Whether the model's code has led to the present call.

        Code that neither sqoop nor the model has started is only a script in the model's file.
        """
        is_models = is_in_import = False
        for frame, _ in traceback.walk_stack(sys._getframe()):
            file, function = _source_file(frame.f_code.co_filename), frame.f_code.co_name
            name = f"{frame.f_globals.get('__name__')}.{function}"
            if file in self._own or file in self.read:
                is_models = True
            elif is_models:
                if name.startswith("sqoop."):
                    return True
            elif name.startswith(_MACHINERY):
                return False
            elif name == "sqoop.store.model_import.import_class":
                is_in_import = True  # Any module further up is only the program that is running.
            elif function == "<module>" and not is_in_import and is_library("", file):
                return False
        is_in_thread = threading.current_thread() is not threading.main_thread()
        return self.is_importing or (is_models and is_in_thread)

    def note(self, path: Path, writes: bool = False) -> None:
        """Note a file that is about to be opened or run, if it is the user's and the model's."""
        if (thread := threading.get_ident()) in self._noting:
            return
        self._noting.add(thread)
        try:
            file = absolute(path)
            if self._is_the_users(file) and self.is_calling():
                self._note(file, path, writes)
        finally:
            self._noting.remove(thread)

    def _is_the_users(self, file: Path) -> bool:
        if is_library("", file):  # The model's own package counts, even if it is installed.
            package = self.model.target.partition(":")[0].partition(".")[0]
            return any(file.is_relative_to(folder / package) for folder in self._folders)
        return not any(map(file.is_relative_to, self._not_the_users))

    def _note(self, file: Path, path: Path, writes: bool) -> None:
        require_trusted_path(file, self.model)
        if writes:  # A log or a scratch file is the model's output, even if it reads it again.
            self._written.add(file)
            self.read.pop(file, None)
            return
        is_output = any(map(file.is_relative_to, self._written))
        if file in self.read or is_output or file.is_dir() or "__pycache__" in file.parts:
            return
        is_relative = not path.is_absolute()
        # Python makes a module's path absolute, even where the model added a relative folder.
        added = set(sys.path) - self.paths_before if file.suffix in (".py", ".so") else set()
        for entry in added:
            if file.is_relative_to(absolute(Path(entry))):
                paths_from_models.add(entry)
                is_relative |= not Path(entry).is_absolute()
        name = name_of(file, is_relative, self._folders)
        self.read[file] = name, content_digest(file)
        self.has_read_since_import |= not self.is_importing


_watches: dict[str, Watch] = {}


def _key(model: ModelSettings) -> str:
    return repr([model.target, model.folder, sorted(model.options.items()), Path.cwd()])


def files_read(model: ModelSettings) -> dict[str, str] | None:
    """What the model has read in this process. None if it is built in, or was not built here."""
    watch = _watches.get(_key(model))
    return watch.files() if watch else None


def files_entry(model: ModelSettings) -> Json:
    """What a stretch of training or scoring says of the files that its model has read."""
    return {"files": files_read(model) or {}} if model.own_class else {}


def absolute(path: Path) -> Path:
    """The absolute path. It keeps links where it can, so that redirecting one is a change."""
    return path.resolve() if ".." in path.parts else path.absolute()


@cache
def _source_file(name: str) -> Path:
    return Path(name).resolve() if ".." in Path(name).parts else Path(name)


@cache
def _install() -> None:
    sys.addaudithook(_hear)
    for each in (*_NATIVE_READERS, *_NATIVE_WRITERS):
        name, _, function = each.partition(":")
        with suppress(ImportError):  # Training does not need h5py.
            module = importlib.import_module(name)
            announcing = _announcing(getattr(module, function), each in _NATIVE_WRITERS)
            setattr(module, function, announcing)


def _announcing(function: Callable[..., Any], writes: bool) -> Callable[..., Any]:
    """The same function, but it first has the watch note each file among its arguments."""

    @wraps(function, updated=())
    def announced(*args: Any, **named: Any) -> Any:
        for value in (*args, *named.values()):
            _note(value, writes, must_exist=not writes)
        return function(*args, **named)

    return announced


def _hear(event: str, args: tuple[Any, ...]) -> None:
    if event == "open":
        _note(args[0], writes=bool(args[2] & _WRITES))
    elif event == "tempfile.mkdtemp":
        _note(args[0], writes=True)
    elif event == "exec":  # Python runs each module that it imports in this way.
        _note(getattr(args[0], "co_filename", None), must_exist=True)
    elif event in ("import", "ctypes.dlopen"):  # Both may load compiled code.
        _note(args[1] if event == "import" else args[0], must_exist=True)


def _note(path: object, writes: bool = False, must_exist: bool = False) -> None:
    if not (Watch.current and isinstance(path, str | bytes | os.PathLike)):
        return
    if not must_exist or os.path.isfile(path):  # noqa: PTH113 (it may be any text)
        Watch.current.note(Path(os.fsdecode(path)), writes)
