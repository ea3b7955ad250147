"""Splits of the user's own: which questions train and test, and how their files are read."""

from itertools import permutations
from pathlib import Path

import pytest
import yaml

from sqoop.config.loading import load_study
from sqoop.data.dataset import Dataset
from sqoop.data.generator import generate, training_pairs
from sqoop.errors import SqoopError
from sqoop.study.settings import RELATIONS
from support import sqoop, write_study

EVERY = {(x, relation, y) for x, y in permutations("ABCDEF", 2) for relation in RELATIONS}


def settings_of(split, **data):
    file = write_study(splits={"mine": split}, data={"split": "mine", **data})
    (found,) = load_study(file).datasets.values()
    return found


def asked(dataset, part):
    scenes, word = dataset.part(part), dataset.alphabet
    rows = zip(scenes.symbols[:, 0], scenes.relations, scenes.symbols[:, 1], strict=True)
    assert (scenes.truth() == scenes.answers).all() and scenes.answers.mean() == 0.5
    return {(word[x], RELATIONS[relation], word[y]) for x, relation, y in rows}


def questions_of(split, **data):
    settings = settings_of(split, **data)
    dataset = generate(settings)
    train, test = asked(dataset, "train"), asked(dataset, "test")
    assert asked(dataset, "val_seen") <= train and asked(dataset, "val") <= test
    assert training_pairs(settings) == dataset.training_pairs() and not train & test
    return train, test


def test_listed_pairs_train_and_all_others_test(here):
    train, test = questions_of({"pairs": ["AB", "a c", ["F", "A"], "AB"]})
    assert train == {q for q in EVERY if q[0] + q[2] in ("AB", "AC", "FA")}
    assert test == EVERY - train


@pytest.mark.parametrize("rhs", [1, 2, 5])
def test_symbols_are_held_out_of_one_role(here, rhs):
    train, test = questions_of({"never_x": ["A"], "never_y": "B, C"}, rhs=rhs)
    assert test == {(x, r, y) for x, r, y in EVERY if x == "A" or y in "BC"}
    partners = {x: {y for first, _, y in train if first == x} for x in "BCDEF"}
    assert partners and all(
        len(ys) == min(rhs, len(set("ADEF") - {x})) for x, ys in partners.items()
    )


@pytest.mark.parametrize("tested", ["named", "all"])
def test_a_relation_is_held_out_for_some_pairs(here, tested):
    split = {"pairs": ["AB", "CD"], "held_out_relations": {"left of": ["AB", "EF"]}, "test": tested}
    train, test = questions_of(split)
    held_out = {("A", "left_of", "B"), ("E", "left_of", "F")}
    assert train == {q for q in EVERY if q[0] + q[2] in ("AB", "CD", "EF")} - held_out
    assert test == (held_out if tested == "named" else EVERY - train)


def test_a_split_is_an_axis_and_is_known_by_its_rules(here):
    splits = {"two": {"pairs": ["AB", "BC"]}, "roles": {"never_y": ["A"]}}
    file = write_study(cells=[{"model": "film", "split": ["usual", *splits]}], splits=splits)
    usual, two, roles = load_study(file).rows
    assert [row.keys["data.split"] for row in (usual, two, roles)] == ["usual", "two", "roles"]
    assert usual.cell.data.name == next(iter(load_study("smoke").datasets))
    assert sqoop("generate", "--study", file, "--split", "two", "--out", "two.safetensors") == 0
    assert Dataset.load(Path("two.safetensors")).training_pairs() == ["AB", "BC"]
    assert two.cell.data.name == settings_of({"pairs": "bc ab"}).name != roles.cell.data.name


@pytest.mark.parametrize(
    "content",
    [
        b"A,B\nC,7\nX,Y\n",
        b"x,y\nA,B\nC,7\nX,Y",
        b"\xef\xbb\xbfX;Y\r\nA;B\r\nC;7\r\nX;Y\r\n;\r\n;\r\n",
        b"sep=;\r\nx;y\r\nA;B\r\nC;7,0\r\nX;Y\r\n",
        "x\ty\r\nA\tB\r\nC\t7\r\nX\tY\r\n".encode("utf-16"),
        b"Paires d'entra\xeenement,,\r\r,y,x\r,B,A\r,7,C\r,Y,X\r",
        b'"first","second"\n"a", "b"\n c , 7.0 \n\n# the last one\nx,y\n',
        b',x,y,note\n0,A,B,"near, or far"\n1,C,7,\n2,X,Y,\n',
        b",0,1\n0,A,B\n1,C,7\n2,X,Y\n",
        b'"V1","V2"\n"A","B"\n"C","7"\n"X","Y"\n',
    ],
)
def test_a_file_as_spreadsheets_save_it_reads_like_a_clean_one(here, content):
    Path("my pairs.csv").write_bytes(content)
    read = settings_of({"pairs": "my pairs.csv"}, symbols=36)
    assert read == settings_of({"pairs": ["AB", "C7", "XY"]}, symbols=36)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"x,y\nA,B\n\nC,Z\n", r"pairs.csv, line 4: 'Z' is none of the 6 symbols"),
        (b"A,B\r\nC,DD\r\n", r"pairs.csv, line 2: 'DD' is no symbol"),
        (b"A,B\nC\n", r"pairs.csv, line 2: expected a pair"),
        (b"A,B\nC,C\n", r"pairs.csv, line 2: compares C with itself"),
        (b"0,1\nA,B\n", r"pairs.csv, line 1: 0,1 could be a header or a pair"),
        (b"X,Y\nA,B\n", r"pairs.csv, line 1: X,Y could be a header or a pair"),
        (b"My pairs\nY;X\nA;B\nY;X\n", r"pairs.csv, line 2: Y,X could be a header or a pair"),
        (b"x,y\na,b\n", r"pairs.csv, line 1: x,y could be a header or a pair"),
        (b"a,b\nC,D\n", r"pairs.csv, line 1: a,b could be a header or a pair"),
        (b"0,Y,X\n1,A,B\n", r"pairs.csv, line 1: expected a pair"),
        (b"AB\nCD\nE,F\n", r"pairs.csv, line 1: 'AB' could be a title or pairs"),
        (b"My pairs\nA B\nE,F\n", r"pairs.csv, line 2: 'A B' could be a title or pairs"),
        (b"x,y\n", r"pairs.csv: holds no pair"),
        (b"PK\x03\x04\x14\x00", r"is not text. Save the sheet as CSV"),
        (None, r"pairs.csv is not a file"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(here, content, message):
    if content:
        Path("pairs.csv").write_bytes(content)
    with pytest.raises(SqoopError, match=message):
        settings_of({"pairs": "pairs.csv"})


@pytest.mark.parametrize(
    ("split", "line", "message"),
    [
        ({"pairs": ["AB", "CZ"]}, "- CZ", "'Z' is none of the 6 symbols"),
        ({"never_x": ["A", "?"]}, "- '?'", "is none of the 6 symbols"),
        ({"pairs": ["ABC"]}, "- ABC", "is no pair"),
        ({"pairs": ["AB", "CD"], "never_y": ["D"]}, "- CD", "but never_y has D"),
        ({"pairs": [x + y for x, y in permutations("ABCDEF", 2)]}, "pairs:", "nothing to test"),
        ({"pairs": ["AB"], "test": "named"}, "test: named", "nothing to test"),
        ({"never_x": list("ABCDEF")}, "mine:", "nothing to train on"),
        ({"held_out_relations": dict.fromkeys(RELATIONS, "AB")}, "left_of: AB", "every relation"),
        ({"test": "all"}, "mine:", "has no rule"),
    ],
)
def test_a_bad_entry_of_the_study_is_refused_with_its_line(here, split, line, message):
    with pytest.raises(SqoopError, match=message) as refusal:
        settings_of(split)
    lines = [text.strip() for text in Path("tiny.yaml").read_text().splitlines()]
    assert f"tiny.yaml, line {lines.index(line) + 1}: splits.mine" in str(refusal.value)


def test_a_pair_file_is_found_beside_the_study_that_names_it(here):
    Path("base").mkdir()
    Path("base/pairs.csv").write_text("A,B")
    Path("base/s.yaml").write_text(yaml.safe_dump({"splits": {"mine": {"pairs": "pairs.csv"}}}))
    file = write_study(extends=["smoke", "base/s.yaml"], data={"split": "mine"})
    assert [training_pairs(data) for data in load_study(file).datasets.values()] == [["AB"]]


def test_listed_pairs_leave_no_choice_of_rhs(here):
    cells = [{"model": "film", "rhs": [1, 2], "split": "mine"}]
    with pytest.raises(SqoopError, match="is 2, but the split mine lists its pairs"):
        load_study(write_study(cells=cells, splits={"mine": {"pairs": ["AB"]}}))


@pytest.mark.parametrize("objects", [2, 3])
def test_only_the_released_placement_needs_four_objects(here, objects):
    with pytest.raises(SqoopError, match=r"needs at least 4.*set placement to neighbours"):
        load_study(write_study(data={"objects": objects}))
    study = load_study(write_study(data={"objects": objects, "placement": "neighbours"}))
    dataset = generate(*study.datasets.values())
    assert dataset.part("test").symbols.shape[1] == objects and asked(dataset, "test")
