"""What is done, what is left, and what the rest will cost."""

import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sqoop.analysis.records import Records, timing
from sqoop.exhibits.formats import Table
from sqoop.pipeline.locks import is_held
from sqoop.storage import read_json
from sqoop.study import cost
from sqoop.study.arithmetic import step_flops
from sqoop.study.grid import Study
from sqoop.study.layout import Layout, RunFolder
from sqoop.study.protocol import notice
from sqoop.study.runs import Cell, Run
from sqoop.study.speeds import measured_speeds


@dataclass(frozen=True)
class State:
    word: str  # done, running, failed or left
    step: int
    log: Path | None = None


def run_state(run: Run, folder: RunFolder) -> State:
    if folder.record.exists():
        return State("done", run.cell.training.steps)
    step = run.cell.training.steps if folder.is_trained else 0
    if not folder.is_trained and folder.progress.exists():
        step = read_json(folder.progress, "progress")["step"]
    if is_held(folder):
        return State("running", step)
    # A job's log outlives it. One with no result beside it belongs to a job that did not finish.
    log = folder.evaluate_log if folder.is_trained else folder.train_log
    return State("failed", step, log) if log.exists() else State("left", step)


def status_text(study: Study, layout: Layout) -> str:
    records = Records(study, layout)
    records.check()
    states = {name: run_state(run, layout.run(run)) for name, run in study.runs.items()}

    def counts(label: str, runs: list[Run]) -> list[str]:
        words = Counter(states[run.name].word for run in runs)
        published = sum(layout.published_run(run).exists() for run in runs)
        numbers = [len(runs), *(words[w] for w in ("done", "running", "failed", "left")), published]
        return [label, *map(str, numbers)]

    rows = [counts(name, output.runs) for name, output in study.outputs.items() if output.rows]
    header = ["output", "runs", "done", "running", "failed", "left", "published"]
    blocks = [
        f"{study.name}: {study.title}\n{notice(study)}".strip(),
        Table(header, [*rows, counts("all", list(study.runs.values()))]).text(),
        _cost(records, states),
        records.former_notice,
        *_problems(records, layout, states),
    ]
    return "\n\n".join(filter(None, blocks))


def _cost(records: Records, states: dict[str, State]) -> str:
    left = [
        (run.cell, 1 - states[name].step / run.cell.training.steps)
        for name, run in records.study.runs.items()
        if states[name].step < run.cell.training.steps
    ]
    if not left:
        return "Nothing is left to train."
    steps = round(sum(share * cell.training.steps for cell, share in left))

    def total(seconds: Callable[[Cell], float]) -> str:
        return cost.duration(sum(share * seconds(cell) for cell, share in left))

    lines = [f"Left to train: {len(left)} run(s), {steps:,} steps."]
    for speeds in measured_speeds():
        basis = f"{len(speeds.steps)} model(s) timed by {'your' if speeds.own else 'the published'}"
        lines.append(f"On {speeds.hardware}: {total(speeds.seconds)}, from {basis} benchmark.")
    if not any(speeds.device == "cuda" for speeds in measured_speeds()):
        lines.append(f"On one fast GPU: {total(cost.gpu_estimate)}, estimated and not measured.")
    paces: dict[str, list[float]] = {}  # hardware -> seconds for each operation
    for _, record in records.everything():
        cell, timed = records.study.cells[record["run"].partition("/")[0]], timing(record)
        pace = timed["ms_per_step"] / 1000 / step_flops(cell)
        paces.setdefault(timed["hardware"], []).append(pace)
    work = sum(share * cell.training.steps * step_flops(cell) for cell, share in left)
    for hardware, found in paces.items():
        time = cost.duration(work * statistics.median(found))
        lines.append(f"At the pace of {len(found)} finished run(s) on {hardware}: {time}.")
    return "\n".join(lines)


def _problems(records: Records, layout: Layout, states: dict[str, State]) -> list[str]:
    study = records.study
    logs = {name: layout.dataset(data).with_suffix(".log") for name, data in study.datasets.items()}
    failed = {
        name: log
        for name, log in logs.items()
        if log.exists()
        and log.stat().st_size
        and not layout.dataset_record(study.datasets[name]).exists()
    } | {name: state.log for name, state in states.items() if state.log}
    lists = {
        "Running:": [
            f"{name}  saved at step {state.step:,}"
            for name, state in states.items()
            if state.word == "running"
        ],
        "Failed or interrupted. The same snakemake command goes on from the last checkpoint:": [
            f"{name}\n    log: {log}\n    {_last_line(log)}" for name, log in failed.items()
        ],
        "Being rerun. The earlier record shows until there is a new one:": [
            name
            for name, run in study.runs.items()
            if states[name].word != "done" and layout.run(run).shown_record()
        ],
        "Duplicates of records. They are not counted:": list(map(str, records.copies)),
        "Diverged. These count as results:": [
            record["run"]
            for origin, record in records.everything()
            if origin == "local" and record["status"] == "diverged"
        ],
        "Made by older code. They still count; each can be retrained with the command below it:": [
            f"{name}\n    {command}" for name, command in records.older_code.items()
        ],
    }
    return ["\n  ".join([title, *entries]) for title, entries in lists.items() if entries]


def _last_line(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines()
    return lines[-1] if lines else "(empty: the job was killed, or the disk is full)"
