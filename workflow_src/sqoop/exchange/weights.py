"""Put the chosen weights of a published run into `results/published/weights/`."""

from dataclasses import replace
from pathlib import Path

import torch

from sqoop.errors import SqoopError
from sqoop.storage import read_json, write_json
from sqoop.store.folders import RunFolder, Store
from sqoop.study.extras import USUAL_VIEW, Extras, with_extras
from sqoop.study.runs import Cell, Run
from sqoop.training.checkpoint import group, load_checkpoint, save_checkpoint
from sqoop.training.extra_results import extra_results
from sqoop.training.run_context import own_dataset
from sqoop.training.stored_run import StoredRun


def publish_weights(folder: RunFolder, store: Store) -> Path:
    """Write the weights that are best on `val`, and return their file."""
    history, tensors = load_checkpoint(folder.weights)
    run = Run(Cell.from_json(history.settings), history.seed)
    record = store.published_run(run)
    if not record.exists() or read_json(record, "run-record")["training"] != history.stretches:
        raise SqoopError(
            f"{folder.path} is not the training behind a published record. Publish its record "
            "first, with `sqoop pack` and `sqoop publish`."
        )
    # Vectors take little room, and a running variance can be too small for half precision.
    chosen = {f"val.{k}": t.half() if t.ndim > 1 else t for k, t in group(tensors, "val").items()}
    if not chosen or not all(tensor.isfinite().all() for tensor in chosen.values()):
        raise SqoopError(f"{run.name} has no chosen weights that half precision can hold.")
    best = history.best["val"]
    published = replace(history, status="published", step=best["step"], best={"val": best})
    path = RunFolder(store.root / "published" / "weights" / run.name).weights
    save_checkpoint(path, published, chosen)
    if run.cell.model.has_modules and not (run.cell.data.source_digest or run.cell.model.own_class):
        publish_view(path, store)
    return path


def publish_view(weights: Path, store: Store) -> None:
    """Add the usual view of these published weights to their published record, for the page."""
    stored = StoredRun(weights, own_dataset(weights, store), torch.device("cpu"))
    record = read_json(store.published_run(stored.run), "run-record")
    record = with_extras(record, extra_results(stored, Extras(views=(USUAL_VIEW,))))
    write_json(store.root / "published" / "runs" / f"{stored.run.name}.json", "run-record", record)
