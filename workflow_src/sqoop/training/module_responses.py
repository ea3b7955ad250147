"""Look inside an NMN or MAC: which objects each module's output responds to.

A module's response to an object is the Euclidean distance by which its output moves when that
object is erased from the input. MAC's modules are its cells, and their output is the memory.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from sqoop.data.dataset import Dataset, Scenes
from sqoop.data.drawing import draw, ink, pack
from sqoop.data.further_scenes import scene_for, seen_and_held_out
from sqoop.models.layers import R, X, Y
from sqoop.models.mac import Mac
from sqoop.models.protocols import AttendsToWords, MixesLayouts, logits_of
from sqoop.models.vector_nmn import VectorNmn
from sqoop.storage import Json
from sqoop.study.extras import USUAL_VIEW
from sqoop.study.settings import TILE
from sqoop.training.evaluation import finite

TYPICAL_SCENES = 200  # of each kind, over which the typical responses are averaged
_BATCH = 25


class Inspector:
    """Takes views of a model. It must be plain, since a fast form merges its modules' calls."""

    def __init__(self, model: nn.Module, dataset: Dataset, input: str) -> None:
        self._model, self._dataset, self._input = model.eval(), dataset.for_training(), input
        self._device = next(model.parameters()).device

    def view(self, key: str) -> Json:
        """What a record stores for USUAL_VIEW, or for one question."""
        dataset = self._dataset
        if key != USUAL_VIEW:
            return {"examples": [self._example(scene_for(key, dataset))]}
        parts = {"seen": "val_seen", "held_out": "test"}
        return {
            "examples": [self._example(scene) for scene in seen_and_held_out(dataset)],
            "typical": {kind: self._typical(dataset.part(part)) for kind, part in parts.items()},
        }

    def _example(self, scene: Scenes) -> Json:
        responses, logits, questions = self._responses(scene)
        trained = self._dataset.part("train").questions()[:, :3]
        return {
            "scene": {name: array.tolist() for name, array in vars(scene).items()},
            "is_seen": bool((trained == scene.questions()[0, :3]).all(1).any()),
            "modules": self._names(responses.shape[1]),
            "responses": _listed(responses[0]),
            "attention": _listed(self._attention(questions, responses.shape[1])),
            "p_yes": finite(logits.softmax(1)[0, 1]),
        }

    def _typical(self, scenes: Scenes) -> Json:
        """The mean response of each module to X, to Y and, if there are any, to a distractor."""
        single = ~scenes.repeats()
        scenes = scenes[np.flatnonzero(single if single.any() else ~single)[:TYPICAL_SCENES]]
        batches = (scenes[start : start + _BATCH] for start in range(0, len(scenes), _BATCH))
        mean = torch.cat([self._responses(batch)[0] for batch in batches]).mean(0)
        means = torch.cat([mean[:, :2], mean[:, 2:].mean(1, keepdim=True)], 1)
        return {"scenes": len(scenes), "responses": _listed(means)}

    def _responses(self, scenes: Scenes) -> tuple[Tensor, Tensor, Tensor]:
        """[n, modules, objects] responses, with the [n, 2] logits and the [n, 3] questions."""
        rows, atlas = pack(scenes, self._device), ink(self._dataset, self._device)
        images, questions, _ = draw(rows, atlas, self._dataset.settings.image_size, self._input)
        whole, logits = self._outputs(images, questions)
        moves = []
        for index in range(scenes.symbols.shape[1]):
            without, _ = self._outputs(self._erased(images, scenes, index), questions)
            pairs = zip(whole, without, strict=True)
            moves.append(torch.stack([(a - b).flatten(1).norm(dim=1) for a, b in pairs], 1))
        return torch.stack(moves, 2), logits, questions

    def _erased(self, images: Tensor, scenes: Scenes, index: int) -> Tensor:
        """The input without one object. In a grid of objects, the others keep their cells."""
        erased, centres = images.clone(), scenes.centres.astype(int)
        if self._input == "pixels":
            corners, side = centres[:, index] - TILE // 2, TILE
        else:
            corners, side = (centres < centres[:, [index]]).sum(1), 1
        for image, (x, y) in zip(erased, corners, strict=True):
            image[:, y : y + side, x : x + side] = 0
        return erased

    def _outputs(self, images: Tensor, questions: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each module's output, in the order in which they run, and the logits."""
        (layer, finish), outputs = _last_layer(self._model), []
        hook = layer.register_forward_hook(lambda _, inputs, output: outputs.append(finish(output)))
        with hook, torch.no_grad():
            return outputs, logits_of(self._model(images, questions))

    def _names(self, count: int) -> list[str]:
        if isinstance(self._model, MixesLayouts) and count == 6:
            return [f"{layout} module {n}" for layout in ("Tree", "Chain") for n in (1, 2, 3)]
        word = "Cell" if isinstance(self._model, Mac) else "Module"
        return [f"{word} {n + 1}" for n in range(count)]

    def _attention(self, questions: Tensor, count: int) -> Tensor:
        """[modules, 3] weights of X, R and Y. A fixed NMN gives each module one word."""
        if isinstance(self._model, AttendsToWords):
            with torch.no_grad():
                weights = self._model.word_attention(questions)[0]
        else:
            weights = torch.eye(3)[[X, Y, R]]
        return weights[torch.arange(count) % len(weights)]


def _last_layer(model: nn.Module) -> tuple[nn.Module, Callable[[Tensor], Tensor]]:
    """The layer that runs last in every module, and a function from its output to the module's."""
    if isinstance(model, VectorNmn):
        return model.blocks[-1], lambda h: h.flatten(2).max(2).values
    return model.get_submodule("write" if isinstance(model, Mac) else "module"), torch.clone


def _listed(table: Tensor) -> list[list[float | None]]:
    return [[finite(value) for value in row] for row in table.cpu()]
