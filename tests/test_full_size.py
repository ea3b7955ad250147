"""The published full-size runs: the manual's numbers, and the weights behind them."""

import base64
import json
import re
from functools import cache

import numpy as np
import pytest
import torch

import sqoop
from sqoop.fast import accelerate
from sqoop.study.loading import load_study
from sqoop.training import run_context
from support import ROOT, published_at_rhs_1, published_file, published_record

PUBLISHED = ROOT / "results/published"
WEIGHTS = sorted(PUBLISHED.glob("weights/*/seed*"))


def test_the_readme_gives_every_full_size_run_as_its_record_does():
    text, expected = (ROOT / "README.md").read_text(), set()
    for run in load_study().runs.values():
        if published_file(run).exists():
            found = published_record(run)["measures"]
            errors = (f"{found[key]:.2f}" for key in ("seen_error_pct", "test_error_pct"))
            expected.add((run.cell.model.name, str(run.cell.data.rhs), str(run.seed), *errors))
    rows = re.findall(r"^\| `([\w-]+)` \| (\d+) \| seed (\d+) \| (\S+) \| (\S+) \|", text, re.M)
    assert set(rows) == expected and f"{len(expected)} of the paper's 480 runs" in text


def test_the_manual_gives_the_responses_to_y_as_the_records_do():
    expected = {}
    for model in ("tree-residual", "chain-residual"):
        for record in published_at_rhs_1("paper", model):
            typical = record["views"]["usual"]["typical"]
            for pairs in ("seen", "held_out"):
                _, to_y, to_distractor = typical[pairs]["responses"][1]
                expected.setdefault(str(record["seed"]), []).append(f"{to_y / to_distractor:.1f}")
    rows = re.findall(r"^\| (\d+) \| (.+) \|$", (ROOT / "docs/inside.md").read_text(), re.M)
    assert rows and {seed: values.split(" | ") for seed, values in rows} == expected


@pytest.fixture(scope="module")
def shared_datasets():
    """Runs with the same dataset generate its million scenes only once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run_context, "generate", cache(run_context.generate))
        yield


@pytest.mark.parametrize("folder", WEIGHTS, ids=lambda folder: folder.parent.name)
def test_published_weights_give_their_records_answers(folder, here, shared_datasets):
    run, count = sqoop.load_run(folder), 512
    record = json.loads((PUBLISHED / f"runs/{folder.parent.name}/{folder.name}.json").read_text())
    recorded = np.unpackbits(np.frombuffer(base64.b64decode(record["predictions"]), np.uint8))
    examples = run.examples("test")
    picked = np.random.default_rng(0).choice(len(examples), count, replace=False)
    images, questions, _ = torch.utils.data.default_collate([examples[i] for i in picked])
    with torch.no_grad():
        model, pieces = accelerate(run.model), (images.split(64), questions.split(64))
        answers = torch.cat(list(map(model, *pieces))).argmax(1).numpy()
    # Half precision can tip an answer that was nearly even.
    assert (answers != recorded[picked]).sum() <= count // 100
    assert (folder / "weights.safetensors").stat().st_size < 8.5e6
