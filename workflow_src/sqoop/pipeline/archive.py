"""Records in a tar file. Members are only ever read into memory, never extracted by name."""

import io
import tarfile
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.storage import write_atomically

MAX_ARCHIVE_BYTES = 1_000_000_000


def write_archive(path: Path, contents: dict[str, bytes]) -> None:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    write_atomically(path, packed.getvalue())


def read_archive(path: Path) -> dict[str, bytes]:
    contents, size = {}, 0
    try:
        with tarfile.open(path) as tar:
            for member in tar:
                size += member.size
                if size > MAX_ARCHIVE_BYTES:
                    raise SqoopError(
                        f"{path} unpacks to over {MAX_ARCHIVE_BYTES:,} bytes. Split it."
                    )
                if member.isfile() and (file := tar.extractfile(member)):
                    contents[member.name.removeprefix("./")] = file.read()
            if tar.fileobj and not tar.fileobj.read(1):  # a whole archive ends in empty blocks
                raise tarfile.ReadError("unexpected end of data")
    except (tarfile.TarError, EOFError) as error:
        raise SqoopError(
            f"{path} is cut short or is not an archive made by `sqoop work`. Check the path, or "
            "copy it again."
        ) from error
    return contents
