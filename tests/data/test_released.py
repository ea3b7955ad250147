import io
import json
import re
import shutil

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

from sqoop.data.dataset import Dataset
from sqoop.data.drawing import draw, ink, pack
from sqoop.data.generator import generate
from sqoop.data.importing import import_released
from sqoop.data.questions import RELEASED_PAIRS
from sqoop.data.released import export_released, vocabulary
from sqoop.study.settings import ALPHABET, DataSettings
from support import sqoop


def their_pictures(path):
    with h5py.File(path) as file:
        return np.stack([Image.open(io.BytesIO(png.tobytes())) for png in file["features"][:]])


def test_the_authors_pictures_redraw_pixel_for_pixel(released, tmp_path):
    assert sqoop("import", released / "rhs1-val", "--out", tmp_path / "data") == 0
    dataset, cpu = Dataset.load(tmp_path / "data"), torch.device("cpu")
    val = dataset.parts["val"]
    images = draw(pack(val, cpu), ink(dataset, cpu), 64).images
    ours = (images * 255).round().byte().permute(0, 2, 3, 1).numpy()
    assert np.array_equal(ours, their_pictures(released / "rhs1-val/val_features.h5"))
    # The recovered centres are the true ones, not merely some that redraw.
    assert (val.centres.min(), val.centres.max()) == (6, 57)
    assert np.diff(np.sort(val.centres, 1), axis=1).min() == 5
    asked = {ALPHABET[x] + ALPHABET[y] for x, y in val.symbols[:, :2]}
    assert not asked & set(RELEASED_PAIRS.split())


def test_export_writes_the_authors_files_again(released, tmp_path):
    theirs, ours = released / "with-scenes", tmp_path / "ours"
    export_released(import_released(theirs), ours)
    assert vocabulary(ALPHABET) == json.loads((theirs / "vocab.json").read_text())
    for part in ("train", "val", "test"):
        name = f"{part}_questions.h5"
        with h5py.File(theirs / name) as a, h5py.File(ours / name) as b:
            assert set(a) == set(b)
            assert all(np.array_equal(a[k], b[k]) and a[k].dtype == b[k].dtype for k in a)
        name = f"{part}_features.h5"
        assert np.array_equal(their_pictures(theirs / name), their_pictures(ours / name))
        a, b = (
            json.loads((folder / f"{part}_scenes.json").read_text()) for folder in (theirs, ours)
        )
        assert [(o["pos"], o["shape"]) for s in a for o in s] == [
            (o["pos"], o["shape"]) for s in b for o in s
        ]


def test_export_then_import_is_lossless(tiny_dataset, here):
    tiny_dataset.save(here / "first")
    assert sqoop("export", "first", "--out", "folder") == 0
    assert sqoop("import", "folder", "--out", "second") == 0
    again = Dataset.load(here / "second")
    assert (again.checksum, again.alphabet) == (tiny_dataset.checksum, tiny_dataset.alphabet)
    # Neither command replaces what is there.
    assert (
        sqoop("export", "first", "--out", "folder")
        == sqoop("import", "folder", "--out", "first")
        == 1
    )


def test_scenes_and_atlas_are_recovered_without_a_scenes_file(tmp_path):
    original = generate(
        DataSettings(symbols=8, train_examples=640, val_examples=20, test_per_question=2)
    )
    export_released(original, tmp_path)
    for path in tmp_path.glob("*_scenes.json"):
        path.unlink()
    recovered = import_released(tmp_path)
    assert np.array_equal(recovered.atlas, original.atlas)
    for name, scenes in original.parts.items():
        assert objects(recovered.parts[name]) == objects(scenes)


def objects(scenes):
    return [sorted(s) for s in np.dstack([scenes.symbols, scenes.centres]).tolist()]


def test_training_on_released_files_takes_val_seen_out_of_train(released):
    dataset = import_released(released / "with-scenes")
    parts = dataset.for_training().parts
    assert (len(parts["train"]), len(parts["val_seen"])) == (1296, 144)
    together = objects(parts["train"]) + objects(parts["val_seen"])
    assert sorted(together) == sorted(objects(dataset.parts["train"]))


@pytest.fixture(scope="module")
def exported(tiny_dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    export_released(tiny_dataset, folder)
    return folder


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def edit(name, change):
    def spoil(path):
        with h5py.File(path, "r+") as file:
            values = change(file[name][:])
            del file[name]
            file[name] = values

    return spoil


def picture(pixels):
    def spoil(path):
        png = io.BytesIO()
        Image.fromarray(pixels.astype(np.uint8)).save(png, "PNG")
        with h5py.File(path, "r+") as file:
            file["features"][3] = np.frombuffer(png.getvalue(), np.uint8)

    return spoil


def swap_for(other):
    return lambda path: shutil.copy(path.with_name(other), path)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("vocab.json", cut, "cut short"),
        ("vocab.json", lambda path: path.write_text("[]"), "not a SQOOP vocabulary"),
        ("vocab.json", lambda path: path.unlink(), "missing"),
        ("val_features.h5", cut, "cut short"),
        ("val_features.h5", lambda path: path.unlink(), "missing"),
        ("val_features.h5", lambda path: path.write_text("<html>"), "not a SQOOP features"),
        ("val_features.h5", swap_for("test_features.h5"), "192 pictures.*asks about 32"),
        ("val_features.h5", swap_for("val_questions.h5"), "not a SQOOP features"),
        ("val_features.h5", edit("features", lambda _: np.zeros((32, 4))), "not a SQOOP features"),
        ("val_features.h5", picture(np.full((32, 32, 3), 9)), "picture 3 is not green"),
        ("val_features.h5", picture(np.zeros((40, 40, 3))), "picture 3 is not 32 x 32"),
        ("val_questions.h5", cut, "cut short"),
        ("val_questions.h5", swap_for("val_seen_questions.h5"), "not in its picture"),
        ("val_questions.h5", edit("answers", lambda a: a[:-1]), "32 questions but 31 answers"),
        ("val_questions.h5", edit("answers", lambda a: 1 - a), "its picture denies"),
        ("val_questions.h5", edit("answers", lambda a: a + 5), "other than 0 and 1"),
        ("val_questions.h5", edit("questions", lambda q: q + 90), "not a symbol"),
        ("val_questions.h5", edit("questions", lambda q: np.hstack([q, q])), "three words"),
        ("val_scenes.json", cut, "cut short"),
        ("val_scenes.json", swap_for("test_scenes.json"), "192 scenes"),
        ("val_scenes.json", swap_for("val_seen_scenes.json"), "does not redraw"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(exported, here, capsys, name, spoil, cause):
    shutil.copytree(exported, "folder")
    spoil(here / "folder" / name)
    assert sqoop("import", "folder", "--out", "data") == 1
    assert re.match(f"Error: folder/{name}: .*{cause}", capsys.readouterr().err)
    assert not (here / "data").exists()
