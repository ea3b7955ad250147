"""Spend a loan of a GPU: time the fast step for at most a tenth of it, then train whole runs.

OUT gets records.tar, for `sqoop publish`, and log.txt. Called again, with the earlier OUT or after
publishing, it goes on and repeats nothing.
"""

import argparse
import logging
import os
import sys
import time
from pathlib import Path

import checkout  # noqa: F401
from sqoop.commands.work import work
from sqoop.config.protocol import is_the_papers
from sqoop.config.study_files import parse_assignments
from sqoop.cost.order import work_order
from sqoop.cost.speeds import TOGETHER, speed_file, with_new_steps
from sqoop.errors import SqoopError
from sqoop.exchange.archive import Archive
from sqoop.storage import Json, from_json, read_json, to_json
from sqoop.store.folders import Store
from sqoop.study.fields import Field, pick
from sqoop.study.grid import Study
from sqoop.training.study_checks import checked_study, guard_cpu
from waves import wave

log = logging.getLogger("sqoop.bench")

# `text-rates` goes first, because it may explain the two cells that differ most from the paper.
STUDIES = ["text-rates", "paper"]
TIMING_SHARE = 0.1  # of a loan; the rest is for whole runs


class Timings:
    """This hardware's figures: the published ones, and those in the archive."""

    def __init__(self, study: Study, archive: Archive, machine: Json) -> None:
        self.archive = archive
        self.name = speed_file(machine["hardware"], "" if is_the_papers(study) else study.name)
        self.results = {key: machine[key] for key in ("hardware", "device")} | {"models": {}}
        if (published := archive.store.published(self.name)).exists():
            self.results = read_json(published, "speed")
        if earlier := archive.read().get(self.name):
            self.results = with_new_steps(self.results, from_json("speed", earlier, archive.path))

    def get(self, model: str, path: str) -> Json | None:
        return self.results["models"].get(model, {}).get("paths", {}).get(path)

    def add(self, model: str, entry: Json) -> None:
        self.results = with_new_steps(self.results, {"models": {model: entry}})
        self.archive.update(lambda _: {self.name: to_json("speed", self.results).encode()})


def time_steps(
    study: Study, timings: Timings, machine: Json, args: argparse.Namespace, deadline: float
) -> list[str]:
    """Gives what failed. The first model is also timed merely compiled, and sharing the GPU."""
    from step import entry, has_path, model_runs

    runs = model_runs(study)
    ordered = dict.fromkeys(run.cell.model.name for run in work_order(study))
    models = [name for name in ordered if name in runs]
    if args.time is not None:
        models = [pick(name, runs, "--time") for name in args.time]
    first = models[:1] if machine["device"] == "cuda" else []
    stages = [
        [*((name, "fast") for name in models), *((name, "compiled") for name in first)],
        [*((name, "baseline") for name in models), *((name, "together") for name in first)],
    ]
    size, failures = len(os.sched_getaffinity(0)), []
    for stage in stages:
        left = {
            f"{name}, {path}": (name, path) for name, path in stage if has_path(runs[name], path)
        }
        left = {label: job for label, job in left.items() if not timings.get(*job)}
        while left and time.monotonic() < deadline:
            now = {label: left.pop(label) for label in list(left)[:size]}
            jobs = {
                label: (runs[name], path, study.execution, "", args.seconds, TOGETHER, args.profile)
                for label, (name, path) in now.items()
            }
            for label, word, found in wave(jobs, deadline):
                name, path = now[label]
                if word == "done":
                    log.info("%s: %.2f ms, as %s", label, found["ms"], found["step"])
                    timings.add(name, entry(runs[name], machine, {path: found}))
                elif word == "failed":
                    failures.append(label)
                else:
                    log.info("%s: out of time, and left for the next call", label)
    return failures


def main() -> None:
    started = time.monotonic()
    parser = argparse.ArgumentParser("bench/on-gpu", description=__doc__)
    add = parser.add_argument
    add("out", type=Path, metavar="OUT", help="a folder: the only thing that has to be kept")
    add("--minutes", required=True, help="to stop within")
    add("--study", action="append", help=f"repeat it to train several in turn; default: {STUDIES}")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a key of the study")
    add("--skip", nargs="+", default=[], metavar="RUN", help="runs that are training elsewhere")
    add("--time", nargs="*", metavar="MODEL", help="time only these; with no name, none")
    add("--seconds", type=float, default=1, help="to spend timing each")
    add("--profile", action="store_true", help="also list the costliest kernels")
    args = parser.parse_args()
    deadline = started + 60 * Field(1.0, exclusive=True).read(args.minutes, "--minutes")
    studies = [checked_study(name, parse_assignments(args.set)) for name in args.study or STUDIES]
    names = [name for study in studies for name in study.runs]
    skip = [pick(name, names, "--skip") for name in args.skip]
    for study in studies:
        guard_cpu(list(study.runs.values()), study.execution, "--set execution.allow_cpu=true")
    args.out.mkdir(parents=True, exist_ok=True)
    handlers = [logging.StreamHandler(), logging.FileHandler(args.out / "log.txt")]
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%T", handlers=handlers)
    logging.getLogger("sqoop").setLevel(logging.INFO)

    from measure import limits
    from sqoop.exhibits.formats import to_text
    from step import table

    timed = studies[-1]
    machine = limits(timed.execution)
    timings = Timings(timed, Archive(args.out / "records.tar", Store()), machine)
    timed_by = started + TIMING_SHARE * (deadline - started)
    failures = time_steps(timed, timings, machine, args, timed_by)
    try:
        for study in studies:
            work(study, Store(), deadline - time.monotonic(), timings.archive.path, skip=skip)
    finally:
        log.info("%s\n%s", machine["hardware"], to_text(table(timings.results)))
    if failures:
        raise SqoopError(f"Not timed, for the reasons in the log: {'; '.join(failures)}.")


if __name__ == "__main__":
    try:
        main()
    except (SqoopError, OSError) as error:
        sys.exit(f"Error: {error}")
