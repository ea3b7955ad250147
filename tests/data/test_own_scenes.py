"""`sqoop.write_dataset`."""

import random

import pytest

import sqoop
from sqoop.errors import SqoopError
from support import work, write_study

SCENE = [("C", 10, 50), ("B", 40, 30), ("A", 10, 20)]
HOLDS = {
    "left_of": lambda a, b: a[1] < b[1],
    "right_of": lambda a, b: a[1] > b[1],
    "above": lambda a, b: a[2] < b[2],
    "below": lambda a, b: a[2] > b[2],
}


def examples(count, pairs, seed=0):
    """Scenes of 32 px on a 3 x 3 grid, which may repeat X or Y and may have ties."""
    rng, places = random.Random(seed), [(x, y) for x in (5, 16, 27) for y in (5, 16, 27)]
    for _ in range(count):
        x, y = rng.choice(pairs)
        symbols = rng.sample([x, y, *rng.choices("ABCDEF", k=2)], 4)
        scene = [(s, *place) for s, place in zip(symbols, rng.sample(places, 4), strict=True)]
        yield scene, (x, rng.choice(list(HOLDS)), y)


def test_answers_and_pictures_follow_the_scenes(here):
    given = list(examples(200, ["AB", "FC"]))
    sqoop.write_dataset("mine.safetensors", test=iter(given), symbols=6, image_size=32)
    loaded = sqoop.load_dataset("mine.safetensors", "test")
    for (scene, question), (image, words, answer) in zip(given, loaded, strict=True):
        x, relation, y = question
        pairs = [(a, b) for a in scene for b in scene if (a[0], b[0]) == (x, y)]
        assert answer == any(HOLDS[relation](a, b) for a, b in pairs)
        assert tuple(loaded.words[word] for word in words) == question
        tiles = [image[:, y - 5 : y + 5, x - 5 : x + 5].sum().item() for _, x, y in scene]
        assert min(tiles) > 0 and sum(tiles) == pytest.approx(image.sum().item())


def test_a_study_trains_on_it(here):
    parts = {
        "train": examples(200, ["AB", "CD"]),
        "val": examples(20, ["AC"]),
        "test": examples(30, ["AD"]),
    }
    sqoop.write_dataset("mine.safetensors", **parts, symbols=6, image_size=32)
    file = write_study(
        extends=[], data={"source": "mine.safetensors"}, training={"steps": 3, "batch_size": 4}
    )
    work(file, "--set", "seeds=1", "--set", "every_model.width=4")
    (folder,) = sqoop.load_results(file, {"seeds": 1, "every_model": {"width": 4}}).folder
    assert sqoop.load_run(folder).record.test_examples == 30


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ((SCENE, ("A", "left_of", "D")), "asks about D, which is not in its scene"),
        ((SCENE, ("A", "near", "B")), "unknown value 'near'"),
        ((SCENE, ("A", "above", "a")), "compares A with itself"),
        (([("A", 10, 20), ("B", 19, 29), ("C", 50, 50)], ("A", "above", "B")), "overlap"),
        (
            ([("A", 4, 20), ("B", 40, 30), ("C", 50, 50)], ("A", "above", "B")),
            "x: must be at least 5",
        ),
        (([("A", 10, 20), ("%", 40, 30)], ("A", "above", "B")), "'%' is none of the 36 symbols"),
        ((SCENE[1:], ("A", "above", "B")), "has 2 objects. Give it 3"),
        (SCENE, "is no scene with a question"),
    ],
)
def test_a_bad_example_is_named_and_nothing_is_written(here, second, message):
    with pytest.raises(SqoopError, match=rf"train\[1\].*{message}"):
        sqoop.write_dataset("mine.safetensors", train=[(SCENE, ("A", "above", "B")), second])
    assert not list(here.iterdir())


def test_it_replaces_no_file(here):
    (here / "mine").write_text("kept")
    with pytest.raises(SqoopError, match="already exists"):
        sqoop.write_dataset("mine", test=[(SCENE, ("A", "above", "B"))])
