"""A study's results in Python, and the example notebook."""

import os

import pytest
import torch

import sqoop
from sqoop.errors import SqoopError
from support import OBJECTS, ROOT, outcome, work, write_study


@pytest.mark.parametrize("sections", [{}, OBJECTS], ids=["pixels", "objects"])
def test_a_loaded_run_gives_its_records_answers(sections, here):
    work(write_study(seeds=2, **sections))
    runs, curves = sqoop.load_results("tiny.yaml"), sqoop.load_curves("tiny.yaml")
    assert list(runs.seed) == [0, 1] and list(curves.step) == [10, 20, 10, 20]
    stored = outcome(runs.folder[1])
    assert list(curves.query("seed == 1").train_loss) == stored["curves"]["train_loss"]
    for weights, measure in {"val": "test_loss", "last": "test_loss_last"}.items():
        run = sqoop.load_run(runs.folder[1], weights)
        images, questions, answers = torch.utils.data.default_collate(list(run.examples()))
        loss = torch.nn.functional.cross_entropy(run.model(images, questions), answers).item()
        assert loss == pytest.approx(runs[measure][1], abs=1e-4) == run.record.measures[measure]
    with pytest.raises(SqoopError, match="Name the folder of a run"):
        sqoop.load_run("results")


def test_the_notebook_runs(here):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(ROOT / "examples/wrong_answers.ipynb", 4)
    work(write_study(cells=[{"model": ["tree-residual", "chain-residual"]}]))
    assert notebook.cells[1].source.count('"demo"') == 1
    notebook.cells[1].source = notebook.cells[1].source.replace('"demo"', '"tiny.yaml"')
    folders = dict.fromkeys(("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"), str(here / "jupyter"))
    nbclient.NotebookClient(notebook).execute(env=os.environ | folders)
    printed, picture = notebook.cells[-1].outputs
    error = sqoop.load_results("tiny.yaml").test_error_pct.max()
    assert f"({error:.1f}%)" in printed.text and "image/png" in picture.data
