"""How often a rule that never compares X with Y gives the right answer."""

from dataclasses import replace

import numpy as np

from sqoop.data.dataset import Dataset, Scenes
from sqoop.data.generator import generate
from sqoop.storage import Array
from sqoop.study.fields import fields_of
from sqoop.study.settings import DataSettings

DISTRACTORS = fields_of(DataSettings)["distractors"].choices
SHORTCUTS = {
    "Y_in_favoured_half": "Y's half",
    "X_position_and_relation": "X's position",
    "Y_position_and_relation": "Y's position",
    "X_rank_and_relation": "X's rank",
    "Y_rank_and_relation": "Y's rank",
    "X_or_Y_repeated": "Repeated X or Y",
}
_FITTING_EXAMPLES = 50_000  # a rule has at most two bins for each pixel of a side


def shortcut_accuracies(dataset: Dataset, part: str = "test") -> dict[str, float]:
    """Each rule is fitted on `train`, where there is one, and scored on `part`."""
    size, scenes = dataset.settings.image_size, dataset.part(part)
    fitting = dataset.parts.get("train", scenes)
    known, cues = _cues(fitting, size), _cues(scenes, size)
    guesses = {}
    for name, cue in cues.items():
        bins = max(cue.max(), known[name].max()) + 1
        votes = np.bincount(known[name], 2.0 * fitting.answers - 1, bins)
        guesses[name] = (votes > 0)[cue]
    # Needs no fitting: yes if Y lies in the half of the picture that the relation favours.
    middle = np.where(scenes.relations % 2, -1, 1) * (size - 1) / 2
    guesses["Y_in_favoured_half"] = scenes.along()[:, 1] > middle
    return {name: float(np.mean(guess == scenes.answers)) for name, guess in guesses.items()}


def with_other_distractors(settings: DataSettings) -> dict[str, dict[str, float]]:
    """The shortcuts' accuracies on the same split, in each other `distractors` mode."""
    if settings.placement == "neighbours":  # whose distractors are always distinct
        return {}
    smaller = replace(
        settings,
        train_examples=min(settings.train_examples, _FITTING_EXAMPLES),
        test_per_question=min(settings.test_per_question, 10),
        val_examples=min(settings.val_examples, 1000),
    )
    modes = [mode for mode in DISTRACTORS if mode != settings.distractors]
    if settings.objects > 2 * settings.symbols:  # `appendix` would reject nearly every "no"
        modes = [mode for mode in modes if mode != "appendix"]
    return {m: shortcut_accuracies(generate(replace(smaller, distractors=m))) for m in modes}


def _cues(scenes: Scenes, size: int) -> dict[str, Array]:
    along = scenes.along().astype(np.intp)
    cues = {"X_or_Y_repeated": scenes.repeats().astype(np.intp)}
    for index, word in enumerate("XY"):
        cues[f"{word}_position_and_relation"] = along[:, index] + size  # the sign holds the rest
        cues[f"{word}_rank_and_relation"] = (along < along[:, [index]]).sum(1)
    return cues
