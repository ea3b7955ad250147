"""Run Snakemake behind one progress display. Its output goes to a log, and errors still show.

The display is fed by `sqoop.notices`, from Snakemake's logger plugin and from the jobs.
"""

import json
import os
import re
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from sqoop import notices
from sqoop.analysis.claims import judge_claims
from sqoop.analysis.records import Records
from sqoop.analysis.results import Results
from sqoop.commands.check import tally
from sqoop.commands.launch import Launch, with_value
from sqoop.commands.status import status_text
from sqoop.config.loading import load_study
from sqoop.cost.arithmetic import step_flops
from sqoop.exhibits.formats import to_text
from sqoop.exhibits.study_folder import StudyFolder
from sqoop.exhibits.tables import Section
from sqoop.pipeline.wildcards import cell_name
from sqoop.storage import Json
from sqoop.store.folders import Store
from sqoop.study.grid import Study
from sqoop.study.runs import Run

LOG = Path(".snakemake/sqoop-run.log")
_FEW_CELLS = 12


def run_with_display(launch: Launch) -> int:
    study = load_study(None, launch.overrides)
    LOG.parent.mkdir(exist_ok=True)
    launch = replace(launch, options=with_value(launch.options, ["--logger"], "sqoop"))
    with LOG.open("w") as log, tempfile.NamedTemporaryFile("r", prefix="sqoop-") as channel:
        display = _Display(study)
        environment = os.environ | {notices.VARIABLE: channel.name}
        status = launch.run([], log, environment, lambda: display.update(channel.read()))
        display.update(channel.read(), at_once=True)
        display.close()
    if status == 0:
        print(_result(study))
    elif display.failed:
        print(status_text(study, Store()), file=sys.stderr)
    elif display.exception:
        print(display.exception, file=sys.stderr)
    elif not display.shown and status < 128:
        print(*LOG.read_text(errors="replace").splitlines()[-20:], sep="\n", file=sys.stderr)
    print(f"Log:    {LOG}")
    return status


class _Display:
    """Progress is the share of the arithmetic of training, read from the runs' own logs."""

    def __init__(self, study: Study) -> None:
        self.study, self.store, self.shown, self.failed = study, Store(), set[str](), False
        self._rest, self._due, self._jobs, self._planned = "", 0.0, "planning", 0
        self._started: dict[str, Run] = {}
        self._saved = {
            name: self.store.run(run).steps_saved(run.cell.training.steps)
            for name, run in study.runs.items()
        }
        self._printed = -1
        self.exception = ""  # the last that Snakemake reported
        self._bar = tqdm(
            total=1.0,
            desc=study.name,
            bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}",
            smoothing=0,
            leave=False,
            dynamic_ncols=True,
            disable=None,  # unless standard error is a terminal
        )

    def update(self, text: str, at_once: bool = False) -> None:
        """Take in new text of the notices' file, and redraw at most once a second."""
        *lines, self._rest = (self._rest + text).split("\n")
        for line in lines:
            with suppress(json.JSONDecodeError):  # a full disk may have cut a line short
                self._hear(json.loads(line))
        if at_once or time.monotonic() >= self._due:
            self._due, share = time.monotonic() + 1, self._share()
            self._bar.n = share
            self._bar.set_postfix_str(self._jobs)
            if self._bar.disable and self._started and int(4 * share) > self._printed:
                self._printed = int(4 * share)
                print(f"{self.study.name}: {share:.0%} trained", file=sys.stderr)

    def _hear(self, notice: Json) -> None:
        match notice:
            case {"kind": "planned", "jobs": jobs}:
                self._planned = jobs.get("train", 0)
            case {"kind": "progress", "done": done, "total": total}:
                self._jobs = f"{done} of {total} jobs"
            case {"kind": "started", "rule": "train", "wildcards": wildcards}:
                name = f"{cell_name(wildcards)}/seed{wildcards['seed']}"
                if name in self.study.runs:
                    self._started[name] = self.study.runs[name]
            case {"kind": "failed", "rule": rule}:
                self.failed |= rule in ("generate", "train", "evaluate")
                self._show(f"Error in rule {rule}.")
            case {"kind": "exception", "text": text}:
                self.exception = text
            case {"kind": "message", "text": text}:
                self._show(text)

    def _show(self, text: str) -> None:
        if text not in self.shown:
            self.shown.add(text)
            self._bar.write(text, file=sys.stderr)

    def _share(self) -> float:
        """The part of this invocation's training that is done, from 0 to 1."""

        def work(run: Run, step: int) -> float:
            return max(0, step - self._saved[run.name]) * step_flops(run.cell)

        left = {n: w for n, r in self.study.runs.items() if (w := work(r, r.cell.training.steps))}
        begun = {name: run for name, run in self._started.items() if name in left}
        others = [w for name, w in left.items() if name not in begun]
        # A target may need only some runs. Those that have not begun count as average ones.
        to_come = min(len(others), max(0, self._planned - len(begun)))
        total = sum(left[name] for name in begun) + to_come * sum(others) / max(1, len(others))
        return sum(work(run, self._step(run)) for run in begun.values()) / total if total else 0

    def _step(self, run: Run) -> int:
        folder = self.store.run(run)
        if folder.is_trained:
            return run.cell.training.steps
        with suppress(OSError, IndexError):
            return int(re.findall(r"step (\d+)/", folder.train_log.read_text(errors="replace"))[-1])
        return 0

    def close(self) -> None:
        self._bar.close()


def _result(study: Study) -> str:
    results, blocks = Results(Records(study, Store())), []
    first = next(output for output in study.outputs.values() if output.rows)
    if len(first.rows) <= _FEW_CELLS and (section := Section(first, results)).shows_results:
        blocks += [first.title, to_text(section.table), section.footnote, ""]
    if claims := judge_claims(results):
        blocks.append(tally(claims[0].worded("Claims"), [claim.verdict for claim in claims]))
    return "\n".join([*blocks, f"Report: {StudyFolder(study, Store()).page}"])
