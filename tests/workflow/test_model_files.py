"""A run counts only for as long as the files that its model read are the same."""

import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import h5py
import pytest
import torch
from safetensors.torch import save_file

import sqoop as package
from sqoop.config.loading import load_study
from sqoop.errors import SqoopError
from sqoop.models.trial import check_model
from sqoop.store.code_digest import code_of
from sqoop.store.file_watch import files_read
from sqoop.store.folders import Store
from sqoop.store.older.code_digests import digest_of_0_3_0, digest_of_0_4_0
from sqoop.store.outdated import makers_of, other_code
from sqoop.store.trust import MARKER, trust
from sqoop.study.runs import ModelSettings
from support import ROOT, outcome, sqoop, stretches, train, work, write_study

STUDY = "--study", "tiny.yaml"
NET = """import functools, importlib, json, os, sys, tempfile
from pathlib import Path
import torch
import sqoop
HERE = Path(__file__).parent
{top}

@functools.cache
def number(path):
    return json.loads(Path(path).read_text())

class Net(torch.nn.Module):
    def __init__(self, words, image_size, file=None, other=None):
        super().__init__()
        self.embedding, self.file = torch.nn.Embedding(words, 2), file
        {build}

    def forward(self, images, questions):
        return self.embedding(questions).sum(1) * {factor}
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(str(text))


def write_net(factor="1", top="", build="", path="net.py"):
    write({path: NET.format(factor=factor, top=top, build=build)})


def own_study(cell=None, **model):
    models, steps = {"mine": {"class": "net:Net", **model}}, {"steps": 4, "validate_every": 2}
    return write_study(cells=[{"model": "mine", **(cell or {})}], models=models, training=steps)


def shown(study="tiny.yaml", **options):
    return package.load_results(study, **options)


def tried(folder="code", target="net:Net"):
    """The names of the files that a model reads in one batch."""
    model = ModelSettings("mine", {}, 1, target, str(Path(folder).absolute()))
    check_model(model, 10, 32)
    return set(files_read(model))


@pytest.mark.parametrize(
    ("build", "names"),
    [
        ("torch.load(HERE / 'w.pt')", {"w.pt"}),
        ("from safetensors.torch import load_file; load_file('w.st')", {"./w.st"}),
        ("import safetensors; safetensors.safe_open(filename='w.st', framework='pt')", {"./w.st"}),
        ("import h5py; h5py.File('w.h5').close()", {"./w.h5"}),
        ("importlib.import_module('helper')", {"helper.py", "net.py"}),
        ("sys.path.append('lib'); import hidden", {"./lib/hidden.py", "net.py"}),
        ("with __import__('contextlib').suppress(OSError): open('none')", {"./none"}),
        ("torch.save(1, 'made.pt'); torch.load('made.pt')", set()),
        ("open('log', 'a').close(); open('log').close()", set()),
        (
            "with tempfile.TemporaryDirectory() as d: torch.save(1, f := d + '/f'); torch.load(f)",
            set(),
        ),
        (
            "import inspect; inspect.stack(); open('/proc/cpuinfo').close()",
            set(),
        ),
    ],
)
def test_what_counts_as_read(here, build, names):
    write({"code/helper.py": "", "lib/hidden.py": ""})
    write_net(build=build, path="code/net.py")
    torch.save(1, "code/w.pt")
    save_file({"w": torch.ones(1)}, "w.st")
    h5py.File("w.h5", "w").close()
    assert tried() == names


def test_every_run_of_one_process_has_its_own_files_and_no_others(here, capsys):
    write({"a.json": 1, "b.json": 2, "once.json": 3, "cached.json": 4, "helper.py": "gain = 5"})
    factor = "number(self.file) * number('cached.json') * importlib.import_module('helper').gain"
    write_net(factor, top="open('once.json').close()")
    work(own_study({"file": ["a.json", "b.json"], "seeds": 2}, file="a.json"))
    for name, text, left in [
        ("a.json", 10, ["b.json"] * 2),
        ("once.json", 30, []),
        ("cached.json", 40, []),
        ("helper.py", "gain = 50", []),
        ("helper.py", "gain = 5  # as before", ["a.json"] * 2 + ["b.json"] * 2),
    ]:
        before = Path(name).read_text()
        write({name: text})
        assert list(shown()["model.file"]) == left
        write({name: before})

    first = shown()
    write({"a.json": 10})
    with pytest.raises(SqoopError, match=r"other code or files.*a\.json@"):
        package.load_run(first.folder[0])
    work()
    assert list(shown().test_loss == first.test_loss) == [False, False, True, True]

    write({"a.json": "10.0"})
    capsys.readouterr()
    sqoop("status", *STUDY)
    digests = re.search(r"same_code to \[(.*)\]", capsys.readouterr().out)[1].split(", ")
    own_study({"file": ["a.json", "b.json"], "seeds": 2}, file="a.json", same_code=digests)
    assert list(shown().older_code) == [True, True, False, False]
    write({"a.json": 100})
    assert len(shown()) == 2


def test_a_checkpoint_resumes_only_with_the_same_files(here, tiny_dataset):
    write({"a.json": 1})
    write_net("number('a.json')")
    run = load_study(own_study()).rows[0].runs[0]
    for name, value in {"same": 1, "changed": 50}.items():
        assert train(run, tiny_dataset, here / name, steps=2) is None
        write({"a.json": value})
        train(run, tiny_dataset, here / name)
    assert len(stretches("same")) == 2 and len(stretches("changed")) == 1


def test_a_file_that_only_scoring_reads_counts(here):
    write({"a.json": 1})
    write_net("(number('a.json') if list(Path().rglob('weights.*')) else 1)")
    work(own_study())
    (folder,) = shown().folder
    assert stretches(folder)[0]["files"] == {}
    write({"a.json": 50})
    assert shown().empty
    with pytest.raises(SqoopError, match="other code or files"):
        package.load_run(folder)


def test_a_model_that_loads_another_run_belongs_to_its_weights_and_code(here):
    write_net(path="first.py")
    work(write_study("first.yaml", [{"model": "own"}], models={"first": {"class": "first:Net"}}))
    (folder,) = shown("first.yaml").folder
    write_net(build=f"self.first = sqoop.load_run({folder!r}).model")
    assert tried(".") == {f"./{folder}/weights.safetensors", "first.py", "net.py"}


def test_files_are_found_after_a_move_at_a_colleagues_and_in_an_archive(here, capsys):
    write(
        {"far/c.json": 3, "ours/my a.json": 1, "ours/code/b.json": 2, "ours/lib/extra.py": "d = 4"}
    )
    factor = "number('my a.json') * number(HERE / 'b.json') * extra.d"
    top = f"sys.path.append('lib')\nimport extra\nos.path.exists({str(here / 'far')!r})"
    top += f" and open({str(here / 'far/c.json')!r}).close()"
    write_net(factor, top, path="ours/code/net.py")
    with chdir("ours"):
        study = own_study(folder="code")
        assert sqoop("pack", *STUDY, "--whole", "--out", "../untrained.tar") == 0
        shutil.copytree(".", "../theirs")
        work(study)
        assert sqoop("pack", *STUDY, "--whole", "--out", "../whole.tar") == 0
    Path("ours").rename("moved")
    (folder,) = shown("moved/tiny.yaml", results="moved/results").folder

    with chdir("theirs"):
        write({"code/b.json": 20})
        assert sqoop("merge", "../whole.tar", *STUDY) == 1 and "b.json@" in capsys.readouterr().err
        write({"code/b.json": 2})
        assert sqoop("merge", "../whole.tar", *STUDY) == 0

    shutil.rmtree("far")
    for name, runs in {"whole": 1, "untrained": 0}.items():
        Path(name).mkdir()
        with chdir(name):
            assert sqoop("unpack", f"../{name}.tar") == 0
            assert len(shown("tiny")) == runs and not Path("lib").exists()
    with chdir("untrained"):
        trust(cell.model for cell in load_study("tiny").cells.values())
        work("tiny")
        assert outcome(shown("tiny").folder.item()) == outcome(here / folder)


def test_a_shipped_study_leaves_nothing_beside_its_code(here):
    """The published runs of `priors` are of a class in `studies/`, and list no files."""
    study = load_study("priors")
    run = next(run for run in study.runs.values() if run.cell.model.own_class)
    channels, side = run.cell.input_shape
    check_model(run.cell.model, 40, side, channels)
    assert Store().is_published(run) and not (ROOT / "studies/.sqoop").exists()


@pytest.mark.parametrize(("folder", "notes"), [("mine", 1), ("site-packages", 0)])
def test_an_older_run_leaves_no_note_among_installed_packages(here, folder, notes):
    write_net(path=f"{folder}/net.py")
    model = ModelSettings("mine", {}, 1, "net:Net", str(here / folder))
    assert not other_code(model, makers_of([{"source": digest_of_0_3_0(code_of(model))}]))
    assert len(list(here.rglob(".sqoop"))) == notes


@pytest.mark.parametrize("release", ["0.3.0", "0.4.0"])
def test_an_older_run_is_held_to_what_was_first_seen_of_its_model(here, release):
    files = {"pkg/__init__.py": "", "pkg/a.py": "gain = 1", "pkg/b.py": "gain = 2", "a.json": 1}
    write(files)
    top = "from .a import *\nfrom .b import *"
    write_net("gain * number('a.json')", top, path="pkg/net.py")
    work(own_study(**{"class": "pkg.net:Net"}))
    model, (path,) = load_study("tiny.yaml").rows[0].cell.model, Path().rglob("record.json")
    source = {"0.3.0": digest_of_0_3_0, "0.4.0": digest_of_0_4_0}[release](code_of(model))
    record = json.loads(path.read_text())
    for stretch in (*record["training"], record["evaluation"]):
        stretch |= {"source": source, "versions": {"sqoop": release}}
        del stretch["files"]
    path.write_text(json.dumps(record))
    path.with_name("weights.safetensors").unlink()  # They still name the present release.
    assert len(shown()) == 1
    swapped = Path("pkg/net.py").read_text().replace(top, "from .b import *\nfrom .a import *")
    for name, text in {"pkg/b.py": "gain = 20", "a.json": 10, "pkg/net.py": swapped}.items():
        before = Path(name).read_text()
        write({name: text})
        assert shown().empty
        write({name: before})
        assert len(shown()) == 1


@pytest.mark.parametrize(
    ("target", "top"),
    [
        ("theirs.code.net:Net", ""),
        ("net:Net", "import theirs.code.net"),
        ("net:Net", "importlib.import_module('theirs.code.net')"),
        ("net:Net", "exec(open('theirs/code/net.py').read())"),
    ],
)
def test_untrusted_code_is_not_run_by_any_name(here, target, top):
    write_net(top="Path('ran').touch()", path="theirs/code/net.py")
    write_net(top=top)
    write({f"theirs/{MARKER}": ""})
    with pytest.raises(SqoopError, match="has not been run"):
        tried(".", target)
    assert not Path("ran").exists()
    Path("theirs", MARKER).unlink()
    tried(".", target)
    assert Path("ran").exists()
