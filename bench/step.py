"""Milliseconds a training step, plain and fast: python bench/step.py [MODEL ...]"""

import argparse
import logging
import time
from dataclasses import replace

import torch

from sqoop.data.generator import generate
from sqoop.study.cost import step_flops
from sqoop.study.loading import load_study
from sqoop.training import machine
from sqoop.training.batches import BatchOrder
from sqoop.training.loop import build_stepper
from sqoop.training.step import WINDOW, Stepper


def seconds_a_step(stepper: Stepper, steps: int) -> float:
    batches = BatchOrder(len(stepper.rows), stepper.settings.batch_size, 0).batches(0, steps)
    stepper.queue(batches)
    stepper.loss_sum.item()  # waits for the device
    start = time.perf_counter()
    for _ in batches:
        stepper()
    stepper.loss_sum.item()
    return (time.perf_counter() - start) / steps


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", nargs="*", help="default: every model of the study")
parser.add_argument("--study", default="paper")
parser.add_argument("--paths", nargs="+", default=["plain", "fast"], choices=["plain", "fast"])
parser.add_argument("--seconds", type=float, default=3, help="to spend timing each")
parser.add_argument("--profile", action="store_true", help="also list the costliest kernels")
args = parser.parse_args()
logging.basicConfig()

study = load_study(args.study)
device = machine.prepare_device(study.execution)
runs = {}
for run in study.runs.values():
    runs.setdefault(run.cell.model.name, run)
dataset = generate(replace(next(iter(study.datasets.values())), train_examples=20_000))
print(machine.describe(device))
print(f"{'model':20} {'step':26} {'set-up s':>8} {'ms/step':>9} {'GFLOP/s':>9}")
for name in args.models or runs:
    for path in args.paths:
        start = time.perf_counter()
        stepper = build_stepper(runs[name], dataset, device, path == "fast")
        setup = time.perf_counter() - start
        seconds_a_step(stepper, 1)
        count = min(WINDOW, max(1, int(args.seconds / seconds_a_step(stepper, 1))))
        step = seconds_a_step(stepper, count)
        rate = step_flops(runs[name].cell) / step / 1e9
        print(
            f"{name:20} {stepper.mode.name:26} {setup:8.1f} {1000 * step:9.2f} {rate:9.0f}",
            flush=True,
        )
        if args.profile:
            with torch.profiler.profile() as profile:
                seconds_a_step(stepper, 3)
            key = "self_device_time_total" if device.type == "cuda" else "self_cpu_time_total"
            print(profile.key_averages().table(sort_by=key, row_limit=15))
