"""Single stages on paths of the user's choice."""

import shlex
from dataclasses import replace
from pathlib import Path

from pandas import DataFrame

from sqoop.commands.asked import Asked
from sqoop.data.dataset import Dataset
from sqoop.data.generator import generate
from sqoop.data.opening import open_dataset
from sqoop.errors import SqoopError
from sqoop.exhibits.formats import to_text
from sqoop.pipeline import stages
from sqoop.pipeline.jobs import guard_cpu
from sqoop.pipeline.locks import holding
from sqoop.pipeline.preflight import check_extras
from sqoop.storage import read_json, write_json
from sqoop.study.layout import Layout, RunFolder
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import DataSettings, Execution
from sqoop.training.checkpoint import load_checkpoint
from sqoop.training.loop import check_same_run
from sqoop.training.machine import prepare_device
from sqoop.training.record import StoredRun

_SELECTIONS = {"val": "best on val", "val_seen": "best on val_seen", "last": "last"}


def train(cell: Cell, seed: int, data: Path, out: Path, execution: Execution, asked: Asked) -> None:
    check_extras(execution)
    dataset, folder = open_dataset(data), RunFolder(out)
    asked.check_data(dataset.settings, data)
    cell.model.check(dataset.settings.image_size)
    run = Run(replace(cell, data=dataset.settings), seed)
    if folder.weights.exists():
        history, _ = load_checkpoint(folder.weights)
        check_same_run(history.settings, history.seed, run, folder)
    elif folder.record.exists():
        record = read_json(folder.record, "run-record")
        check_same_run(record["settings"], record["seed"], run, folder)
    else:
        guard_cpu([run], execution, "--allow-cpu")
    if not stages.train([(run, folder)], lambda: dataset, execution):
        raise SqoopError(f"Interrupted. The same command resumes from {folder.checkpoint}.")
    print("Score it with: sqoop evaluate", shlex.join([str(out), "--data", str(data)]))


def evaluate(
    path: Path,
    data: Path | None,
    part: str | None,
    out: Path | None,
    execution: Execution,
    model_folder: str,
    asked: Asked,
) -> None:
    """Print a run's scores. On its own test set, a finished run also gets its record."""
    folder = RunFolder(path if path.is_dir() else path.parent)
    if path.is_dir():
        unfinished = folder.checkpoint.exists() and not folder.weights.exists()
        path = folder.checkpoint if unfinished else folder.weights
    dataset = open_dataset(data) if data else own_dataset(path, Layout())
    asked.check_data(dataset.settings, data or "the run's own dataset")
    lean = execution.path != "plain"
    stored = StoredRun(path, dataset, prepare_device(execution), model_folder, lean)
    asked.check_run(stored.run.cell, "the run was trained with")
    part = part or next(p for p in ("test", "val", *dataset.parts) if p in dataset.parts)
    scores = {name: stored.scores(part)[name] for name in stored.history.selections}
    rows = [
        [_SELECTIONS[name], f"{s['step']:,}", f"{s['error_pct']:.2f}", f"{s['loss']}"]
        for name, s in scores.items()
    ]
    print(f"{stored.run.name} on {len(dataset.part(part)):,} examples of {part}")
    print(to_text(DataFrame(rows, columns=["weights", "step", "error (%)", "loss"])))
    if out:
        content = {"run": stored.run.name, "dataset": dataset.checksum, "part": part}
        write_json(out, "evaluation", content | {"scores": scores})
    is_whole_run = path == folder.weights and stored.history.status != "published"
    if is_whole_run and stored.history.dataset["checksum"] == dataset.checksum:
        with holding(folder):
            if not folder.record.exists():
                write_json(folder.record, "run-record", stored.record())
        print(f"Record: {folder.record}")


def own_dataset(checkpoint: Path, layout: Layout) -> Dataset:
    history, _ = load_checkpoint(checkpoint)
    settings = DataSettings(**history.settings["data"])
    if layout.dataset(settings).exists():
        return Dataset.load(layout.dataset(settings))
    if settings.source_digest:
        raise SqoopError(f"{checkpoint} was trained on a dataset from disk. Name it with --data.")
    return generate(settings)
