import itertools
import json
import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import plain_scenes
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier

from sqoop.data.dataset import random_stream
from sqoop.data.generator import generate
from sqoop.data.questions import ask
from sqoop.data.shortcuts import shortcut_accuracies
from sqoop.study.settings import GENERATOR_REVISION, DataSettings

# Measured on the authors' generator.
FACTS = json.loads(Path(__file__).with_name("generator_facts.json").read_text())
THEIR_N = 10_008  # scenes of each answer behind those facts
SIGMAS = 4


@pytest.fixture(scope="module")
def dataset():
    return generate(DataSettings(train_examples=400_000))


def statistics(scenes):
    index = np.arange(len(scenes))
    axis, sign = scenes.relations // 2, np.where(scenes.relations % 2, -1, 1)[:, None]
    along = sign * (scenes.centres[index, :, axis] - 31.5)
    across = scenes.centres[index, :, 1 - axis].astype(int)
    others = (scenes.symbols != scenes.symbols[:, :1]) & (scenes.symbols != scenes.symbols[:, 1:2])
    return {
        "x_or_y_repeated": ~others[:, 2:].all(1),
        "both_near_misses_hold": (others & (along > along[:, :1])).any(1)
        & (others & (along < along[:, 1:2])).any(1),
        "gap_along_relation": along[:, 1] - along[:, 0],
        "gap_across_relation": abs(across[:, 1] - across[:, 0]),
        "X_from_centre": along[:, 0],
        "Y_from_centre": along[:, 1],
        "X_rank": (along < along[:, :1]).sum(1),
        "Y_rank": (along < along[:, 1:2]).sum(1),
        "centre_coordinate": scenes.centres.ravel().astype(int),
    }


@pytest.mark.parametrize("answer", ["yes", "no"])
@pytest.mark.parametrize("name", FACTS["yes"])
def test_scenes_agree_with_the_released_generator(dataset, answer, name):
    train = dataset.parts["train"]
    scenes = train[train.answers == (answer == "yes")]
    ours, fact = statistics(scenes)[name], FACTS[answer][name]
    error = SIGMAS * (1 / THEIR_N + 1 / len(scenes)) ** 0.5
    if isinstance(fact, dict):
        assert ours.mean() == pytest.approx(fact["mean"], abs=error * fact["sd"])
        assert ours.std() == pytest.approx(fact["sd"], abs=error * fact["sd"] / 2**0.5)
        # Their extremes are those of a sample: we must reach them, and only rarely pass them.
        assert ours.min() <= fact["min"] and ours.max() >= fact["max"]
        assert np.mean((ours < fact["min"]) | (ours > fact["max"])) < 5 / THEIR_N
    else:
        shares = (
            np.bincount(ours, minlength=5) / len(ours) if name.endswith("rank") else ours.mean()
        )
        for share, p in zip(np.atleast_1d(shares), np.atleast_1d(fact), strict=True):
            assert share == pytest.approx(p, abs=error * (p * (1 - p)) ** 0.5)


def test_shortcuts_score_as_on_the_released_generator(dataset):
    facts = dict(FACTS["accuracy_without_solving_the_task"])
    error = facts.pop("standard_error")
    ours = shortcut_accuracies(dataset)

    def anonymous(scenes):
        along = np.sort(scenes.along(), 1)
        return np.column_stack([along, scenes.relations]), scenes.answers

    learner = HistGradientBoostingClassifier(max_iter=30, random_state=0)
    learner.fit(*anonymous(dataset.parts["train"][:10_000]))
    ours["geometry_without_identities"] = learner.score(*anonymous(dataset.parts["test"]))
    assert {name: ours[name] for name in facts} == pytest.approx(facts, abs=3 * error)
    assert ours["Y_in_favoured_half"] == pytest.approx(0.85, abs=3 * error)


@pytest.mark.parametrize("answer", [True, False])
@pytest.mark.parametrize("relation", range(4))
def test_bulk_sampling_matches_one_scene_at_a_time(dataset, relation, answer):
    rng, train = random.Random(relation), dataset.parts["train"]
    plain = np.array([plain_scenes.scene(rng, relation, answer) for _ in range(600)])
    bulk = train.centres[(train.relations == relation) & (train.answers == answer)].astype(int)

    def features(centres):
        return np.hstack([c.reshape(len(c), -1) for c in (centres, abs(np.diff(centres, axis=1)))])

    assert stats.ks_2samp(features(plain), features(bulk), method="asymp").pvalue.min() > 1e-4


@st.composite
def small_settings(draw):
    symbols = draw(st.integers(3, 7))
    collision = draw(st.sampled_from(["rotated", "tile"]))
    size = draw(st.integers(56, 90) if collision == "rotated" else st.integers(40, 64))
    return DataSettings(
        rhs=draw(st.integers(1, symbols - 1)),
        seed=draw(st.integers(0, 1000)),
        symbols=symbols,
        objects=draw(st.integers(4, 5)),
        image_size=size,
        min_gap=draw(st.integers(1, 5)),
        collision=collision,
        distractors=draw(st.sampled_from(["released", "appendix", "distinct"])),
        held_out=draw(st.sampled_from(["all", "half"])),
        train_examples=draw(st.integers(340, 500)),
        test_per_question=2,
        val_examples=20,
    )


@given(small_settings())
def test_every_scene_keeps_its_answer_its_spacing_and_its_cast(settings):
    apart, border = (11, 6) if settings.collision == "rotated" else (10, 5)
    last = settings.image_size - border - (settings.collision == "rotated")
    for scenes in generate(settings).parts.values():
        assert 2 * scenes.answers.sum() == len(scenes)
        assert border <= scenes.centres.min() and scenes.centres.max() <= last
        columns = (array.tolist() for array in vars(scenes).values())
        for symbols, centres, relation, answer in zip(*columns, strict=True):
            x, y, *distractors = symbols
            assert x != y and max(symbols) < settings.symbols
            things = list(zip(symbols, centres, strict=True))
            related = {
                (a, b)
                for (a, here), (b, there) in itertools.permutations(things, 2)
                if plain_scenes.holds(here, relation, there)
            }
            assert ((x, y) in related) == bool(answer)
            for (x1, y1), (x2, y2) in itertools.combinations(centres, 2):
                near, far = sorted([abs(x1 - x2), abs(y1 - y2)])
                assert near >= settings.min_gap and far >= apart
            if not answer:
                assert distractors[0] != x and (distractors[0], y) in related
                assert distractors[1] != y and (x, distractors[1]) in related
            if settings.distractors in ("distinct", "released")[: 2 - answer]:
                assert not {x, y} & set(distractors)


@given(small_settings())
def test_parts_keep_to_their_split(settings):
    parts = generate(settings).parts
    pairs = {name: Counter(map(tuple, s.symbols[:, :2].tolist())) for name, s in parts.items()}
    everything = set(itertools.permutations(range(settings.symbols), 2))
    seen = set(pairs["train"])
    assert Counter(x for x, _ in seen) == dict.fromkeys(range(settings.symbols), settings.rhs)
    assert len(set(pairs["train"].values())) == 1
    assert len(set(np.bincount(parts["train"].relations))) == 1
    held_out = everything - seen or everything
    assert set(pairs["val_seen"]) <= seen and set(pairs["val"]) <= held_out
    if settings.held_out == "all":
        assert pairs["test"] == dict.fromkeys(held_out, 4 * settings.test_per_question)
    else:
        assert set(pairs["test"]) < held_out and not set(pairs["test"]) & set(pairs["val"])
        assert len(pairs["test"]) == (len(held_out) + 1) // 2


def test_appendix_scenes_may_repeat_x_or_y_in_a_no():
    train = generate(DataSettings(symbols=6, distractors="appendix", train_examples=960)).parts[
        "train"
    ]
    assert 0.2 < statistics(train[train.answers == 0])["x_or_y_repeated"].mean() < 0.8


@pytest.mark.parametrize("rhs", [1, 2, 4, 8, 18, 35])
def test_the_six_splits_have_the_papers_sizes(rhs):
    parts = ask(DataSettings(rhs=rhs), random_stream(0))
    assert len(parts["train"]) == pytest.approx(1_000_000, rel=0.01)
    assert len(parts["test"]) == 10 * 36 * 4 * (35 - rhs or 35)
    assert len(parts["val"]) == len(parts["val_seen"]) == 1000


def test_rhs_1_trains_on_the_released_pairs(dataset):
    pairs = {"".join(dataset.alphabet[s] for s in p) for p in dataset.parts["train"].symbols[:, :2]}
    assert {"0C", "13", "GP", "ZM"} < pairs
    assert len({y for _, y in pairs}) == 36 - 12


def test_the_same_seed_gives_the_same_bytes_in_another_process(tmp_path):
    settings = DataSettings(rhs=2, symbols=5, train_examples=400)
    generate(settings).save(tmp_path / "here")
    generate(replace(settings, seed=1)).save(tmp_path / "other")
    options = [
        "--rhs",
        "2",
        "--symbols",
        "5",
        "--train-examples",
        "400",
        "--out",
        tmp_path / "there",
    ]
    subprocess.run([sys.executable, "-m", "sqoop", "generate", *options], check=True)
    here, there, other = ((tmp_path / name).read_bytes() for name in ("here", "there", "other"))
    assert here == there != other


@pytest.mark.parametrize(
    "changes",
    [{}, {"rhs": 4, "distractors": "appendix", "held_out": "half"}, {"collision": "tile"}],
    ids=["paper", "appendix", "tile"],
)
def test_output_changes_only_with_a_new_revision(changes, request, stored):
    checksum = generate(DataSettings(train_examples=2000, test_per_question=2, **changes)).checksum
    assert checksum == stored(f"generator {request.node.callspec.id}", GENERATOR_REVISION, checksum)
