"""Choose the fastest way to step that works here and agrees with the plain step."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import torch

from sqoop.data.dataset import Dataset
from sqoop.data.drawing import draw, ink, pack
from sqoop.errors import in_one_line
from sqoop.fast import gpu
from sqoop.storage import Array
from sqoop.store.code_digest import code_of
from sqoop.study.runs import Run
from sqoop.study.settings import Execution
from sqoop.training.batches import BatchOrder
from sqoop.training.machine import has_native_bf16
from sqoop.training.modes import PLAIN, Mode, Stepper
from sqoop.training.self_check import (
    CHECK_STEPS,
    Trial,
    require_agreement,
    require_same_scores,
    settle_statistics,
    take_trial,
)
from sqoop.training.step import first_model

log = logging.getLogger(__name__)

# With fewer pixels than this in a batch, the lean step costs a CPU more time than it saves.
LEAN_FROM = 2**15
CHECK_EXAMPLES = 8  # the batch size at which an uncompiled step is compared with the plain one
Build = Callable[[Mode, int], Stepper]  # from a mode and a batch size, at the first weights


@dataclass
class Attempts:
    """The modes that have failed in this process, for the model and sizes that it last built."""

    shape: object = None
    failed: set[Mode] = field(default_factory=set)


_latest = Attempts()


def build_stepper(
    run: Run, dataset: Dataset, device: torch.device, execution: Execution, check: bool = True
) -> Stepper:
    """The run's freshly initialised model, ready to step in the fastest mode allowed."""
    cell, size = run.cell, dataset.settings.image_size
    first_weights = first_model(run, dataset, device).state_dict()
    batch_size = cell.training.batch_size
    rows, atlas = pack(dataset.part("train"), device), ink(dataset, device)

    def build(mode: Mode, batch_size: int) -> Stepper:
        # The model is built anew, because a copy's hooks would go on referring to the original.
        twin = first_model(run, dataset, device)
        twin.load_state_dict(first_weights)
        return Stepper(twin, rows, atlas, size, replace(cell.training, batch_size=batch_size), mode)

    tiny = cell.training.input == "pixels" and batch_size * size**2 < LEAN_FROM
    modes = fast_modes(device, execution, tiny)
    if code_of(cell.model).edits_sqoop:
        modes = _without_lean(modes)
    if not modes or not check:
        return build([*modes, PLAIN][0], batch_size)
    batches = BatchOrder(len(rows), batch_size, run.seed).batches(0, CHECK_STEPS)
    shape = cell.model, batch_size, cell.input_shape, size, atlas.shape, rows.shape[1]
    return fast_stepper(build, modes, batches, shape)


def fast_modes(device: torch.device, execution: Execution, tiny: bool = False) -> list[Mode]:
    """The modes to try before the plain one, fastest first.

    `tiny` says that a batch has fewer than `LEAN_FROM` pixels.
    """
    if execution.path == "plain":
        return []
    on_gpu, bf16 = device.type == "cuda", execution.precision == "bf16"
    if execution.precision == "auto":
        bf16 = on_gpu and has_native_bf16(device)
    elif bf16 and not has_native_bf16(device):
        log.warning(
            "This %s has no bf16 arithmetic of its own, so execution.precision: bf16 is emulated, "
            "and far slower than fp32. Remove that setting here.",
            "GPU" if on_gpu else "CPU",
        )
    compiled, lean = Mode(bf16, compiled=True), Mode(bf16, lean=True)
    if on_gpu:
        whole = replace(compiled, graphed=True)
        graphed = [replace(whole, lean=True), whole, replace(lean, graphed=True)]
        if not gpu.suits_card(device):
            return [*graphed, compiled]
        best = replace(whole, lean=True, triton=True)
        uncompiled, ungraphed = replace(best, compiled=False), replace(best, graphed=False)
        return [best, uncompiled, *graphed, ungraphed, compiled]
    if execution.path == "fast":
        return [replace(compiled, lean=True), compiled]
    return [lean] if bf16 or not tiny else []


def _without_lean(modes: list[Mode]) -> list[Mode]:
    """The same modes without their lean forms, for a run whose sqoop code was edited.

    The lean forms compute the models and optimiser as they ship, and would ignore the edit.
    """
    if any(mode.lean for mode in modes):
        log.warning(
            "sqoop's models or trainer were edited, so this run takes no shortcuts and is slower. "
            "A model of your own keeps them for the layers that it uses unchanged."
        )
    kept = dict.fromkeys(replace(mode, lean=False, triton=False) for mode in modes)
    return [mode for mode in kept if mode != PLAIN]


def fast_stepper(build: Build, modes: Sequence[Mode], batches: Array, shape: object) -> Stepper:
    """A stepper in the first of `modes` that builds and passes its check.

    `batches` is [steps, batch size] indices of the examples to check with. `shape` is any value
    that identifies the model and its sizes. Consecutive runs with an equal `shape` share one
    compilation, and skip the modes that have already failed.
    """
    if shape != _latest.shape:
        if any(mode.compiled for mode in modes):
            # torch stops compiling after a few different models, unless its cache is cleared.
            torch.compiler.reset()
        _latest.shape, _latest.failed = shape, set()
    modes, batch_size = [mode for mode in modes if mode not in _latest.failed], batches.shape[1]
    if not modes:
        return build(PLAIN, batch_size)
    # Uncompiled modes are checked on a few examples, because the plain step on a whole batch would
    # need more memory than the run itself. A compiled mode is tied to its batch size.
    if not any(mode.compiled or mode.graphed for mode in modes):
        batches = batches[:, :CHECK_EXAMPLES]
    # An error in the plain step is the model's own, so it is raised and causes no fallback.
    plain, batches = _plain_trial(build, batches)
    examples, settled = batches.shape[1], build(PLAIN, batches.shape[1])
    scenes = settled.rows[batches[0]], settled.atlas, settled.image_size, settled.settings.input
    batch = draw(*scenes)
    settle_statistics(settled.model, batch)

    @cache
    def rounded(bf16: bool) -> Trial:
        """The plain step's trial in this precision, which shows how much rounding to allow."""
        return take_trial(build(Mode(bf16), examples), batches) if bf16 else plain

    def checked(mode: Mode) -> Stepper:
        """A stepper in `mode` for whole batches. Raises if it disagrees with the plain step.

        As a function of its own, it frees a rejected stepper's memory before the next is built.
        """
        reference, stepper = rounded(mode.bf16), build(mode, examples)
        require_agreement(take_trial(stepper, batches), plain, reference)
        if mode.lean:  # Validation runs other kernels than a step does.
            with stepper.rehearsal():
                stepper.model.load_state_dict(settled.model.state_dict())
                require_same_scores(stepper.model, settled.model, batch)
        if examples == batch_size:
            return stepper
        del stepper
        return build(mode, batch_size)

    for mode in modes:
        try:
            return checked(mode)
        except Exception as error:  # Compilers and drivers raise errors of every type.
            _latest.failed.add(mode)
            log.warning(
                "The %s step cannot be used (%s: %s). Falling back to a slower one.",
                mode.name,
                type(error).__name__,
                in_one_line(error),
            )
    return build(PLAIN, batch_size)


def _plain_trial(build: Build, batches: Array) -> tuple[Trial, Array]:
    """The plain step's trial, and its batches, which are halved until it fits in memory.

    It needs several times the memory of a fast step, which a small GPU or a MIG slice may lack.
    """
    while True:
        examples = batches.shape[1]
        try:
            return take_trial(build(PLAIN, examples), batches), batches
        except torch.OutOfMemoryError:
            if examples < 4:
                raise
        batches = batches[:, : examples // 2]
        log.info("The plain step does not fit, so the check takes %d examples.", examples // 2)
