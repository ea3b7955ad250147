"""Parse stored records into typed ones, refusing any that analysis could trip over."""

import base64
import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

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


def _given(value: Any, is_sound: object) -> Any:
    """Return `value` if `is_sound`, and otherwise fail the field that is being parsed."""
    if not is_sound:
        raise ValueError
    return value


def _text(value: Any) -> str:
    return _given(value, isinstance(value, str))


def _number(value: Any, high: float = math.inf) -> Any:
    return _given(value, not isinstance(value, bool) and 0 <= value <= high and value < math.inf)


def _positive_integer(value: Any) -> int:
    return _given(value, isinstance(value, int) and value > 0)


def _each(parse: Callable[[Json], Any], stored: Json) -> Json:
    return {key: parse(value) for key, value in stored.items()}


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
        _given(points, points.shape[2:] == ((3,) if name == "attention" else ()))
    return curves


def _predictions(text: str, examples: int) -> Array:
    packed = np.frombuffer(base64.b64decode(text, validate=True), np.uint8)
    answers = np.unpackbits(packed)[:examples]
    return _given(answers, len(answers) == examples)


def _stretch(stored: Json, texts: Sequence[str] = (), numbers: Sequence[str] = ()) -> Stretch:
    """Parse the keys that every stretch has, and the further `texts` and `numbers`."""
    texts = ("device", "hardware", "precision", "source", *texts)
    found: Json = {k: _text(stored[k]) for k in texts}
    found |= {k: _number(stored[k]) for k in ("seconds", *numbers)}
    return Stretch(**found, commit=_text(stored["commit"] or ""))


def _training(record: Json) -> tuple[Stretch, ...]:
    found = [_stretch(each, ["path"], ["steps", "setup_seconds"]) for each in record["training"]]
    return _given(tuple(found), sum(stretch.steps for stretch in found))


def _test_sets(record: Json) -> dict[str, tuple[float, Array]]:
    return {
        key: (_number(each["error_pct"], 100), _predictions(each["predictions"], each["examples"]))
        for key, each in record.get("test_sets", {}).items()
    }


def _scores(stored: Json) -> dict[str, float]:
    return {name: _number(stored[name], 1) for name in SHORTCUTS}


def _atlas(record: Json) -> Array:
    atlas = unpack_bytes(record["atlas"])
    return _given(atlas, len(atlas) == len(record["alphabet"]))


def _training_pairs(record: Json) -> list[tuple[int, int]]:
    number = record["alphabet"].index
    return [(number(x), number(y)) for x, y in record["training_pairs"]]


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


class _Record:
    """Each field of a record is annotated with the function that reads it from the stored JSON."""

    @classmethod
    def parse(cls, content: Json, where: object) -> Self:
        """Read every field, or name the first that is damaged and the place `where` it lies."""
        found = {}
        for name, annotation in cls.__annotations__.items():
            try:
                found[name] = annotation.__metadata__[0](content)
            except (LookupError, TypeError, ValueError, AttributeError, OverflowError, zlib.error):
                raise DamagedFileError(
                    f"{where} is not a whole record: `{name}` is missing or damaged. Restore the "
                    "file, or remove it to have it made again."
                ) from None
        return cls(**found)


@dataclass(frozen=True, eq=False)
class RunRecord(_Record):
    run: Annotated[str, lambda r: _text(r["run"])]
    seed: Annotated[int, lambda r: _given(_number(n := r["seed"]), r["run"].endswith(f"/seed{n}"))]
    status: Annotated[str, lambda r: _given(r["status"], r["status"] in ("finished", "diverged"))]
    measures: Annotated[dict[str, float], _measures]  # without those that are not finite
    curves: Annotated[dict[str, Array], _curves]
    test_examples: Annotated[int, lambda r: _positive_integer(r["test_examples"])]
    # The answer to each test example, where 1 is yes.
    predictions: Annotated[Array, lambda r: _predictions(r["predictions"], r["test_examples"])]
    dataset: Annotated[str, lambda r: _text(r["dataset"]["checksum"])]  # its checksum
    parameters: Annotated[int, lambda r: _number(r["parameters"])]
    training: Annotated[tuple[Stretch, ...], _training]
    evaluation: Annotated[Stretch, lambda r: _stretch(r["evaluation"])]
    # The error on the whole of each further test set, and the answers, by the set's key.
    test_sets: Annotated[dict[str, tuple[float, Array]], _test_sets]
    views: Annotated[dict[str, View], lambda r: _each(parse_view, r.get("views", {}))]


@dataclass(frozen=True, eq=False)
class DatasetRecord(_Record):
    checksum: Annotated[str, lambda r: _text(r["checksum"])]
    test_checksum: Annotated[str, lambda r: _text(r.get("test_checksum", ""))]
    settings: Annotated[Json, lambda r: _given(r["settings"], _number(r["settings"]["image_size"]))]
    examples: Annotated[Json, lambda r: {p: _number(r["examples"][p]) for p in ("train", "test")}]
    alphabet: Annotated[str, lambda r: _text(r["alphabet"])]
    atlas: Annotated[Array, _atlas]
    test_questions: Annotated[Array, _test_questions]  # rows X, R, Y and answer
    training_pairs: Annotated[list[tuple[int, int]], _training_pairs]
    shortcut_accuracy: Annotated[dict[str, float], lambda r: _scores(r["shortcut_accuracy"])]
    other_distractors: Annotated[Json, lambda r: _each(_scores, r.get("other_distractors", {}))]
    samples: Annotated[Scenes, lambda r: _scenes(r["samples"])]

    @property
    def image_size(self) -> int:
        return self.settings["image_size"]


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
