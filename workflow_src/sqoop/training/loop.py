"""Train one run to its end, or to the moment it is told to stop. Either way it can go on."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

import torch
from torch import Tensor, nn

from sqoop.data.dataset import Dataset, random_stream
from sqoop.errors import DamagedFileError, SqoopError
from sqoop.fast.usage import watching
from sqoop.storage import Json, write_json
from sqoop.store.code_digest import code_of
from sqoop.store.file_watch import files_entry
from sqoop.store.folders import RunFolder
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import Execution
from sqoop.training import machine
from sqoop.training.batches import BatchOrder
from sqoop.training.checkpoint import SELECTIONS, History, load_checkpoint, save_checkpoint
from sqoop.training.evaluation import Scorer, all_finite, finite
from sqoop.training.progress import Progress
from sqoop.training.shorter_runs import longest_shorter_run
from sqoop.training.step import WINDOW
from sqoop.training.step_selection import build_stepper
from sqoop.training.validation import Validation

log = logging.getLogger(__name__)


class Trainer:
    def __init__(
        self,
        run: Run,
        dataset: Dataset,
        folder: RunFolder,
        execution: Execution,
        device: torch.device,
    ) -> None:
        started = time.monotonic()
        self.run, self.folder, self.execution, self.device = run, folder, execution, device
        self.settings = run.cell.training
        self.sharers = 1  # how many runs are on the device now
        self._counted_to = started
        identity = {
            "checksum": dataset.checksum,
            "alphabet": dataset.alphabet,
            "image_size": dataset.settings.image_size,
        }
        self.history = History(run.cell.to_json(), run.seed, identity)
        saved = self._read_checkpoint()

        self.history.training_pairs = dataset.training_pairs()
        dataset = dataset.for_training()
        train = dataset.part("train")
        probe = train[random_stream(0, 2).permutation(len(train))[: self.settings.train_probe]]
        parts = {"val": dataset.part("val"), "val_seen": dataset.part("val_seen"), "train": probe}
        self.scorers = {
            name: Scorer(dataset, part, device, self.settings.input) for name, part in parts.items()
        }
        self.order = BatchOrder(len(train), self.settings.batch_size, run.seed)
        source = code_of(run.cell.model).digest  # before the self-check, which can take minutes
        self.stepper = build_stepper(run, dataset, device, execution)
        self.kept: dict[str, Tensor] = {}  # the best weights so far, as `val.*` and `val_seen.*`
        if saved:
            self._resume(saved)
        with watching(self.stepper.kernels):
            self.validation = Validation(
                self.stepper.model, self.scorers, self.stepper.mode.graphed
            )
        self.stretch: Json = machine.describe(device) | {
            "started": datetime.now(UTC).isoformat(timespec="microseconds"),
            "source": source,
            "path": self.stepper.mode.name,
            "precision": "bf16" if self.stepper.mode.bf16 else "fp32",
            "setup_seconds": round(time.monotonic() - started, 2),
            "steps": 0,
            "seconds": 0.0,
        }

    def steps(self, should_stop: Callable[[], bool], slot: int) -> Iterator[int]:
        """Train to the end or to a checkpoint, pausing after each step to give its number."""
        history, every, steps = self.history, self.settings.validate_every, self.settings.steps
        history.stretches.append(self.stretch)
        self._counted_to = saved_at = time.monotonic()
        self._first_step = history.step
        log.info("%s: %s step on %s", self.run.name, self.stretch["path"], self.stretch["hardware"])
        if self.stepper.has_own_optimizer and self.stepper.mode.graphed:
            log.info("%s: the model's own optimiser steps outside the CUDA graph", self.run.name)
        if history.step % every == 0 and history.step > history.curves.get("step", [0])[-1]:
            self._validate()
        board = self.folder.tensorboard if self.execution.tensorboard else None
        with Progress(self.run, history.step, slot, board) as progress:
            while history.status == "running":
                stop = min(steps, history.step + WINDOW, (history.step // every + 1) * every)
                batches = self.order.batches(history.step, stop - history.step)
                self.stepper.queue(batches, history.step)
                while history.step < stop and not should_stop():
                    self.stepper()
                    history.step += 1
                    progress.advance()
                    yield history.step
                    # On a GPU the timer waits for a validation, the only point of host sync.
                    if self.device.type == "cpu" and self._due(saved_at):
                        break
                if history.step == steps and self.execution.keep_checkpoints:
                    # A longer run may not validate at this step, so it goes on from just before.
                    save_checkpoint(self.folder.final_state, history, self._tensors())
                if history.step == stop and (stop % every == 0 or stop == steps):
                    self._validate()
                    progress.report(history.curves)
                if history.status == "running" and should_stop():
                    self._checkpoint()
                    log.info("%s: stopped and saved at step %d", self.run.name, history.step)
                    return
                if history.status == "running" and self._due(saved_at):
                    try:
                        self._checkpoint()
                    except SqoopError as error:  # there may be room again by the next one
                        log.warning("%s Training goes on without this checkpoint.", error)
                    saved_at = time.monotonic()
        self._finish()

    def count_time(self) -> None:
        """Add this run's share of the time since the last call."""
        then, self._counted_to = self._counted_to, time.monotonic()
        share = (self._counted_to - then) / self.sharers
        self.stretch["seconds"] = round(self.stretch["seconds"] + share, 3)

    def _due(self, saved_at: float) -> bool:
        return time.monotonic() - saved_at >= self.execution.checkpoint_seconds

    def _validate(self) -> None:
        history, model = self.history, self.stepper.model
        errors = self.validation.errors()
        previous = history.curves.get("step", [0])[-1]
        point = {
            "step": history.step,
            "train_loss": finite(float(self.stepper.loss_sum) / (history.step - previous)),
            **{f"{name}_error_pct": finite(error) for name, error in errors.items()},
            "val_loss": self.validation.loss("val"),
            "weight_norm": finite(nn.utils.get_total_norm(p.detach() for p in model.parameters())),
            **self.scorers["val"].structure(model),
            **self.scorers["val"].scalars(model),
        }
        self.stepper.loss_sum.zero_()
        # A model need not report each of its scalars every time, so a curve may have gaps.
        earlier = len(history.curves.get("step", ()))
        for name in point | history.curves:
            history.curves.setdefault(name, [None] * earlier).append(point.get(name))
        if not all_finite(model):
            history.status = "diverged"
            log.warning(
                "%s diverged: weights are not finite at step %d", self.run.name, history.step
            )
            return
        first = self.settings.select_from
        for part in ("val", "val_seen"):
            best = history.best.get(part)
            if not best or best["step"] < first or errors[part] < best["error_pct"]:
                history.best[part] = {"step": history.step, "error_pct": errors[part]}
                self.kept |= {f"{part}.{k}": t.clone() for k, t in model.state_dict().items()}
        if history.step == self.settings.steps:
            history.status = "finished"

    def _tensors(self) -> dict[str, Tensor]:
        self.stretch["steps"] = self.history.step - self._first_step
        self.stretch |= files_entry(self.run.cell.model)
        self.stretch["kernels"] = sorted(self.stepper.kernels)
        self.count_time()
        tensors = self.stepper.snapshot() | self.kept | {"rng.cpu": torch.get_rng_state()}
        if self.device.type == "cuda":
            tensors["rng.cuda"] = torch.cuda.get_rng_state(self.device)
        return tensors

    def _checkpoint(self) -> None:
        save_checkpoint(self.folder.checkpoint, self.history, self._tensors())
        write_json(self.folder.progress, "progress", {"step": self.history.step})

    def _finish(self) -> None:
        weights = {k: t for k, t in self._tensors().items() if k.partition(".")[0] in SELECTIONS}
        save_checkpoint(self.folder.weights, self.history, weights)

    def _read_checkpoint(self) -> dict[str, Tensor] | None:
        path = self.folder.checkpoint
        if not path.exists():
            return self._read_shorter_run() if self.execution.keep_checkpoints else None
        try:
            history, tensors = load_checkpoint(path)
        except DamagedFileError:
            aside = path.replace(path.with_suffix(".damaged"))
            log.warning("%s is damaged. Kept it as %s; starting from step 0.", path, aside.name)
            return None
        check_same_run(history.settings, history.seed, self.run, self.folder)
        if history.dataset != self.history.dataset:
            raise SqoopError(
                f"{path} was trained on a dataset with another checksum. Restore that dataset, "
                "or remove the checkpoint to start from step 0."
            )
        self.history = history
        return tensors

    def _read_shorter_run(self) -> dict[str, Tensor] | None:
        if not (path := longest_shorter_run(self.run, self.folder, self.history.dataset)):
            return None
        try:
            history, tensors = load_checkpoint(path)
        except DamagedFileError:
            log.warning("%s is damaged, so %s starts from step 0.", path, self.run.name)
            return None
        log.info("%s: going on from %s", self.run.name, path.parent)
        self.history = replace(history, settings=self.history.settings)
        return tensors

    def _resume(self, saved: dict[str, Tensor]) -> None:
        state = self.stepper.state()
        if any(name not in saved or saved[name].shape != t.shape for name, t in state.items()):
            raise SqoopError(
                f"{self.folder.checkpoint} does not fit the model, whose code has changed. "
                "Give the model a new revision, or remove the checkpoint to start from step 0."
            )
        self.stepper.restore(saved)
        self.kept = {k: t for k, t in saved.items() if k.startswith(("val.", "val_seen."))}
        torch.set_rng_state(saved["rng.cpu"])
        if self.device.type == "cuda" and "rng.cuda" in saved:
            torch.cuda.set_rng_state(saved["rng.cuda"], self.device)
        log.info("%s: resuming at step %d", self.run.name, self.history.step)


def check_same_run(settings: Json, seed: int, run: Run, folder: RunFolder) -> None:
    stored = Run(Cell.from_json(settings), seed)
    if stored.name != run.name:
        raise SqoopError(
            f"{folder.path} holds the run {stored.name}, not {run.name}. Choose another folder."
        )
