"""A model that is `like` a built-in one, from its study file to its tables."""

import copy
from pathlib import Path

import pytest
import torch
from torch import nn

import sqoop as package
from sqoop.config.loading import load_study
from sqoop.errors import SqoopError
from sqoop.exhibits.summary import refresh_summary
from sqoop.fast import ANYWHERE, accelerate
from sqoop.fast.mac import FactoredMac
from sqoop.fast.nmn import BatchedNmn
from sqoop.models import instantiate
from sqoop.models.layers import uniform_norm_scales
from sqoop.store.folders import Store
from sqoop.study.catalogue import MODELS, PAPERS_MODELS
from sqoop.training.study_checks import checked_study
from support import ROOT, outcome, read_csv, tiny_run, work, write_study

CODE = """
import torch
from sqoop.models.attention import AttentionNmn
from sqoop.models.mac import Mac
from sqoop.models.nmn import Nmn


class Shrunk(AttentionNmn):
    def __init__(self, weight, **options):
        super().__init__(**options)
        self.weight = weight

    def forward(self, images, questions):
        size = self.attention_logits.square().sum()
        return super().forward(images, questions), self.weight * size

    def named_scalars(self, images, questions):
        return {"size": -self.attention_logits.square().sum(), "first_word": questions[:, 0]}


class Rewired(AttentionNmn):
    def wire(self, layout, h, gamma):
        return super().wire("chain", h, gamma)


class Plain(Mac):
    pass


class Deeper(Mac):
    def __init__(self, **options):
        super().__init__(**options)
        self.read_join = torch.nn.Sequential(self.read_join, torch.nn.Tanh())


class Pretrained(AttentionNmn):
    def __init__(self, **options):
        super().__init__(**options)
        self.stem[1].weight.data.fill_(2.5)


class Wired(Nmn):
    pass


class Misnamed(AttentionNmn):
    def named_scalars(self, images, questions):
        return {"two words": 1.0}
"""
SHRUNK = {"like": "attention-find", "class": "changes:Shrunk", "weight": 0}


@pytest.fixture(autouse=True)
def code(here):
    Path("changes.py").write_text(CODE)


def built(like, cls, **options):
    models = {"m": {"like": like, "class": f"changes:{cls}"} | options}
    study = load_study(write_study(cells=[{"model": "own"}], models=models))
    (cell,) = study.cells.values()
    return instantiate(cell.model, 10, 32)


def test_norm_init_leaves_the_weights_that_a_constructor_has_set():
    stem = built("attention-find", "Pretrained", norm_init="uniform").stem
    scales = [layer.weight for layer in stem if isinstance(layer, nn.BatchNorm2d)]
    assert (scales[0] == 2.5).all() and (scales[1] < 1).all()


@pytest.mark.parametrize("name", MODELS)
def test_a_built_in_draws_its_norms_scales_after_all_its_other_weights(name):
    options = tiny_run(name).cell.model.options if name in PAPERS_MODELS else {}
    torch.manual_seed(0)
    expected = package.build_model(name, **options | {"norm_init": "ones"})
    uniform_norm_scales(expected)
    torch.manual_seed(0)
    model = package.build_model(name, **options | {"norm_init": "uniform"})
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("key", "implied", "other"),
    [("layout", "tree", "chain"), ("module", "find", "residual"), ("channels", 3, 16)],
)
def test_an_option_that_would_be_overwritten_is_refused(key, implied, other):
    assert built("tree-find", "Wired", **{key: implied}).layout == "tree"
    models = {"m": {"like": "tree-find", "class": "changes:Wired", key: implied}}
    with pytest.raises(SqoopError, match=f"m.{key}: is {other}, but .* sets it to {implied}"):
        load_study(write_study(cells=[{"model": "m", key: [implied, other]}], models=models))


def test_a_penalty_is_an_axis_and_its_scalars_are_measures():
    cells = [{"model": "attention-find"}, {"model": ["same", "shrunk"]}]
    sweep = {"cells": [{"model": "shrunk", "weight": [0, 100]}], "x": "weight"}
    metrics = ["kappa", "scalar.size", "scalar.first_word"]
    test = {"cell": "sweep weight=100", "metric": "scalar.size", "below": 0}
    file = write_study(
        cells=cells,
        seeds=2,
        models={"same": {"like": "attention-find"}, "shrunk": SHRUNK},
        outputs={
            "sweep": sweep | {"kind": "by-axis", "metrics": metrics},
            "curves": sweep | {"kind": "learning-curves", "metrics": ["scalar.size"]},
        },
        questions={"negative": {"tests": [test]}},
        training={"structure_lr": 0.02},
    )
    work(file)
    study, runs = load_study(file), package.load_results(file).query("seed == 0")
    folders = {(r.model, r["model.weight"]): r.folder for _, r in runs.fillna(-1).iterrows()}

    # With no change, or a penalty of zero, it is the built-in's very training.
    built_in = outcome(folders["attention-find", -1])
    assert outcome(folders["same", -1]) | {"run": built_in["run"]} == built_in
    assert outcome(folders["shrunk", 0])["weights"] == built_in["weights"]

    sizes = {}
    for weight in (0, 100):
        run = package.load_run(folders["shrunk", weight])
        sizes[weight] = run.record.measures["scalar.size"]
        assert sizes[weight] == pytest.approx(
            -run.model.attention_logits.square().sum().item(), 1e-5
        )
        first_words = run.dataset.part("test").symbols[:, 0]
        assert run.record.measures["scalar.first_word"] == pytest.approx(first_words.mean())
        assert "kappa" in run.record.measures
    assert sizes[0] < sizes[100] < 0

    folder = refresh_summary(study, Store())
    table = read_csv(folder.table("sweep", "csv"))
    assert {(line["metric"], line["n"]) for line in table} == {(m, "2") for m in metrics}
    curves = [line for line in read_csv(folder.curves) if line["model"] == "shrunk"]
    assert len(curves) == 8 and all(float(line["scalar.size"]) < 0 for line in curves)
    (answer,) = read_csv(folder.questions)
    assert answer["test"].startswith("size of shrunk")
    assert ">size<" in folder.figure("curves", "svg").read_text()
    assert "<figcaption>first word</figcaption>" in folder.page.read_text()


@pytest.mark.parametrize(
    ("like", "cls", "faster", "is_fast"),
    [
        ("mac", "Plain", FactoredMac, True),
        ("mac", "Deeper", FactoredMac, False),
        ("attention-find", "Misnamed", BatchedNmn, True),
        ("attention-find", "Rewired", BatchedNmn, False),
    ],
)
def test_a_subclass_keeps_the_fast_path_unless_it_changes_a_step(like, cls, faster, is_fast):
    plain = built(like, cls).double()
    fast = accelerate(accelerate(copy.deepcopy(plain), ANYWHERE), ANYWHERE)
    assert isinstance(fast, type(plain)) and isinstance(fast, faster) == is_fast
    batch = torch.rand(4, 3, 32, 32).double(), torch.tensor([[0, 7, 1], [2, 9, 3]] * 2)
    torch.testing.assert_close(fast(*batch), plain(*batch))


def test_a_hook_on_a_module_keeps_the_plain_calls():
    model, calls = built("attention-find", "Misnamed"), []
    model.module.register_forward_hook(lambda _, inputs, output: calls.append(len(output)))
    accelerate(model, ANYWHERE)(torch.rand(2, 3, 32, 32), torch.tensor([[0, 7, 1]] * 2))
    assert calls == [2, 2, 2]


@pytest.mark.parametrize(
    ("model", "metric", "message"),
    [
        (SHRUNK | {"like": "mac"}, "kappa", "must be a subclass of sqoop.models.mac.Mac"),
        (SHRUNK | {"colour": 1}, "kappa", "pass all others on as `..options`"),
        (SHRUNK, "scalar.sise", "no model there has 'sise'.*Did you mean 'size'"),
        ({"like": "attention-find"}, "scalar.size", "no model there has 'size'"),
        ({"like": "attention-find", "class": "changes:Misnamed"}, "kappa", "'two words' is not"),
    ],
)
def test_faults_show_before_any_job(model, metric, message):
    outputs = {"main": {"cells": [{"model": "m"}], "metrics": [metric]}}
    with pytest.raises(SqoopError, match=message):
        checked_study(write_study(models={"m": model}, outputs=outputs))


@pytest.mark.parametrize("name", ["entropy", "overlap"])
def test_the_penalties_of_priors_are_their_equations(name):
    rows = load_study(str(ROOT / "studies/priors.yaml")).outputs["penalties"].rows
    cell = next(r.cell for r in rows if (r.keys["model"], r.keys["model.weight"]) == (name, "0.1"))
    model = instantiate(cell.model, 40, 5, 38)
    alpha = [[0.7, 0.2, 0.1], [0.5, 0.25, 0.25], [0.1, 0.1, 0.8]]
    model.attention_logits = nn.Parameter(torch.tensor(alpha).log())
    expected = {
        "entropy": -sum(a * torch.tensor(a).log().item() for unit in alpha for a in unit) / 3,
        "overlap": sum(
            alpha[i][w] * alpha[j][w] for i in range(3) for j in range(i) for w in range(3)
        )
        / 3,
    }
    batch = torch.rand(2, 38, 5, 5), torch.tensor([[0, 37, 1]] * 2)
    assert model(*batch)[1].item() == pytest.approx(0.1 * expected[name])
    scalars = {key: value.item() for key, value in model.named_scalars(*batch).items()}
    assert scalars == pytest.approx(expected)
