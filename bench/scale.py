"""Time and memory at ten times the examples: python bench/scale.py [EXAMPLES]"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import checkout  # noqa: F401
from isolation import alone, peak_bytes
from sqoop.config.loading import load_study
from sqoop.cost.order import work_order
from sqoop.data.dataset import Dataset
from sqoop.store.folders import Store
from sqoop.study.settings import Execution
from sqoop.training import stages


def stage(name: str, examples: int, root: str) -> tuple[float, int]:
    """`train` is all that a run does before its first validation, with three steps."""
    run, store = work_order(load_study())[0], Store(Path(root))
    data = replace(run.cell.data, train_examples=examples)
    run, start = replace(run, cell=replace(run.cell, data=data)), time.perf_counter()
    if name == "generate":
        stages.generate(data, store)
    else:
        from sqoop.training.loop import Trainer
        from sqoop.training.machine import prepare_device

        dataset, device = Dataset.load(store.dataset(data)), prepare_device(Execution())
        trainer = Trainer(run, dataset, store.run(run), Execution(), device)
        for step in trainer.steps(lambda: False, 0):
            if step == 3:
                break
    return time.perf_counter() - start, peak_bytes()


if __name__ == "__main__":
    examples = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        for name in ("generate", "train"):
            (t1, m1), (t2, m2) = (alone(stage, name, n * examples, folder) for n in (1, 10))
            print(
                f"{name}, {examples:,} and {10 * examples:,} examples: {t1:.1f} and {t2:.1f} s "
                f"(x{t2 / t1:.1f}), {m1 / 1e9:.2f} and {m2 / 1e9:.2f} GB (x{m2 / m1:.1f})",
                flush=True,
            )
