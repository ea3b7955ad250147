"""From stored weights to measures: a run's record, or its scores on another dataset."""

import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sqoop.data.dataset import Dataset
from sqoop.errors import SqoopError
from sqoop.fast.usage import watching
from sqoop.models import instantiate
from sqoop.models.protocols import MixesLayouts
from sqoop.storage import Json
from sqoop.store.code_digest import code_of
from sqoop.store.file_watch import files_entry
from sqoop.store.outdated import makers_of, require_current
from sqoop.study.measures import SUFFIXES
from sqoop.study.runs import Cell, ModelSettings, Run
from sqoop.training import machine
from sqoop.training.checked_scoring import FastForm
from sqoop.training.checkpoint import History, group, load_checkpoint
from sqoop.training.evaluation import Scorer, pack_predictions


class StoredRun:
    """A checkpoint or final weights, ready to be scored in fp32 on `dataset`.

    `known` is the run's model as a study has it, which says where the code of a user's model is.
    With `lean`, scoring may take the model's fast form.
    """

    def __init__(
        self,
        path: Path,
        dataset: Dataset,
        device: torch.device,
        known: ModelSettings | None = None,
        lean: bool = False,
    ) -> None:
        self.path, self.dataset, self.device = path, dataset, device
        self.history, self._tensors = load_checkpoint(path)
        self._known_logits: dict[tuple[str, int], Tensor] = {}  # by part and step
        self.run = Run(Cell.from_json(self.history.settings), self.history.seed)
        trained = self.history.dataset["alphabet"], self.history.dataset["image_size"]
        given = dataset.alphabet, dataset.settings.image_size
        if trained != given:
            raise SqoopError(
                f"{path} was trained on {trained[1]} px pictures of {trained[0]}, but this "
                f"dataset has {given[1]} px pictures of {given[0]}. Name a dataset that matches."
            )
        settings = self.run.cell.model
        if known:
            settings = replace(settings, folder=known.folder, same_code=known.same_code)
        fix = "Restore that code, name the study that says where it is, or train the run again."
        require_current(settings, makers_of(self.history.stretches), path, fix)
        self.settings, self._code = settings, code_of(settings)
        self._model = self._instance()
        self._fast = None
        if lean and not self._code.edits_sqoop:  # the lean forms compute the shipped models
            self._fast = FastForm(self._instance())

    def _instance(self) -> nn.Module:
        channels, side = self.dataset.settings.input_shape(self.run.cell.training.input)
        model = instantiate(self.settings, len(self.dataset.words), side, channels)
        return model.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def for_scoring(self, selection: str, scorer: Scorer) -> nn.Module:
        """The model with these weights, in its fast form if that passes a check on these scenes."""
        plain = self.select(selection)
        return self._fast.or_plain(plain, scorer) if self._fast else plain

    def select(self, selection: str) -> nn.Module:
        """The plain model, with the weights of this selection."""
        # Before its first sound validation a run has only its last weights.
        weights = group(self._tensors, selection) or group(self._tensors, "last")
        try:
            self._model.load_state_dict(weights)
        except RuntimeError as error:
            raise SqoopError(
                f"{self.path} does not fit the model, whose code has changed. Restore that code, "
                "or give the model a new revision and train it again."
            ) from error
        return self._model

    def _scorer(self, part: str) -> Scorer:
        scenes = self.dataset.part(part)
        return Scorer(self.dataset, scenes, self.device, self.run.cell.training.input)

    def _step(self, selection: str) -> int:
        return self.history.best.get(selection, {}).get("step", self.history.step)

    def _logits(self, part: str, selection: str) -> Tensor:
        key = part, self._step(selection)
        if key not in self._known_logits:
            scorer = self._scorer(part)
            self._known_logits[key] = scorer.logits(self.for_scoring(selection, scorer))
        return self._known_logits[key]

    def scores(self, part: str) -> dict[str, Json]:
        """Error, loss and predictions of each weight selection."""
        scorer, scores = self._scorer(part), {}
        for selection in SUFFIXES:
            logits = self._logits(part, selection)
            scores[selection] = {
                "step": self._step(selection),
                "error_pct": scorer.error(logits),
                "loss": scorer.loss(logits),
                "predictions": pack_predictions(logits),
            }
        return scores

    def scores_by_pairs(self, part: str, selection: str, seen: Collection[str]) -> dict[str, Json]:
        """Error and loss on the examples about the `seen` pairs and on the others, if any."""
        scenes, alphabet, pairs = self.dataset.part(part), self.dataset.alphabet, set(seen)
        is_seen = np.array([alphabet[x] + alphabet[y] in pairs for x, y in scenes.symbols[:, :2]])
        scores = {}
        for name, chosen in {"held_out": ~is_seen, "seen": is_seen}.items():
            if chosen.any():
                scorer = Scorer(self.dataset, scenes[chosen], self.device)
                logits = self._logits(part, selection)[torch.from_numpy(chosen)]
                error, loss = scorer.error(logits), scorer.loss(logits)
                scores[name] = {"examples": len(logits), "error_pct": error, "loss": loss}
        return scores

    def require_own_dataset(self) -> None:
        if self.history.dataset["checksum"] != self.dataset.checksum:
            raise SqoopError(
                f"{self.path} was trained on a dataset with another checksum. Restore that "
                "dataset, or train the run again."
            )

    def record(self) -> Json:
        history, started = self.history, time.monotonic()
        self.require_own_dataset()
        kernels: set[str] = set()
        with watching(kernels):
            scores = self.scores("test")
        measures: Json = {}
        for selection, suffix in SUFFIXES.items():
            score = scores[selection]
            measures |= {
                f"step{suffix}": score["step"],
                f"test_error_pct{suffix}": score["error_pct"],
                f"test_loss{suffix}": score["loss"],
                f"seen_error_pct{suffix}": _at(history, "val_seen_error_pct", score["step"]),
                f"train_error_pct{suffix}": _at(history, "train_error_pct", score["step"]),
            }
        test = self._scorer("test")
        model = self.for_scoring("val", test)
        measures |= {f"{k}_alone_error_pct": e for k, e in test.layout_errors(model).items()}
        measures |= test.scalars(model)
        if "kappa" in history.curves:
            measures["kappa"] = test.structure(model)["kappa"]
        if "p_tree" in history.curves:
            measures["p_tree_final"] = history.curves["p_tree"][-1]
        if isinstance(model, MixesLayouts):
            seen, input = self.dataset.for_training().part("val_seen"), self.run.cell.training.input
            alone = Scorer(self.dataset, seen, self.device, input).layout_errors(
                self.select("last")
            )
            measures |= {f"seen_error_pct_{layout}_last": error for layout, error in alone.items()}
        return {
            "run": self.run.name,
            "settings": history.settings,
            "seed": history.seed,
            "status": history.status,
            "measures": measures,
            "curves": history.curves,
            "test_examples": len(self.dataset.part("test")),
            "predictions": scores["val"]["predictions"],
            "dataset": history.dataset,
            "parameters": sum(p.numel() for p in model.parameters()),
            "training": history.stretches,
            "evaluation": machine.describe(self.device)
            | files_entry(self.settings)
            | {
                "source": self._code.digest,
                "precision": "fp32",
                "kernels": sorted(kernels),
                "seconds": round(time.monotonic() - started, 3),
            },
        }


def _at(history: History, curve: str, step: int) -> float | None:
    return history.curves[curve][history.curves["step"].index(step)]
