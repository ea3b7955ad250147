"""Put the chosen weights of a published run into `results/published/weights/`."""

from dataclasses import replace
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.storage import read_json
from sqoop.study.layout import Layout, RunFolder
from sqoop.study.runs import Cell, Run
from sqoop.training.checkpoint import group, load_checkpoint, save_checkpoint


def publish_weights(folder: RunFolder, layout: Layout) -> Path:
    """Write the weights that are best on `val`, and return their file."""
    history, tensors = load_checkpoint(folder.weights)
    run = Run(Cell.from_json(history.settings), history.seed)
    record = layout.published_run(run)
    if not record.exists() or read_json(record, "run-record")["training"] != history.segments:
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
    path = RunFolder(layout.root / "published" / "weights" / run.name).weights
    save_checkpoint(path, published, chosen)
    return path
