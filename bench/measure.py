"""One measurement of bench/step.py. Each has a process to itself."""

import logging
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from baseline import Baseline
from isolation import peak_bytes
from sqoop.data.dataset import Dataset
from sqoop.data.generator import generate
from sqoop.fast import accelerate
from sqoop.fast.native import calls
from sqoop.host import usable_cores
from sqoop.models import instantiate
from sqoop.study.runs import Run
from sqoop.study.settings import TILE, Execution
from sqoop.training import machine
from sqoop.training.batches import BatchOrder
from sqoop.training.concurrent_runs import make_lanes
from sqoop.training.modes import Mode, Stepper
from sqoop.training.step import WINDOW, batch_loss
from sqoop.training.step_selection import build_stepper

ROUNDS = 3


def _timer(step: Callable[[], object], device: torch.device, reset: Callable[[], object]) -> Any:
    def seconds_a_step(count: int) -> float:
        reset()
        if device.type == "cuda":
            torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            step()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    return seconds_a_step


def _rounds(seconds_a_step: Callable[[int], float], seconds: float) -> list[float]:
    """After a warm-up, a few equal rounds that together take about `seconds`."""
    count = min(WINDOW, max(1, int(seconds / ROUNDS / seconds_a_step(1))))
    return [seconds_a_step(count) for _ in range(ROUNDS)]


def limits(execution: Execution) -> dict[str, Any]:
    """The machine, with the best rates of arithmetic and of copying of its GPU or of one core.

    Matrix products and convolutions come from different libraries, and either can be the faster.
    """
    device = machine.prepare_device(replace(execution, threads=1))
    side, dtype = (8192, torch.bfloat16) if device.type == "cuda" else (2048, torch.float32)
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    pictures, kernels = (
        torch.randn(shape, device=device, dtype=dtype).to(memory_format=torch.channels_last)
        for shape in ((side**2 // 2**18, 256, 34, 34), (256, 256, 3, 3))
    )
    source, target = torch.ones(2, 2**26, device=device)

    def best_seconds(work: Callable[[], object]) -> float:
        return min(_rounds(_timer(work, device, lambda: None), 1))

    def rate(work: Callable[[], object]) -> float:
        return counted_flops(work) / best_seconds(work)

    works = (lambda: matrix @ matrix, lambda: torch.conv2d(pictures, kernels))
    return machine.describe(device) | {
        "flops_per_second": max(map(rate, works)),
        "bytes_per_second": 2 * source.nbytes / best_seconds(lambda: target.copy_(source)),
    }


def counted_flops(work: Callable[[], object]) -> int:
    """In the convolutions and matrix products of `work`, as torch and the kernels count them."""
    before = calls.flops()
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() + calls.flops() - before


def static_flops(run: Run, mode: Mode) -> int | None:
    """Of a step that cannot be watched, because it is compiled or replayed."""
    if mode.triton:
        return None
    data, (channels, side), input = run.cell.data, run.cell.input_shape, run.cell.training.input
    with torch.device("meta"):
        model = instantiate(run.cell.model, data.symbols + 4, side, channels)
        accelerate(model, mode.swaps(torch.device("meta")))
        rows = torch.empty(run.cell.training.batch_size, 3 * data.objects + 2, dtype=torch.uint8)
        scenes = rows, torch.empty(data.symbols, TILE * TILE), data.image_size
        return counted_flops(lambda: batch_loss(model, *scenes, input).backward())


def _stepper(
    run: Run, path: str, dataset: Dataset, device: torch.device, execution: Execution
) -> Stepper:
    if path in ("fast", "all-cores", "together"):
        return build_stepper(run, dataset, device, execution)
    plain = build_stepper(run, dataset, device, Execution(path="plain"))
    if path == "plain":
        return plain
    on_gpu = device.type == "cuda"
    mode = Mode(bf16=on_gpu, compiled=True, graphed=on_gpu)
    return Stepper(plain.model, plain.rows, plain.atlas, plain.image_size, plain.settings, mode)


def measure(
    run: Run,
    path: str,
    execution: Execution,
    cache: str,
    seconds: float,
    together: int,
    profile: bool,
    wait: Callable[[], object] = lambda: None,
) -> dict[str, Any]:
    """With no `seconds`, only the set-up is timed. With no `cache`, the usual one is used.

    `wait` comes between the set-up and the timing, and may hold that until the device is free.
    """
    logging.basicConfig()
    threads = (execution.threads or usable_cores()) if path == "all-cores" else 1
    execution = replace(execution, threads=threads)
    if cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        os.environ["TRITON_CACHE_DIR"] = f"{cache}/triton"
    dataset = generate(replace(run.cell.data, train_examples=20_000, test_per_question=2))
    if path == "baseline":  # with torch's defaults, and none of sqoop's set-up
        device = torch.device("cuda" if machine.uses_gpu(execution) else "cpu")
        torch.set_num_threads(1)
        torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    else:
        device = machine.prepare_device(execution)
    on_gpu, start = device.type == "cuda", time.perf_counter()
    lanes, steppers = make_lanes(device, together if path == "together" else 1), []
    if path != "baseline":
        for seed, lane in enumerate(lanes):
            with lane():
                steppers.append(_stepper(replace(run, seed=seed), path, dataset, device, execution))
    steps = steppers or [Baseline(run, dataset, device)]
    batches = BatchOrder(len(dataset.part("train")), run.cell.training.batch_size, 0).batches(
        0, WINDOW
    )

    def reset() -> None:
        for stepper, lane in zip(steppers, lanes, strict=False):
            with lane():
                stepper.queue(batches)

    def one_step_each() -> None:
        for step, lane in zip(steps, lanes, strict=True):
            with lane():
                step()

    seconds_a_step = _timer(one_step_each, device, reset)
    seconds_a_step(1)
    mode = steppers[0].mode if steppers else Mode()
    found = {"step": mode.name if steppers else path, "setup_seconds": time.perf_counter() - start}
    if not seconds:
        return found
    wait()
    times = [1000 * s / len(lanes) for s in _rounds(seconds_a_step, seconds)]
    peak = torch.cuda.max_memory_reserved() if on_gpu else peak_bytes()
    if profile:
        with torch.profiler.profile() as profiler:
            seconds_a_step(3)
        key = "self_device_time_total" if on_gpu else "self_cpu_time_total"
        print(profiler.key_averages().table(sort_by=key, row_limit=20), flush=True)
    hidden = mode.compiled or mode.graphed
    reset()
    return found | {
        "runs": len(lanes),
        "threads": threads,
        "ms": statistics.median(times),
        "ms_range": [min(times), max(times)],
        "peak_gb": peak / 1e9 / len(lanes),
        "flops": static_flops(run, mode) if hidden else counted_flops(steps[0]),
    }
