"""How far the plain and the fast step's fp32 gradients are from float64's, tensor by tensor.

Each trial has its own first weights and batch. An error is |gradient - exact| / |exact|. The exact
gradient is the fast step's in float64, which the tests hold to the plain step's.
"""

import argparse
import copy
from dataclasses import replace

from pandas import DataFrame
from torch import Tensor, nn

import checkout  # noqa: F401
from sqoop.config.loading import load_study
from sqoop.data.drawing import Batch, draw, ink, pack
from sqoop.data.generator import generate
from sqoop.fast import accelerate
from sqoop.models.protocols import logits_of
from sqoop.study.fields import pick
from sqoop.study.runs import Run
from sqoop.study.settings import Execution
from sqoop.training.batches import BatchOrder
from sqoop.training.machine import prepare_device
from sqoop.training.step import first_model
from step import model_runs


def gradients(model: nn.Module, batch: Batch) -> dict[str, Tensor]:
    images = batch.images.to(next(model.parameters()).dtype)
    logits = logits_of(model(images, batch.questions))
    nn.functional.cross_entropy(logits, batch.answers).backward()
    return {name: parameter.grad for name, parameter in model.named_parameters()}


def errors(run: Run, trials: int) -> DataFrame:
    """A row for each trial and tensor, with the error of each path."""
    device, cell, lines = prepare_device(Execution(device="cpu")), run.cell, []
    dataset = generate(replace(cell.data, train_examples=20_000, test_per_question=2))
    rows, atlas = pack(dataset.part("train"), device), ink(dataset, device)
    for seed in range(trials):
        (picked,) = BatchOrder(len(rows), cell.training.batch_size, seed).batches(0, 1)
        batch = draw(rows[picked], atlas, cell.data.image_size, cell.training.input)
        model = first_model(replace(run, seed=seed), dataset, device)
        exact = gradients(accelerate(copy.deepcopy(model).double()), batch)
        plain, fast = gradients(copy.deepcopy(model), batch), gradients(accelerate(model), batch)
        for name, true in exact.items():
            off = [float((found[name] - true).norm() / true.norm()) for found in (plain, fast)]
            lines.append([seed, name, *off])
    return DataFrame(lines, columns=["trial", "tensor", "plain", "fast"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="tree-residual")
    parser.add_argument("--study", default="paper")
    parser.add_argument("--trials", type=int, default=15)
    args = parser.parse_args()
    runs = model_runs(load_study(args.study))
    found = errors(runs[pick(args.model, runs, "model")], args.trials)
    medians = found.groupby("tensor", sort=False)[["plain", "fast"]].median()
    medians["fast / plain"] = medians.fast / medians.plain
    print("The median error of each tensor:", medians.to_string(float_format="%.3g"), sep="\n")
    for path, other in (("fast", "plain"), ("plain", "fast")):
        trials = found[found[path] > 3 * found[other]].trial.nunique()
        print(
            f"The {path} path's largest error is {found[path].max():.1e}. In {trials} of "
            f"{args.trials} trials, some tensor is over three times as far off as on the other."
        )


if __name__ == "__main__":
    main()
