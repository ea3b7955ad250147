"""`sqoop run` on a terminal."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

from sqoop.commands.progress_display import LOG
from support import sqoop, write_study


def on_a_terminal(*words):
    """The exit code, all that was drawn, and the lines that stay on the screen."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    command, drawn = [sys.executable, "-m", "sqoop", *words], b""
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with suppress(OSError):  # the terminal has closed
            while chunk := os.read(ours, 4096):
                drawn += chunk
    os.close(ours)
    lines = [line.rpartition("\r")[2].strip() for line in drawn.decode().split("\r\n")]
    return process.returncode, drawn.decode(), list(filter(None, lines))


def test_one_display_then_the_result_and_the_paths(here):
    code, drawn, lines = on_a_terminal("run", "--study", write_study())
    assert code == 0 and re.search(r"tiny: 100%.*\d left", drawn), drawn
    assert len(lines) == 7 and re.search(r"NMN-Tree .* \d+\.\d\d", lines[2])
    assert lines[3].startswith("fitted / succeeded")
    assert lines[-2:] == ["Report: results/tiny/index.html", f"Log:    {LOG}"]
    assert "rule train" in LOG.read_text() and "rule" not in drawn


def test_errors_still_show(here, capfd):
    fragile = {"class": "gated:Gated", "folder": str(Path(__file__).parent), "fragile": True}
    write_study(cells=[{"model": "own"}], models={"gated": fragile})
    assert sqoop("run", "--calm", "--study", "tiny.yaml", "--", "no_such_table") == 1
    assert "no_such_table" in capfd.readouterr().err
    Path("poison").touch()
    assert sqoop("run", "--calm", "--study", "tiny.yaml", "--", "--retries", 0) == 1
    said = capfd.readouterr().err
    assert "poisoned" in said and "train.log" in said and "wildcards" not in said


def test_a_listing_is_not_hidden(here, capfd):
    assert sqoop("run", "--calm", "--study", write_study(), "--", "--dry-run") == 0
    assert "Job stats" in capfd.readouterr().out
