"""Train cells on seeds from 100 up, and show their error on seen pairs alone.

Held-out pairs are dropped from the dataset before training, so they cannot steer a choice.
"""

import argparse
import sys
import time
from dataclasses import replace

import checkout  # noqa: F401
from sqoop.config.loading import load_factory
from sqoop.config.study_files import parse_assignments
from sqoop.data.dataset import Dataset
from sqoop.errors import SqoopError
from sqoop.store.folders import Store
from sqoop.study.fields import Field, pick
from sqoop.study.grid import Row
from sqoop.study.runs import Run
from sqoop.study.settings import Execution
from sqoop.training import stages
from sqoop.training.batches import BatchOrder
from sqoop.training.evaluation import Scorer
from sqoop.training.machine import prepare_device
from sqoop.training.step_selection import build_stepper

FIRST_SEED = 100


def seen_errors(run: Run, execution: Execution, enough: float) -> dict[int, float]:
    """By step, until one is under `enough`."""
    store, settings = Store(), run.cell.training
    path = store.dataset(run.cell.data)
    whole = Dataset.load(path) if path.exists() else stages.generate(run.cell.data, store)
    parts = whole.for_training().parts
    dataset = replace(whole, parts={name: parts[name] for name in ("train", "val_seen")})
    device = prepare_device(execution)
    stepper = build_stepper(run, dataset, device, execution)
    scorer = Scorer(dataset, dataset.part("val_seen"), device, settings.input)
    order, errors = BatchOrder(len(stepper.rows), settings.batch_size, run.seed), {}
    for step in range(1, settings.steps + 1):
        stepper.queue(order.batches(step - 1, 1))
        stepper()
        if step % settings.validate_every == 0 or step == settings.steps:
            errors[step] = scorer.error(scorer.logits(stepper.model))
            if errors[step] < enough:
                break
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="+")
    add("--study", default="mini")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a key of the study")
    add("--rhs", nargs="+", type=int, default=[1, 18, 35])
    add("--seeds", nargs="+", default=[FIRST_SEED])
    add("--p0", type=float)
    add("--variant", default="")
    add("--enough", type=float, default=0, metavar="PERCENT", help="stop a run under this error")
    args = parser.parse_args()
    factory, execution = load_factory(args.study, parse_assignments(args.set))
    variant = pick(args.variant, factory.variants, "--variant")
    for name in [pick(name, factory.models, "model") for name in args.models]:
        p0 = {} if args.p0 is None else {"model.p0": args.p0}
        for cell in (factory.cell(name, {"data.rhs": rhs} | p0, variant) for rhs in args.rhs):
            for seed in Field((), FIRST_SEED).read(args.seeds, "--seeds"):
                start = time.process_time()
                errors = seen_errors(Run(cell, seed), execution, args.enough)
                print(
                    f"{Row(cell, variant, ()).title}, seed {seed}, {max(errors)} steps in "
                    f"{time.process_time() - start:.0f} s:",
                    *(f"{error:.1f}" for error in errors.values()),
                    flush=True,
                )


if __name__ == "__main__":
    try:
        main()
    except SqoopError as error:
        sys.exit(f"Error: {error}")
