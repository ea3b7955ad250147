"""A run counts only for as long as its model has the code that made it."""

import contextlib
import re
import shutil
from pathlib import Path

import pytest
import torch

import sqoop as package
from sqoop.config.loading import load_study
from sqoop.errors import SqoopError
from sqoop.exchange.archive import read_archive
from support import ROOT, outcome, planned, read_csv, snakemake, sqoop, train, work, write_study

STUDY = "--study", "tiny.yaml"
CONFIG = "--config", "study=tiny.yaml"
NET = """import torch
{imports}

class Net(torch.nn.Module):
    def __init__(self, words, image_size):
        super().__init__()
        self.embedding = torch.nn.Embedding(words, {width})
        self.head = torch.nn.Linear(3 * {width}, 2)

    def forward(self, images, questions):
        logits = self.head(self.embedding(questions).flatten(1))
        return {result}
"""


def write_net(result="logits", path="net.py", imports="", width=4):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(NET.format(result=result, imports=imports, width=width))


def own_study(seeds=1, **model):
    cells = [{"model": ["mine", "tree-find"]}]
    return write_study(cells=cells, models={"mine": {"class": "net:Net", **model}}, seeds=seeds)


def mine(**options):
    return package.load_results("tiny.yaml", **options).query("model == 'mine'")


def answer(folder, **options):
    model = package.load_run(folder, **options).model
    return model(torch.zeros(1, 3, 32, 32), torch.tensor([[0, 6, 1]])).tolist()


@pytest.fixture
def trained(here):
    """The folder of the one run of the user's model."""
    write_net()
    work(own_study())
    return Path(mine().folder.item()).absolute()


def test_after_an_edit_the_run_counts_nowhere(trained, capsys):
    write_net("-logits")
    assert mine(everything=True).empty
    assert sqoop("check", *STUDY) == 2 and sqoop("compare", "mine", "tree-find", *STUDY) == 1
    assert sqoop("evaluate", trained) == 1
    assert sqoop("pack", *STUDY, "--out", "mine.tar") == 0
    assert not [name for name in read_archive(Path("mine.tar")) if "mine" in name]
    with pytest.raises(SqoopError, match="made by other code"):
        package.load_run(trained)
    capsys.readouterr()
    assert sqoop("status", *STUDY) == 0
    status = capsys.readouterr().out
    assert "mine: 1 run(s) here" in status and "Left to train: 1 run(s)" in status


def test_the_usual_command_trains_it_again_and_undoing_the_edit_brings_it_back(trained):
    first = outcome(trained)
    write_net("50 * logits")
    snakemake("--cores", 1, *CONFIG)
    second, row = outcome(trained), read_csv("results/tiny/runs.csv")[0]
    assert float(row["test_loss"]) == second["measures"]["test_loss"] > 1
    (kept,) = trained.parent.glob("earlier/seed0/*")
    assert outcome(kept) == first and planned(*CONFIG) == {}
    record = (kept / "record.json").read_bytes()
    write_net()
    assert mine().test_loss.item() == first["measures"]["test_loss"]
    snakemake("--cores", 1, *CONFIG)
    assert (trained / "record.json").read_bytes() == record
    assert second in map(outcome, {p.parent for p in trained.parent.glob("earlier/*/*/record*")})


def test_work_trains_it_again_and_its_archive_keeps_both(trained):
    before = read_archive(Path("records.tar"))
    assert sqoop("publish", "records.tar", *STUDY) == 0
    write_net("50 * logits")
    assert mine().empty
    work()
    after = read_archive(Path("records.tar"))
    assert set(before.values()) < set(after.values()) and len(after) == len(before) + 1
    assert mine().origin.item() == "local"


def test_a_checkpoint_of_other_code_is_not_resumed(here, tiny_dataset):
    write_net()
    run = load_study(own_study()).rows[0].runs[0]
    assert train(run, tiny_dataset, here / "run", steps=8) is None
    write_net("50 * logits")
    train(run, tiny_dataset, here / "run")
    train(run, tiny_dataset, here / "fresh")
    assert outcome("run") == outcome("fresh")


def test_training_by_hand_refuses_a_folder_of_other_code(here, tiny_dataset, capsys):
    tiny_dataset.save(here / "data")
    write_net()
    words = ["train", "--study", own_study(), "--model", "mine", "--data", "data", "--out", "run"]
    assert sqoop(*words) == 0
    write_net("-logits")
    assert sqoop(*words) == 1 and "Choose another folder" in capsys.readouterr().err


def test_code_that_the_study_vouches_for_counts_until_the_next_edit(trained, capsys):
    before = answer(trained)
    write_net("logits + 0")
    sqoop("status", *STUDY)
    digests = re.search(r"same_code to \[(.*)\]", capsys.readouterr().out)[1].split(", ")
    own_study(same_code=digests)
    assert mine().older_code.item() and answer(trained, study="tiny.yaml") == before
    assert "train" not in planned(*CONFIG)
    write_net("logits + 100")
    assert mine().empty


def test_two_files_of_one_name_are_two_models(here):
    for folder, width in {"a": 4, "b": 8}.items():
        write_net(path=f"{folder}/net.py", imports="import parts", width="parts.WIDTH")
        Path(folder, "parts.py").write_text(f"WIDTH = {width}")
    models = {name: {"class": "net:Net", "folder": name} for name in "ab"}
    work(write_study(cells=[{"model": "own"}], models=models))
    runs = package.load_results("tiny.yaml")
    assert list(runs.parameters) == [10 * 4 + 3 * 4 * 2 + 2, 10 * 8 + 3 * 8 * 2 + 2]
    write_net("-logits", width=2)  # a namesake in the working folder
    assert [package.load_run(f).model.head.in_features for f in runs.folder] == [12, 24]
    assert sqoop("evaluate", runs.folder[1], *STUDY) == 0


def test_a_colleagues_runs_are_merged_only_if_their_code_is_the_same(trained, here, capsys):
    for name, result in {"same": "logits  # as ours", "other": "50 * logits"}.items():
        Path(name).mkdir()
        with contextlib.chdir(name):
            write_net(result)
            work(own_study(seeds=[len(name)]))
            assert sqoop("pack", *STUDY, "--out", here / f"{name}.tar", "--name", name) == 0
    assert sqoop("merge", "same.tar", *STUDY) == 0
    assert sqoop("merge", "other.tar", *STUDY) == 1 and "other code" in capsys.readouterr().err
    assert list(mine().origin) == ["local", "same"]


@pytest.mark.parametrize(
    ("imports", "message"),
    [
        ("def broken(:", r"net\.py, line 2"),
        ("undefined", r"net\.py \(NameError"),
    ],
)
def test_code_that_cannot_be_imported_is_named(trained, imports, message, capsys):
    write_net(imports=imports)
    commands = [["work", "--minutes", 1, "--out", "x.tar"]]
    if "line" in message:
        commands += [["status"], ["check"], ["compare", "mine", "mine"], ["pack", "--out", "x.tar"]]
    for words in commands:
        assert sqoop(*words, *STUDY) in (1, 3)
        said = capsys.readouterr().err
        assert re.search(message, said) and "Traceback" not in said


def test_results_of_release_0_3_0_count_until_their_model_is_edited(here):
    """They are of a user's model, on a `data.source` that went by the digest of its bytes."""
    shutil.copytree(ROOT / "tests/formats/v1/own-model", here, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/formats/v1/dataset.safetensors", here)
    assert "train" not in planned(*CONFIG)
    assert answer(mine().folder.item(), data="dataset.safetensors")
    Path("results").rename("theirs")
    assert sqoop("merge", "records.tar", *STUDY) == 0 and len(mine()) == 1
    assert len(mine(results="theirs")) == 1
    Path("net.py").write_text(Path("net.py").read_text().replace("return ", "return -"))
    assert mine().empty and mine(results="theirs").empty
