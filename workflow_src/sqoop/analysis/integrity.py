"""Parse stored records into typed ones, refusing any that analysis could trip over."""

import base64
import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sqoop.data.dataset import Scenes
from sqoop.data.dataset_record import unpack_bytes
from sqoop.data.shortcuts import SHORTCUTS
from sqoop.errors import DamagedFileError
from sqoop.storage import Array, Json, read_json
from sqoop.study.measures import SCALAR, STORED


@dataclass(frozen=True)
class Stretch:
    """One process's work on a run: some steps of training, or the scoring."""

    device: str
    hardware: str
    precision: str
    source: str
    seconds: float
    commit: str = ""
    path: str = ""
    steps: int = 0
    setup_seconds: float = 0


@dataclass(frozen=True, eq=False)
class Example:
    """One question, with what a model's modules made of it. See `training/module_responses.py`."""

    scene: Scenes  # of one example
    is_seen: bool
    modules: list[str]
    responses: Array  # [modules, objects]
    attention: Array  # [modules, 3], to X, R and Y
    p_yes: float


@dataclass(frozen=True, eq=False)
class View:
    examples: list[Example]
    # For `seen` and `held_out`, the [modules, 3] mean responses to X, to Y and to a distractor.
    typical: dict[str, Array]
    typical_scenes: int


@dataclass(frozen=True, eq=False)
class RunRecord:
    run: str
    seed: int
    status: str
    measures: dict[str, float]  # without those that are not finite
    curves: dict[str, Array]
    test_examples: int
    predictions: Array  # the answer to each test example, 1 for yes
    dataset: str  # its checksum
    parameters: int
    training: tuple[Stretch, ...]
    evaluation: Stretch
    test_sets: dict[str, float]  # the error on the whole of each further test set, by its key
    test_set_predictions: dict[str, Array]
    views: dict[str, View]

    @classmethod
    def parse(cls, content: Json, where: object) -> "RunRecord":
        return cls(**_parse(content, _RUN, where))


@dataclass(frozen=True, eq=False)
class DatasetRecord:
    checksum: str
    test_checksum: str  # it may be empty
    settings: Json
    examples: dict[str, int]
    alphabet: str
    atlas: Array
    test_questions: Array  # rows X, R, Y and answer
    training_pairs: list[tuple[int, int]]
    shortcut_accuracy: dict[str, float]
    other_distractors: dict[str, dict[str, float]]
    samples: Scenes

    @property
    def image_size(self) -> int:
        return self.settings["image_size"]

    @classmethod
    def parse(cls, content: Json, where: object) -> "DatasetRecord":
        return cls(**_parse(content, _DATASET, where))


def read_run_record(path: Path, name: str) -> RunRecord:
    """The record at `path`, which must be that of the run called `name`."""
    record = RunRecord.parse(read_json(path, "run-record"), path)
    if record.run != name:
        raise DamagedFileError(
            f"{path} is a duplicate: it holds the run {record.run}, not {name}. Remove it, and "
            "any weights that were copied with it."
        )
    return record


def read_dataset_record(path: Path) -> DatasetRecord:
    return DatasetRecord.parse(read_json(path, "dataset-record"), path)


def _parse(content: Json, parsers: Mapping[str, Callable[[Json], Any]], where: object) -> Json:
    found = {}
    for field, parse in parsers.items():
        try:
            found[field] = parse(content)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, zlib.error):
            raise DamagedFileError(
                f"{where} is not a whole record: `{field}` is missing or damaged. Restore the "
                "file, or remove it to have it made again."
            ) from None
    return found


def _given(value: Any, is_sound: object) -> Any:
    if not is_sound:
        raise ValueError
    return value


def _text(value: Any) -> str:
    return _given(value, isinstance(value, str))


def _number(value: Any, high: float = math.inf) -> Any:
    return _given(value, not isinstance(value, bool) and 0 <= value <= high and value < math.inf)


def _measures(record: Json) -> dict[str, float]:
    known = {name: v for name in STORED if (v := record["measures"].get(name)) is not None}
    found = {name: _number(v, 100 if "pct" in name else math.inf) for name, v in known.items()}
    for name, value in record["measures"].items():
        if name.startswith(SCALAR) and value is not None:
            found[name] = _given(value, math.isfinite(value))
    return _given(found, "test_error_pct" in found)


def _curves(record: Json) -> dict[str, Array]:
    curves = {name: np.array(points, float) for name, points in record["curves"].items()}
    steps = _given(curves["step"], all(np.diff(curves["step"], prepend=0) > 0))
    _given(curves, {"val_error_pct", "val_seen_error_pct"} <= curves.keys())
    for name, points in curves.items():
        _given(points, len(points) == len(steps) > 0)
        _given(points, points.shape[2:] == (3,) * (name == "attention"))
    return curves


def _predictions(text: str, examples: int) -> Array:
    packed = np.frombuffer(base64.b64decode(text, validate=True), np.uint8)
    answers = np.unpackbits(packed)[:examples]
    return _given(answers, len(answers) == examples)


def _stretch(stored: Json, trains: bool = True) -> Stretch:
    words = ["device", "hardware", "precision", "source", *["path"] * trains]
    numbers = ["seconds", *["steps", "setup_seconds"] * trains]
    found: Json = {k: _text(stored[k]) for k in words} | {k: _number(stored[k]) for k in numbers}
    return Stretch(**found, commit=_text(stored["commit"] or ""))


def _scores(stored: Json) -> dict[str, float]:
    return {name: _number(stored[name], 1) for name in SHORTCUTS}


def _test_questions(record: Json) -> Array:
    questions = unpack_bytes(record["test_questions"])
    known = questions[[0, 2]].max() < len(record["alphabet"])
    return _given(questions, known and questions.shape == (4, record["examples"]["test"]))


def _example(stored: Json) -> Example:
    scene, modules = _scenes(stored["scene"]), list(map(_text, stored["modules"]))
    responses = np.array(stored["responses"], float).reshape(len(modules), scene.symbols.shape[1])
    attention = np.array(stored["attention"], float).reshape(len(modules), 3)
    p_yes = math.nan if stored["p_yes"] is None else _number(stored["p_yes"], 1)
    return Example(scene, bool(stored["is_seen"]), modules, responses, attention, p_yes)


def parse_view(stored: Json) -> View:
    examples, typical = list(map(_example, stored["examples"])), stored.get("typical", {})
    shape = len(examples[0].modules), 3
    means = {k: np.array(each["responses"], float).reshape(shape) for k, each in typical.items()}
    return View(examples, means, min((_number(t["scenes"]) for t in typical.values()), default=0))


def _scenes(stored: Json) -> Scenes:
    arrays = {key: np.array(array, np.uint8) for key, array in stored.items()}
    scenes = Scenes(**arrays)
    return _given(scenes, [array.ndim for array in vars(scenes).values()] == [2, 3, 1, 1])


_RUN: dict[str, Callable[[Json], Any]] = {
    "run": lambda r: _text(r["run"]),
    "seed": lambda r: _given(_number(r["seed"]), r["run"].endswith(f"/seed{r['seed']}")),
    "status": lambda r: _given(r["status"], r["status"] in ("finished", "diverged")),
    "measures": _measures,
    "curves": _curves,
    "test_examples": lambda r: _given(r["test_examples"], range(r["test_examples"])),
    "predictions": lambda r: _predictions(r["predictions"], r["test_examples"]),
    "dataset": lambda r: _text(r["dataset"]["checksum"]),
    "parameters": lambda r: _number(r["parameters"]),
    "training": lambda r: _given(
        tuple(map(_stretch, r["training"])), sum(each["steps"] for each in r["training"])
    ),
    "evaluation": lambda r: _stretch(r["evaluation"], trains=False),
    "test_sets": lambda r: {
        key: _number(scores["error_pct"], 100) for key, scores in r.get("test_sets", {}).items()
    },
    "test_set_predictions": lambda r: {
        key: _predictions(scores["predictions"], scores["examples"])
        for key, scores in r.get("test_sets", {}).items()
    },
    "views": lambda r: {key: parse_view(view) for key, view in r.get("views", {}).items()},
}
_DATASET: dict[str, Callable[[Json], Any]] = {
    "checksum": lambda r: _text(r["checksum"]),
    "test_checksum": lambda r: _text(r.get("test_checksum", "")),
    "settings": lambda r: _given(r["settings"], _number(r["settings"]["image_size"])),
    "examples": lambda r: {part: _number(r["examples"][part]) for part in ("train", "test")},
    "alphabet": lambda r: _text(r["alphabet"]),
    "atlas": lambda r: _given(a := unpack_bytes(r["atlas"]), len(a) == len(r["alphabet"])),
    "test_questions": _test_questions,
    "training_pairs": lambda r: [
        (r["alphabet"].index(x), r["alphabet"].index(y)) for x, y in r["training_pairs"]
    ],
    "shortcut_accuracy": lambda r: _scores(r["shortcut_accuracy"]),
    "other_distractors": lambda r: {
        mode: _scores(scores) for mode, scores in r.get("other_distractors", {}).items()
    },
    "samples": lambda r: _scenes(r["samples"]),
}
