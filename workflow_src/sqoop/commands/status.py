"""What is done, what is left, and what the rest will cost."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from pandas import DataFrame

from sqoop.analysis.pace import seconds_at_pace
from sqoop.analysis.records import OUTDATED_WARNING, Records
from sqoop.analysis.results import Results
from sqoop.config.protocol import notice
from sqoop.cost import estimates
from sqoop.cost.speeds import measured_speeds
from sqoop.exhibits.formats import to_text
from sqoop.pipeline import wildcards
from sqoop.pipeline.slurm.queries import USED_HERE, Job, jobs_of
from sqoop.store.folders import RunFolder, Store, every_attempt
from sqoop.store.locks import is_locked
from sqoop.store.trust import untrusted_marker
from sqoop.study.grid import Study
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import DataSettings

WORDS = ("done", "running", "queued", "failed", "dead", "left")
# How the log of a job ends once it has generated, trained or scored, or has found that done.
_FINISHED = re.compile(r" Wrote |: step (\d+)/\1,| diverged: |: held-out error |Nothing to do")
_FAILED = re.compile(r"^\S+ \S+ (Unexpected e|E)rror:", re.MULTILINE)


@dataclass(frozen=True)
class State:
    """Where a run or a dataset stands. `word` is one of `WORDS`, and `step` the last saved."""

    word: str
    step: int = 0
    log: Path | None = None
    job: Job | None = None


def _run_state(run: Run, folder: RunFolder, job: Job | None = None) -> State:
    if folder.is_scored:
        return State("done", run.cell.training.steps)
    step = folder.steps_saved(run.cell.training.steps)
    log = folder.evaluate_log if folder.is_trained else folder.train_log
    return _unfinished(folder.lock, None if folder.is_outdated else log, job, step)


def _dataset_state(data: DataSettings, store: Store, job: Job | None) -> State:
    if store.dataset_record(data).exists():
        return State("done")
    return _unfinished(store.dataset_lock(data), store.dataset_log(data), job)


def _unfinished(lock: Path, log: Path | None, job: Job | None, step: int = 0) -> State:
    if is_locked(lock) or (job and job.state == "RUNNING"):
        return State("running", step, job=job)
    if job:
        return State("queued", step, job=job)
    if not (log and log.exists()):
        return State("left", step)
    text = log.read_text(errors="replace")
    if not text or _FAILED.search(text):
        return State("failed", step, log)
    # A log outlives the result of its job, which the user may have deleted.
    return State("left", step) if _FINISHED.search(text) else State("dead", step, log)


def status_text(study: Study, store: Store) -> str:
    records = Records(study, store)
    records.check()
    results = Results(records)
    answer = jobs_of(Path()) if USED_HERE.exists() else {}
    jobs = answer or {}
    states = {
        n: _run_state(run, store.run(run), jobs.get(wildcards.slurm_label(run)))
        for n, run in study.runs.items()
    }
    datasets = {n: _dataset_state(data, store, jobs.get(n)) for n, data in study.datasets.items()}

    def counts(label: str, runs: list[Run]) -> list[str]:
        words = Counter(states[run.name].word for run in runs)
        published = sum(map(store.is_published, runs))
        numbers = [len(runs), *(words[w] for w in WORDS), published]
        return [label, *map(str, numbers)]

    rows = [counts(name, output.runs) for name, output in study.outputs.items() if output.rows]
    header = ["output", "runs", *WORDS, "published"]
    blocks = [
        f"{study.name}: {study.title}\n{notice(study)}".strip(),
        to_text(DataFrame([*rows, counts("all", list(study.runs.values()))], columns=header)),
        _cost(results, states),
        "Slurm did not answer, so queued jobs are not known." if answer is None else "",
        *_problems(results, store, datasets | states),
    ]
    return "\n\n".join(filter(None, blocks))


def _cost(results: Results, states: dict[str, State]) -> str:
    left = [
        (run.cell, 1 - states[name].step / run.cell.training.steps)
        for name, run in results.study.runs.items()
        if states[name].step < run.cell.training.steps
    ]
    if not left:
        return "Nothing is left to train."
    steps = round(sum(share * cell.training.steps for cell, share in left))

    def total(seconds: Callable[[Cell], float]) -> str:
        return estimates.duration(sum(share * seconds(cell) for cell, share in left))

    lines = [f"Left to train: {len(left)} run(s), {steps:,} steps."]
    may_run = not any(untrusted_marker(cell.model.folder) for cell, _ in left)
    if may_run and _is_small_and_on_a_cpu(results.study):
        from sqoop.training.step_timing import run_seconds_here

        here = run_seconds_here(cell for cell, _ in left)
        time = total(lambda cell: here[cell.name])
        return f"{lines[0]}\nOn one core of this machine: {time}, from a few steps timed just now."
    for speeds in dict.fromkeys([*measured_speeds(), *estimates.gpu_speeds()]):
        if speeds.device == "cuda":
            work, jobs = (
                total(partial(seconds, speeds=speeds))
                for seconds in (estimates.gpu_work_seconds, estimates.gpu_seconds)
            )
            time = f"{work} with `sqoop work`, or {jobs} as Snakemake's jobs"
        else:
            time = total(speeds.seconds)
        basis = f"{len(speeds.steps)} model(s) timed {speeds.method}"
        lines.append(f"On {speeds.hardware}: {time}, from {basis}.")
    for hardware, runs in results.runs.groupby("hardware"):
        if seconds := seconds_at_pace(results.study, runs, [cell for cell, _ in left]):
            lines.append(
                f"At the pace of {len(runs)} finished run(s) on {hardware}: {total(seconds)}."
            )
    return "\n".join(lines)


def _is_small_and_on_a_cpu(study: Study) -> bool:
    objects = all(cell.training.input == "objects" for cell in study.cells.values())
    generated = not any(data.source for data in study.datasets.values())
    return objects and generated and study.execution.device == "cpu" and bool(find_spec("torch"))


def _problems(results: Results, store: Store, states: dict[str, State]) -> list[str]:
    study = results.study

    def entries(word: str) -> list[str]:
        return [_entry(name, state) for name, state in states.items() if state.word == word]

    resumes = "The same snakemake command goes on from the last checkpoint:"
    lists = {
        "Running:": entries("running"),
        "Queued:": entries("queued"),
        f"Failed or interrupted. {resumes}": entries("failed"),
        f"Dead: killed outright, out of memory or on a lost node. {resumes}": entries("dead"),
        "Being rerun. The earlier record shows until there is a new one:": [
            name
            for name, run in study.runs.items()
            if states[name].word != "done" and store.run(run).shown_record()
        ],
        "Duplicates of records. They are not counted:": list(map(str, results.records.copies)),
        "Diverged. These count as results:": list(
            results.runs.query("status == 'diverged' and origin != 'published'").run
        ),
        OUTDATED_WARNING: results.records.outdated,
    }
    return ["\n  ".join([title, *found]) for title, found in lists.items() if found]


def _entry(name: str, state: State) -> str:
    if state.log:
        lines = state.log.read_text(errors="replace").strip().splitlines()
        last = lines[-1] if lines else "(empty: the job did not start, or the disk is full)"
        kept = every_attempt(state.log)
        more = f"\n    every attempt: {kept}" if kept.exists() else ""
        return f"{name}\n    log: {state.log}\n    {last}{more}"
    words = [name, f"saved at step {state.step:,}" if state.step else ""]
    if state.job:
        words += [f"job {state.job.id}", "" if state.job.reason == "None" else state.job.reason]
    return "  ".join(filter(None, words))
