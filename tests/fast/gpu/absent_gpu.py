"""Compile every launch of some runs for a GPU that is not there, and print their shared memory.

    python absent_gpu.py CAPABILITY STUDY TITLE ...

A title is that of a row of the study, such as "MAC, rhs 1". No launch is carried out, so this needs
a process of its own in which Triton's interpreter is off.
"""

import json
import sys
from dataclasses import replace

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from sqoop.config.loading import load_study
from sqoop.data.drawing import ink, pack
from sqoop.data.generator import generate
from sqoop.fast.gpu import calls
from sqoop.training.modes import Mode, Stepper
from sqoop.training.step import first_model

capability, study, *titles = sys.argv[1:]
shared_bytes = {}


class AbsentGpu:
    get_current_device = get_current_stream = staticmethod(lambda *_: 0)
    get_current_target = staticmethod(lambda: GPUTarget("cuda", int(capability), 32))


def compile_only(self, *arguments, grid, warmup, launch=JITFunction.run, **options):
    kernel = launch(self, *arguments, grid=grid, warmup=True, **options)
    name = f"{self.fn.__module__.rpartition('.')[2]}.{kernel.name}"
    shared_bytes[name] = max(shared_bytes.get(name, 0), kernel.metadata.shared)
    if name == "drawing._draw":  # torch looks words and answers up, so they must be in range.
        for tensor in arguments[3:5]:
            tensor.zero_()


triton.runtime.driver.set_active(AbsentGpu())
JITFunction.run = compile_only
calls.is_on_card, calls.card = lambda tensor: True, lambda: divmod(int(capability), 10)
torch.set_flush_denormal(True)  # torch computes on whatever the unwritten outputs hold.
runs, cpu = {row.title: row.runs[0] for row in load_study(study).rows}, torch.device("cpu")
for run in (runs[title] for title in titles):
    dataset = generate(replace(run.cell.data, train_examples=2000, test_per_question=2))
    side = run.cell.data.image_size
    scenes = pack(dataset.part("train"), cpu), ink(dataset, cpu), side
    mode = Mode(bf16=True, lean=True, triton=True)
    model = Stepper(first_model(run, dataset, cpu), *scenes, run.cell.training, mode).model
    for batch in (256, 232):  # as in a validation on 1,000 examples
        with torch.no_grad():
            model.eval()(torch.zeros(batch, 3, side, side), torch.zeros(batch, 3).long())
print(json.dumps({"triton": triton.__version__, "shared_bytes": shared_bytes}))
