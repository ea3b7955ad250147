"""A dataset's record: what analysis needs to know about it, without the scenes."""

import base64
import zlib
from dataclasses import replace

import numpy as np

from sqoop.data.dataset import Dataset
from sqoop.data.shortcuts import shortcut_accuracies, with_other_distractors
from sqoop.storage import Array, Json

_SAMPLES = 4  # of each answer


def dataset_record(dataset: Dataset) -> Json:
    test = dataset.part("test")
    picks = np.concatenate([np.flatnonzero(test.answers == a)[:_SAMPLES] for a in (1, 0)])
    generated = not dataset.settings.source_digest
    return {
        "settings": replace(dataset.settings, source="").to_json(),
        "checksum": dataset.checksum,
        "alphabet": dataset.alphabet,
        "examples": {name: len(scenes) for name, scenes in dataset.parts.items()},
        "training_pairs": dataset.training_pairs(),
        "test_questions": pack_bytes(test.questions().T),
        "test_checksum": test.checksum,
        "shortcut_accuracy": shortcut_accuracies(dataset),
        "other_distractors": with_other_distractors(dataset.settings) if generated else {},
        "samples": {name: array.tolist() for name, array in vars(test[picks]).items()},
        "atlas": pack_bytes(dataset.atlas),
    }


def pack_bytes(array: Array) -> Json:
    packed = base64.b64encode(zlib.compress(array.astype(np.uint8).tobytes(), 9)).decode()
    return {"shape": list(array.shape), "zlib_base64": packed}


def unpack_bytes(content: Json) -> Array:
    raw = zlib.decompress(base64.b64decode(content["zlib_base64"]))
    return np.frombuffer(raw, np.uint8).reshape(content["shape"])
