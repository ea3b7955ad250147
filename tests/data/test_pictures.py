import itertools
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import torch

import sqoop
from sqoop.data import glyphs
from sqoop.data.dataset import Dataset, paste
from sqoop.data.drawing import draw, ink, pack
from sqoop.errors import SqoopError
from support import sqoop as command


def test_glyphs_are_as_bright_and_nearly_as_distinct_as_the_released_ones():
    atlas = glyphs.shipped_atlas().astype(int)
    assert atlas.shape == (36, 10, 10) and atlas.max() == 128
    assert atlas.sum((1, 2)).mean() == pytest.approx(1424, rel=0.05)
    # The released glyphs' closest pair differs by 381; a Q without its tail is 26 from O.
    assert min(abs(a - b).sum() for a, b in itertools.combinations(atlas, 2)) > 300


def test_any_font_makes_another_dataset(here, capsys):
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    for name, options in {"ours": [], "theirs": ["--font", font]}.items():
        assert command("generate", "--study", "smoke", "--out", name, *options) == 0
    ours, theirs = (Dataset.load(here / name) for name in ("ours", "theirs"))
    assert theirs.atlas.any((1, 2)).all() and not np.array_equal(ours.atlas, theirs.atlas)
    assert ours.settings.name != theirs.settings.name
    assert command("generate", "--study", "smoke", "--out", "x", "--font", "ours") == 1
    assert "Name a TrueType font" in capsys.readouterr().err


def test_drawing_pastes_each_tile_at_its_centre(tiny_dataset):
    scenes, cpu = tiny_dataset.parts["test"], torch.device("cpu")
    expected = np.zeros((len(scenes), 3, 32, 32), np.uint8)
    for picture, symbols, centres in zip(expected, scenes.symbols, scenes.centres, strict=True):
        for symbol, (x, y) in zip(symbols, centres, strict=True):
            picture[1, y - 5 : y + 5, x - 5 : x + 5] = tiny_dataset.atlas[symbol]
    batch = draw(pack(scenes, cpu), ink(tiny_dataset, cpu), 32)
    assert torch.equal(batch.images, torch.tensor(expected) / 255)
    assert batch.images.is_contiguous(memory_format=torch.channels_last)
    assert np.array_equal(
        paste(scenes.symbols, scenes.centres, tiny_dataset.atlas, 32), expected[:, 1]
    )


def test_load_dataset_gives_questions_that_the_pixels_answer(tiny_dataset, tmp_path):
    tiny_dataset.save(tmp_path / "data")
    examples = sqoop.load_dataset(str(tmp_path / "data"), "test")
    images, questions, answers = next(iter(torch.utils.data.DataLoader(examples, batch_size=100)))
    for image, question, answer in zip(images, questions, answers, strict=True):
        windows = np.lib.stride_tricks.sliding_window_view((image[1] * 255).round(), (10, 10))
        xs, ys = (
            np.argwhere((windows == tiny_dataset.atlas[s]).all((2, 3))) for s in question[::2]
        )
        rule = {
            "left_of": xs[:, 1].min() < ys[:, 1].max(),
            "right_of": xs[:, 1].max() > ys[:, 1].min(),
            "above": xs[:, 0].min() < ys[:, 0].max(),
            "below": xs[:, 0].max() > ys[:, 0].min(),
        }
        assert rule[examples.words[question[1]]] == answer
    with pytest.raises(SqoopError, match="Did you mean 'test'"):
        sqoop.load_dataset(tmp_path / "data", "tests")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 9'), "version 9.*Upgrade"),
        (lambda data: data.replace(b"sqoop-dataset", b"other-dataset"), "not a sqoop dataset"),
    ],
)
def test_a_spoilt_dataset_file_is_named(tiny_dataset, tmp_path, spoil, message):
    path = tmp_path / "spoilt"
    tiny_dataset.save(path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(SqoopError, match=f"spoilt.*{message}"):
        Dataset.load(path)


def test_objects_lie_on_a_grid_by_their_ranks(tiny_dataset, tmp_path):
    tiny_dataset.save(tmp_path / "data")
    examples = sqoop.load_dataset(tmp_path / "data", "val", input="objects")
    scenes = tiny_dataset.parts["val"]
    for index in range(len(scenes)):
        xs, ys = scenes.centres[index].T.tolist()
        expected = torch.zeros(8, 4, 4)
        for symbol, x, y in zip(scenes.symbols[index].tolist(), xs, ys, strict=True):
            cell = expected[:, sorted(ys).index(y), sorted(xs).index(x)]
            cell[symbol], cell[6], cell[7] = 6, (x - 16) / 8, (y - 16) / 8
        assert torch.equal(examples[index][0], expected)
