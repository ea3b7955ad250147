"""Hands a job of the workflow over to `server.py`, and stands in for it until it ends.

Python runs this at start-up, since the tests put its folder on PYTHONPATH. Signals and the exit
status are passed on. The job is not a child of its Snakemake then, so tests that look at the tree
of processes or change a job's view of the machine use the fixture `cold_start`.
"""

import os
import sys


def hand_over(address, words):
    import json
    import signal
    import socket

    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        request = {"words": words, "folder": os.getcwd(), "environment": dict(os.environ)}  # noqa: PTH109
        server.sendall(json.dumps(request).encode() + b"\n")
        answers = server.makefile()
        worker = int(answers.readline())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: os.kill(worker, number))
        status = int(answers.readline())
    os._exit(status if status >= 0 else 128 - status)


words = sys.orig_argv[1:]
is_job = len(words) > 1 and words[1].endswith("/pipeline/run_job.py")
# `support.snakemake` asks for Snakemake itself, where a test only waits for its result.
is_asked = os.environ.pop("SQOOP_TEST_WARM_THIS", "")
if (is_job or is_asked) and (address := os.environ.get("SQOOP_TEST_WARM_SERVER")):
    hand_over(address, words)
