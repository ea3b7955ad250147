"""A Python that has imported torch, Snakemake and the like once, and forks for each job of a test.

Those imports take three seconds, which is most of a tiny job. sqoop itself is not imported here, so
each job still loads its own copy. `sitecustomize.py` is the other end. The server listens on the
socket named by its argument, until its standard input closes.
"""

import atexit
import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from importlib import import_module

LIBRARIES = (
    *("torch", "torch._dynamo", "pandas", "scipy.stats", "matplotlib.figure", "jinja2"),
    *("statsmodels.stats.inter_rater", "pandas.io.formats.style", "safetensors.numpy"),
    *("snakemake.cli", "snakemake_executor_plugin_slurm"),
)


def next_request(listener):
    """Serve until a request comes, and return it in a new process that is to carry it out."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        client, _ = listener.accept()
        if os.fork():
            client.close()
            continue
        listener.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _, streams, *_ = socket.recv_fds(client, 1, 3)
        line = client.makefile().readline()
        if not line.endswith("\n"):  # The client was killed before it had asked for anything.
            os._exit(0)
        request = json.loads(line)
        if worker := os.fork():
            report_on(worker, client)
        client.close()
        return request, streams
    sys.exit()


def report_on(worker, client):
    """Tell the client the worker's id and then its exit status. If the client dies, so does it."""

    def kill_with_client():
        with suppress(ConnectionError):
            client.recv(1)
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)

    try:
        threading.Thread(target=kill_with_client, daemon=True).start()
        client.sendall(b"%d\n" % worker)
        client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
    finally:
        os._exit(0)


def carry_out(request, streams):
    """Become the process that the client was started as."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    option, *sys.argv = request["words"]
    outcome = {"status": 1}
    atexit.register(leave_at_once, outcome)  # The first that is registered is the last to run.
    try:
        if option == "-m":
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(sys.argv[0], run_name="__main__")
        outcome["status"] = 0
    except SystemExit as ending:
        outcome["status"] = 1 if isinstance(ending.code, str) else ending.code or 0
        raise


def leave_at_once(outcome):
    """End the process without the second that it takes to dismantle the libraries."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(outcome["status"])


if __name__ == "__main__":
    server = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
    print("listening", flush=True)
    for name in LIBRARIES:
        import_module(name)
    gc.freeze()
    carry_out(*next_request(server))
