"""An archive that is not whole is refused by whatever reads it, and is never written to."""

import gzip
import io
import tarfile
from pathlib import Path

import pytest

from sqoop.errors import SqoopError
from sqoop.exchange.archive import read_archive, write_archive
from support import sqoop, write_study

RUNS = {f"runs/cell/seed{seed}.json": b"[%s]" % (b"1," * 6000) for seed in range(3)}
CONTENTS = RUNS | {"origins.json": b"{}"}


def packed(has_checksum):
    """The archive's bytes and members. Without the checksum, it is as release 0.4.0 wrote it."""
    path = Path("records.tar")
    write_archive(path, CONTENTS)
    with tarfile.open(path) as tar:
        start = 0 if has_checksum else tar.getmembers()[0].offset_data - tarfile.BLOCKSIZE
    raw = path.read_bytes()[start:]
    with tarfile.open(fileobj=io.BytesIO(raw)) as tar:
        return raw, tar.getmembers()


def flipped(raw, at):
    return raw[:at] + bytes([raw[at] ^ 1]) + raw[at + 1 :]


def zeroed(raw, at):
    return raw[:at].ljust(len(raw), b"\0")


def read(raw):
    Path("records.tar").write_bytes(raw)
    return read_archive(Path("records.tar"))


@pytest.mark.parametrize("has_checksum", [True, False])
def test_no_damage_passes_for_the_end(here, has_checksum):
    raw, members = packed(has_checksum)
    assert read(raw) == read(gzip.compress(raw)) == CONTENTS
    damaged = [flipped(raw, member.offset_data - 500) for member in members]
    damaged += [zeroed(raw, member.offset) for member in members[:3]]
    damaged += [zeroed(raw, member.offset_data + member.size - 1) for member in members]
    damaged += [raw[: members[2].offset], raw + raw, flipped(gzip.compress(raw), -5)]
    if has_checksum:
        damaged += [flipped(raw, members[1].offset_data + 1), zeroed(raw, members[3].offset)]
    for each in damaged:
        with pytest.raises(SqoopError, match="damaged"):
            read(each)


@pytest.mark.parametrize("command", ["merge", "publish", "unpack", "work --minutes 1 --out"])
def test_every_command_refuses_it_and_leaves_it_as_it_is(here, command, capsys):
    raw, members = packed(has_checksum=False)
    Path("records.tar").write_bytes(damaged := flipped(raw, members[1].offset + 3))
    study = [] if command == "unpack" else ["--study", write_study()]
    assert sqoop(*command.split(), "records.tar", *study) == 1
    assert "damaged" in capsys.readouterr().err and Path("records.tar").read_bytes() == damaged
