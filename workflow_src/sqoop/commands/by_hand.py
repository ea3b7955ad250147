"""`sqoop train` and `sqoop evaluate`: one stage, on paths of the user's choice."""

import logging
import os
import shlex
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from pandas import DataFrame

from sqoop.config.cell_factory import CellFactory
from sqoop.config.model_section import read_value
from sqoop.config.study_files import merge, user_path
from sqoop.config.training_section import read_training, resolve_training
from sqoop.data.dataset_sources import open_dataset
from sqoop.data.generator import training_pairs
from sqoop.data.held_out import asked_by, require_held_out
from sqoop.errors import SqoopError
from sqoop.exhibits.formats import to_text
from sqoop.storage import Json, read_json, write_json
from sqoop.store.earlier import make_current
from sqoop.store.folders import RunFolder, Store
from sqoop.store.locks import holding
from sqoop.store.outdated import require_current, stored_makers
from sqoop.study.fields import fields_of, mapping, read_section, refuse
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import DataSettings, Execution
from sqoop.training import stages
from sqoop.training.checkpoint import load_checkpoint
from sqoop.training.loop import check_same_run
from sqoop.training.machine import prepare_device
from sqoop.training.run_context import known_model, own_dataset
from sqoop.training.stored_run import StoredRun
from sqoop.training.study_checks import check_extras, guard_cpu

log = logging.getLogger(__name__)

_SELECTIONS = {"val": "best on val", "val_seen": "best on val_seen", "last": "last"}
_PAIRS = {"held_out": "held out", "seen": "seen in training"}


def train(cell: Cell, seed: int, data: Path, out: Path, execution: Execution, typed: Json) -> None:
    """Train one run in the folder `out`, or resume it. `typed` is what `--set` gave."""
    _check_keys(typed)
    _check_model(typed, cell, "--variant or --p0 gives")
    check_extras(execution)
    dataset, folder = open_dataset(data), RunFolder(out)
    _check_data(typed, dataset.settings, data)
    require_held_out(dataset.alphabet, asked_by(dataset), data)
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
    if work := folder.latest_work:
        require_current(cell.model, stored_makers(work), work, "Choose another folder.")
    if not stages.train([(run, folder)], lambda: dataset, execution):
        raise SqoopError(f"Interrupted. The same command resumes from {folder.checkpoint}.")
    folder.remove_checkpoint()
    print("Score it with: sqoop evaluate", shlex.join([str(out), "--data", str(data)]))


def evaluate(
    args: Namespace, execution: Execution, factory: CellFactory | None, typed: Json
) -> None:
    """Print the scores of `args.run`. On its own test set, a finished run also gets its record."""
    _check_keys(typed)
    path, data = args.run, args.data
    folder = RunFolder(path if path.is_dir() else path.parent)
    if path.is_dir():
        unfinished = folder.checkpoint.exists() and not folder.weights.exists()
        path = folder.checkpoint if unfinished else folder.weights
    dataset = open_dataset(data) if data else own_dataset(path, Store())
    _check_data(typed, dataset.settings, data or "the run's own dataset")
    model, lean = known_model(path, factory), execution.path != "plain"
    stored = StoredRun(path, dataset, prepare_device(execution), model, lean)
    _check_model(typed, stored.run.cell, "the run was trained with")
    part = args.part or next(p for p in ("test", "val", *dataset.parts) if p in dataset.parts)
    seen = _training_pairs(stored, args.trained_on)
    scores = {
        name: stored.scores(part)[name] | {"by_pairs": stored.scores_by_pairs(part, name, seen)}
        for name in stored.history.selections
    }
    print(f"{stored.run.name} on {len(dataset.part(part)):,} examples of {part}")
    print(_scores_text(scores))
    if args.out:
        content = {"run": stored.run.name, "dataset": dataset.checksum, "part": part}
        write_json(args.out, "evaluation", content | {"scores": scores})
    is_whole_run = path == folder.weights and stored.history.status != "published"
    if is_whole_run and stored.history.dataset["checksum"] == dataset.checksum:
        if folder.result == path and os.access(folder.path, os.W_OK):
            with holding(folder):
                if folder.result == path:
                    make_current(folder)
                    write_json(folder.record, "run-record", stored.record())
                    folder.remove_checkpoint()
        if folder.has_record:
            print(f"Record: {folder.record}")


def _scores_text(scores: dict[str, Json]) -> str:
    rows = [
        {"pairs": label, "examples": f"{found['examples']:,}", "weights": _SELECTIONS[name]}
        | {"step": f"{score['step']:,}", "error (%)": f"{found['error_pct']:.2f}"}
        | {"loss": f"{found['loss']}"}
        for kind, label in _PAIRS.items()
        for name, score in scores.items()
        if (found := score["by_pairs"].get(kind))
    ]
    return to_text(DataFrame(rows))


def _training_pairs(stored: StoredRun, trained_on: Path | None) -> list[str]:
    """The pairs that the run was trained on.

    Weights of release 0.3.0 do not list them, so there they are read from the run's dataset.
    """
    history, settings = stored.history, stored.run.cell.data
    if history.training_pairs:
        return history.training_pairs
    if not settings.source_digest:
        return training_pairs(settings)
    dataset = open_dataset(trained_on) if trained_on else stored.dataset
    if dataset.checksum == history.dataset["checksum"]:
        return dataset.training_pairs()
    if (record := Store().dataset_record(settings)).exists():
        return read_json(record, "dataset-record")["training_pairs"]
    raise SqoopError(
        f"{stored.path} does not say which pairs it was trained on, so seen and held-out ones "
        "cannot be told apart. Name the dataset that it was trained on with --trained-on."
    )


def _check_keys(typed: Json) -> None:
    """Refuse or warn of `--set` keys that mean something only for a whole study."""
    if "seeds" in typed:
        refuse("--set seeds", "this is one run. `sqoop train --seed N` chooses its seed.")
    for key in typed.keys() & {"title", "protocol", "outputs", "margins"}:
        log.warning("--set %s has no effect on a single run.", key)


def _check_data(typed: Json, data: DataSettings, source: object) -> None:
    """Refuse a `--set data.KEY` that the dataset contradicts."""
    given = mapping(typed.get("data"), "data")
    named = given.pop("source", None)
    if named and user_path(str(named)).resolve() != Path(str(source)).resolve():
        refuse("--set data.source", "is for a whole study. Name the dataset with --data.")
    fix = "Make such a dataset with `sqoop generate` and name it with --data, or drop this."
    wanted = read_section(given, fields_of(DataSettings), "data")
    _require_equal(wanted, vars(data), "data.", f"{source} has", fix)


def _check_model(typed: Json, cell: Cell, cause: str) -> None:
    """Refuse a `--set` of the model or its training that `cell` contradicts."""
    model, fix = cell.model, "Drop the --set."
    shared = mapping(typed.get("every_model"), "every_model")
    section = {key: value for key, value in shared.items() if key in model.defaults}
    section["training"] = mapping(typed.get("training"), "training")
    models = mapping(merge({"models": {model.name: section}}, typed)["models"], "models")
    options = mapping(models.get(model.name), model.name)
    options.pop("same_code", None)
    training = read_training(options.pop("training", None), "training")
    wanted = vars(resolve_training(cell.training, training, cell.data.rhs))
    _require_equal(wanted, vars(cell.training), "training.", cause, fix)
    wanted = {k: read_value(model, k, v, k) for k, v in options.items() if k in model.options}
    _require_equal(wanted, model.options, f"models.{model.name}.", cause, fix)


def _require_equal(wanted: Json, actual: Json, path: str, cause: str, fix: str) -> None:
    for key, value in wanted.items():
        if value != actual[key]:
            refuse(f"--set {path}{key}", f"asks for {value}, but {cause} {actual[key]}. {fix}")
