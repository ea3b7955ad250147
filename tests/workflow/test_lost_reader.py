"""The terminal closes, or the reader of a pipe leaves."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sqoop.console import outlast_the_terminal
from support import SNAKEMAKE, sqoop, wait_for, write_study

SQOOP = [sys.executable, "-m", "sqoop"]


@pytest.mark.parametrize("command", [[*SQOOP, "run", "--"], SNAKEMAKE], ids=["sqoop", "snakemake"])
def test_a_closed_terminal_leaves_a_checkpoint_and_no_lock(command, gated, cold_start, capsys):
    study, (ours, theirs) = gated(), pty.openpty()
    Path("hold").touch()
    Path("snakemake.out").touch()
    process = subprocess.Popen(
        [*command, "--cores", "1", "--config", f"study={study.file}"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    os.close(theirs)
    study.processes.append(process)
    try:
        study.held()
    finally:
        os.close(ours)  # Every write to the terminal fails from now on.
        os.killpg(process.pid, signal.SIGHUP)  # A shell passes the signal on to its jobs.
    assert process.wait(120) in (1, 143)
    wait_for(lambda: "Error" in study.folder.train_log.read_text(), 30)
    assert study.folder.checkpoint.exists() and not list(Path().glob(".snakemake/locks/*"))
    assert sqoop("status", "--study", study.file) == 0
    assert "Failed or interrupted" in capsys.readouterr().out


def test_under_nohup_a_hangup_stays_ignored():
    earlier = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    outlast_the_terminal()
    assert signal.signal(signal.SIGHUP, earlier) == signal.SIG_IGN


@pytest.mark.parametrize(
    ("words", "unbuffered", "status"),
    [
        ("check --study tiny.yaml", "", 2),
        ("check --study tiny.yaml", "1", 2),
        ("--help", "", 0),
        ("run --study tiny.yaml -- --dry-run", "", 0),
    ],
)
def test_a_closed_pipe_changes_no_exit_status(here, words, unbuffered, status):
    write_study()
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with os.fdopen(writer) as pipe:
        command = [*SQOOP, *words.split()]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, env=environment)
    assert done.returncode == status and b"Error" not in done.stderr, done.stderr
