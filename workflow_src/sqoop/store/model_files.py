"""How a record names a file that its model read, so that it can be found in another place.

    stem.pt      beside the model's code
    ./stem.pt    in the working folder
    ~/stem.pt    in the home folder; any other file has its absolute path

Each name has a digest of the file's content, or `ABSENT` if the model found no such file.
"""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

from sqoop.storage import cached_until_changed, digest, file_digest
from sqoop.store.code_digest import code_of
from sqoop.store.statements import parse_statements
from sqoop.study.runs import ModelSettings

ABSENT = "absent"
# In the code of a study that was packed whole, these hold the files that did not lie beside it.
WORKING_FOLDER, ELSEWHERE = "working-folder", "elsewhere"


def code_folders(model: ModelSettings) -> list[Path]:
    """The model's folder, and any other from which Python imports its modules."""
    files = code_of(model).own_files.items()
    found = [file.parents[name.count(".") + (file.stem == "__init__")] for name, file in files]
    first = [Path(model.folder)] if model.folder else []
    return list(dict.fromkeys([*first, *(folder.absolute() for folder in found)]))


def name_of(file: Path, is_relative: bool, folders: list[Path]) -> str:
    """The name of an absolute `file`. `is_relative` says that the model gave a relative path."""
    in_working_folder = f"./{os.path.relpath(file)}"
    names = [in_working_folder] if is_relative else []
    names += [str(file.relative_to(each)) for each in folders if file.is_relative_to(each)]
    if file.is_relative_to(Path.cwd()):
        names.append(in_working_folder)
    if file.is_relative_to(home := os.path.expanduser("~")):  # noqa: PTH111 (there may be none)
        names.append(f"~/{file.relative_to(home)}")
    return next((name for name in names if locate(name, folders) == file), str(file))


def locate(name: str, folders: list[Path]) -> Path:
    """The file that `name` stands for here. `folders` are the model's `code_folders`."""
    packed = [folder / packed_name(name) for folder in folders[:1]]
    if name.startswith(("/", "~/")):
        places = [Path(os.path.expanduser(name)), *packed]  # noqa: PTH111
    elif name.startswith("./"):
        # Results may be read from another folder than the one in which they were trained.
        around = [place / name for folder in folders[:1] for place in (folder, *folder.parents)]
        places = [Path(os.path.normpath(Path.cwd() / name)), *packed, *around]
    else:
        places = [folder / name for folder in folders] or [Path(name)]
    return next(filter(os.path.isfile, places), places[0])


def packed_name(name: str) -> str:
    """Where the file goes in the model's folder, when its study is packed whole."""
    if name.startswith(("/", "~/", "./../")):
        parts = (part.lstrip("/~.") for part in PurePosixPath(name).parts)
        return "/".join([ELSEWHERE, *filter(None, parts)])
    return WORKING_FOLDER + name[1:] if name.startswith("./") else name


@cached_until_changed
def content_digest(file: Path) -> str:
    """A file's digest. That of Python code covers every statement, but no comment or formatting."""
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):  # noqa: PTH113 (it never raises)
        return ABSENT
    if file.suffix == ".py":
        with suppress(SyntaxError, ValueError):  # If it is not Python after all, its bytes count.
            statements = parse_statements(file.read_bytes(), "", "")
            return digest([each.digest for each in statements])[:16]
    return file_digest(file)[:16]
