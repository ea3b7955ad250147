"""A built-in model is one file and one entry of the catalogue."""

import os
import subprocess
import sys
from pathlib import Path

from sqoop.config.loading import load_study
from sqoop.cost.arithmetic import step_flops
from sqoop.exhibits.summary import refresh_summary
from sqoop.store.folders import Store
from sqoop.study.grid import KINDS
from support import read_csv, sqoop, work, write_study

FILE = """
import torch
from sqoop.models.layers import Stem

class Novel(torch.nn.Module):
    def __init__(self, words, channels, width, gain, stem_layers, stem_pools, **_):
        super().__init__()
        self.stem, self.gain = Stem(width, stem_layers, stem_pools, channels), gain
        self.words, self.out = torch.nn.Embedding(words, 3), torch.nn.Linear(width, 2)

    def forward(self, images, questions):
        return self.gain * self.out(self.stem(images).mean((2, 3)))

    def word_attention(self, questions):
        return self.words(questions).softmax(2)

    def p_tree(self):
        return self.out.bias[0].sigmoid()
"""


# The keys of a study follow from the catalogue as it is imported, so this needs a new Python.
ENTRY = """
from sqoop.study.catalogue import MODELS
from sqoop.study.model_spec import COMMON, MODULAR, Look, ModelSpec, size

options, look = COMMON | {"gain": size(1)}, Look("#123456", "*")
MODELS["novel"] = ModelSpec("A Novel", "novel_model:Novel", MODULAR, look, options, lambda *_: 1e9)

import test_catalogue
test_catalogue.show_the_novel_model(look)
"""


def test_a_new_model_is_in_every_table_and_figure(here):
    Path("novel_model.py").write_text(FILE)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    done = subprocess.run([sys.executable, "-c", ENTRY], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "novel-rhs1" in done.stdout.partition("Would train from step 0")[2]


def show_the_novel_model(look):
    # The first two show no model, and the third only one that has modules.
    kinds = [kind for kind in KINDS if kind not in ("layouts", "examples", "inside")]
    outputs = {k.replace("-", "_"): {"kind": k, "cells": [{"model": "novel"}]} for k in kinds}
    work(write_study(outputs=outputs | {"main": None}, every_model={"gain": 2}))
    study = load_study("tiny.yaml")
    folder = refresh_summary(study, Store())
    for name, output in study.outputs.items():
        assert all("A Novel" in folder.table(name, s).read_text() for s in ("html", "tex"))
        assert read_csv(folder.table(name, "csv"))[0]["model"] == "novel"
        if output.has_figure:
            drawn = folder.figure(name, "svg").read_text()
            assert "A Novel" in drawn and "not run" not in drawn
            assert look.colour in drawn or output.kind == "attention-curves"  # coloured by word
    assert "A Novel" in folder.finding("selections", "html").read_text()
    (cell,) = study.cells.values()
    assert cell.model.options["gain"] == 2 and step_flops(cell) > 6e9 * cell.training.batch_size
    assert sqoop("rerun", "table", "--study", "tiny.yaml", "--", "--dry-run") == 0
