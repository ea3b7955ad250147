"""A record's scores are those of the plain model, and it names the kernels that made it."""

from pathlib import Path

import pytest
import torch

import sqoop
from sqoop.fast import patches
from sqoop.store.folders import RunFolder
from sqoop.study.settings import Execution
from sqoop.training import stages
from support import SPARSE, tiny_run, train, work, write_study

WIDE = SPARSE | {"every_model": SPARSE["every_model"] | {"width": 16}}
HOOKED = """
import torch
from sqoop.models.nmn import Nmn

class Normed(Nmn):
    def __init__(self, **options):
        super().__init__(**options)
        torch.nn.utils.spectral_norm(self.stem[4])

class Gained(Nmn):
    def __init__(self, **options):
        super().__init__(**options)
        self.gain = torch.nn.Parameter(torch.ones(()))
        self.stem[1].register_forward_hook(lambda layer, inputs, output: output * self.gain + 1)

class Passing(Nmn):
    def forward(self, images, questions):
        with self.stem[1].register_forward_hook(lambda layer, inputs, output: output.abs()):
            return super().forward(images, questions)
"""


@pytest.mark.parametrize("name", ["Normed", "Gained", "Passing"])
def test_a_hooked_stem_is_trained_and_scored_with_its_hook(name, here):
    Path("hooked.py").write_text(HOOKED)
    models = {"mine": {"like": "tree-find", "class": f"hooked:{name}"}}
    work(write_study(cells=[{"model": "mine"}], models=models, **WIDE))
    row = sqoop.load_results("tiny.yaml").iloc[0]
    run = sqoop.load_run(row.folder, study="tiny.yaml")
    images, questions, answers = next(iter(torch.utils.data.DataLoader(run.examples("test"), 999)))
    with torch.no_grad():
        loss = torch.nn.functional.cross_entropy(run.model(images, questions), answers)
    assert row.test_loss == pytest.approx(float(loss), abs=1e-5)
    assert name != "Gained" or run.model.gain != 1


def test_a_record_names_its_kernels_and_a_wrong_one_is_not_used(
    here, sparse_dataset, monkeypatch, caplog
):
    run = tiny_run("tree-residual", **WIDE)
    record = train(run, sparse_dataset, here)
    assert {"c.table", "c.residual", "c.adam_step"} <= set(record["training"][0]["kernels"])
    assert "c.residual" in record["evaluation"]["kernels"] and "plain model" not in caplog.text

    def forward(self, images, original=patches.DistinctStem.forward):
        return 2 * original(self, images)

    monkeypatch.setattr(patches.DistinctStem, "forward", forward)
    folder = RunFolder(here, run.cell.model)
    stages.evaluate(lambda: sparse_dataset, folder, Execution(), again=True)
    again = sqoop.storage.read_json(folder.record, "run-record")
    assert again["measures"] == pytest.approx(record["measures"], abs=1e-5)
    assert again["evaluation"]["kernels"] == [] and "takes the plain model" in caplog.text
