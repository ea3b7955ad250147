"""Results made elsewhere, pooled axes, and the keys that fit an output to a manuscript."""

import re
from pathlib import Path
from statistics import mean

import numpy as np
import pandas
import pytest
import yaml
from scipy import stats

from invented import invent, invent_study, save
from sqoop import load_dataset
from sqoop.analysis.records import Records
from sqoop.analysis.run_table import curves_table
from sqoop.config.loading import load_study
from sqoop.data.dataset import example_ids
from sqoop.data.dataset_record import dataset_record
from sqoop.data.generator import generate
from sqoop.errors import SqoopError
from sqoop.exhibits.beyond import shortcuts
from sqoop.exhibits.figures import draw_figure
from sqoop.exhibits.summary import refresh_summary
from sqoop.exhibits.tables import Section
from sqoop.storage import write_json
from sqoop.store.folders import Store
from support import ROOT, read_csv, results_of, write_study


def from_the_manual(page, language, word):
    text = (ROOT / f"docs/{page}.md").read_text()
    return re.search(rf"^```{language}\n([^`]*{word}[^`]*)^```", text, re.M)[1]


def example(page, word):
    """The manual's study, with the smoke study's tiny scenes."""
    content = yaml.safe_load(from_the_manual(page, "yaml", word))
    tiny = {"symbols": 6, "train_examples": 480, "test_per_question": 2, "val_examples": 32}
    content["data"] = content.get("data", {}) | tiny
    Path("example.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return "example.yaml"


def with_dataset(study, store):
    """Stores the study's only dataset with its record, and returns its file."""
    (data,) = study.datasets.values()
    dataset = generate(data)
    dataset.save(store.dataset(data))
    write_json(store.dataset_record(data), "dataset-record", dataset_record(dataset))
    return store.dataset(data)


def test_the_manuals_predictions_are_a_marked_row_that_is_never_a_run(unpublished):
    Path("mine.csv").touch()
    study = load_study(example("results", "predictions:"))
    given = {"DATASET": with_dataset(study, unpublished), "my_model": lambda *_: "yes"}
    exec(from_the_manual("results", "python", "my_model"), given)
    invent_study(study, unpublished, lambda row, seed: {"test_error_pct": 20 + seed}, light=True)
    folder = refresh_summary(study, unpublished)
    _, line = read_csv(folder.cells)
    keys = ("model", "mean", "n", "origin", "verdict", "fitted", "did_not_fit")
    assert [line[key] for key in keys] == ["mine", "50", "1", "elsewhere", "", "", "false"]
    assert {run["model"] for run in read_csv(folder.runs)} == {"film"}
    (compared,) = read_csv(folder.finding("comparisons", "csv"))
    film = mean(20 + seed for seed in study.rows[0].seeds)
    assert float(compared["difference"]) == 50 - film
    marked = [folder.table("main", "tex"), folder.figure("main", "svg"), folder.page]
    for file in [*marked, folder.finding("comparisons", "tex")]:
        assert "mine (not trained here)" in file.read_text()

    truth = [int(answer) for _, _, answer in given["test"]]
    pandas.DataFrame({"id": given["test"].ids, "prediction": truth}).to_csv("mine.csv")
    assert not folder.is_current(results_of(study).records)


@pytest.fixture
def outside(unpublished):
    """A study with `mine.csv` in a folder of its own, and lines of which a quarter are wrong."""
    Path("own").mkdir()
    Path("own/mine.csv").touch()
    cells = [{"model": ["film", "mine"]}]
    study = load_study(write_study("own/tiny.yaml", cells, predictions={"mine": "mine.csv"}))
    test = load_dataset(with_dataset(study, unpublished), "test")
    truth = np.array([bool(answer) for _, _, answer in test])
    said = truth ^ (np.arange(len(truth)) % 4 == 0)
    return study, pandas.DataFrame({"id": test.ids, "answer": truth, "prediction": said})


def shown(study):
    return results_of(study).shown(study.outputs["main"].rows[1])


def test_predictions_are_read_as_pandas_and_spreadsheets_save_them(outside):
    study, lines = outside
    words = lines.prediction.map({True: " Yes.", False: "NO"})
    for changed, options in [
        (lines.sample(frac=1, random_state=0), {}),
        (lines.assign(prediction=words).rename(columns=str.title), {"sep": "\t"}),
        (lines.assign(prediction=lines.prediction * 1.0), {"sep": ";", "decimal": ","}),
        (lines, {"encoding": "utf-8-sig", "index": False, "lineterminator": "\r\n"}),
        (lines.assign(note="é, à"), {"encoding": "cp1252"}),
    ]:
        changed.to_csv("own/mine.csv", **options)
        assert list(shown(study).test_error_pct) == [25]


def test_logits_give_a_loss_and_seeds_give_runs(outside):
    study, lines = outside
    runs = [
        lines[["id"]].assign(seed=seed, logit_no=0.5, logit_yes=np.where(said, 2.0, -1.0))
        for seed, said in [(7, lines.prediction), (3, lines.answer)]
    ]
    pandas.concat(runs).to_csv("own/mine.csv", sep=";", decimal=",")
    found, right = shown(study), np.log(1 + np.exp(-1.5))
    assert list(found.seed) == [3, 7] and list(found.test_error_pct) == [0, 25]
    assert list(found.test_loss) == pytest.approx([right, right + 1.5 / 4])


def test_a_wrong_file_is_refused_by_name(outside):
    study, lines = outside
    for changed, problem in [
        (lines[1:], "has 191 predictions for the 192 test examples of rhs1-.*none for test-.*-0"),
        (pandas.concat([lines, lines]), "has 384 predictions"),
        (lines.assign(id=lines.id.str.replace("test-", "test-0")), "no prediction for the test"),
        (lines.assign(prediction=0.7), "-0 has the prediction '0.7'"),
        (lines.assign(logit_no=np.nan, logit_yes=1), "-0 has the logit_no ''"),
        (lines.drop(columns="prediction"), "lacks a column"),
    ]:
        changed.to_csv("own/mine.csv")
        with pytest.raises(SqoopError, match=f"own/mine.csv: .*{problem}"):
            results_of(study)


def test_predictions_earn_no_verdict_in_the_papers_own_table(here, study):
    data = next(data for data in study.datasets.values() if data.rhs == 1)
    dataset = Records(study, Store()).dataset(data)
    ids = example_ids(dataset.checksum, "test", dataset.examples["test"])
    pandas.DataFrame({"id": ids, "prediction": 1}).to_csv("mine.csv")
    table2 = {"cells": [{"model": ["mac", "mine"], "rhs": 1}]}
    changed = load_study(None, {"predictions": {"mine": "mine.csv"}, "outputs": {"table2": table2}})
    cells = Section(changed.outputs["table2"], results_of(changed)).cells
    assert cells.groupby("model").compared.any().to_dict() == {"mac": True, "mine": False}
    assert set(cells.verdict[cells.model == "mine"]) == {""}
    with pytest.raises(SqoopError, match="is the name of a model"):
        load_study(None, {"predictions": {"film": "mine.csv"}})


def by_draw(row, seed):
    return {"test_error_pct": (20, 24, 31)[row.cell.data.seed] + 2 * seed}


def test_the_manuals_pooled_row_takes_the_draws_as_its_sample(unpublished):
    study = load_study(example("studies", "pool:"), {"outputs": {"draws": {"kind": "by-axis"}}})
    invent_study(study, unpublished, by_draw, light=True)
    output, results = study.outputs["draws"], results_of(study)
    low, high = stats.ttest_1samp([21, 25, 32], 0).confidence_interval()
    section, text = Section(output, results), f"26.00 [{low:.2f}, {high:.2f}] (n = 3)"
    assert section.table.to_numpy().tolist() == [
        ["FiLM", text, text],
        ["fitted / succeeded", "6 / 0", "6 / 0"],
    ]
    assert "over n values of data seed, with the mean of 2 runs for each" in section.footnote
    assert section.csv().count(f",{low:.6g},{high:.6g},") == 2
    (axes,) = draw_figure(output, results).axes
    assert axes.collections[0].get_segments()[0][:, 1] == pytest.approx([low, high])
    assert f'href="#cell-draws-4">{text}<' in refresh_summary(study, unpublished).page.read_text()


def test_a_pooled_row_leaves_out_published_runs_once_it_has_the_users(unpublished):
    study = load_study(example("studies", "pool:"))
    invent_study(study, unpublished, by_draw, "published", light=True)
    assert Section(study.outputs["draws"], results_of(study)).lines.n[0] == 3
    for run in study.rows[0].runs:
        save(unpublished, invent(run, {"test_error_pct": 5}, light=True))
    table = Section(study.outputs["draws"], results_of(study)).table
    assert table["rhs 1"][0] == "5.00 (n = 1; 2 of 6 runs)"


def test_datasets_are_named_by_the_settings_that_differ(unpublished):
    study = load_study(write_study(cells=[{"model": "film", "data.seed": [0, 1], "rhs": [1, 2]}]))
    results = results_of(study)
    assert "data seed" in Section(study.outputs["main"], results).table
    assert set(shortcuts(results).table.settings) == {"data seed 0", "data seed 1"}


def test_the_manuals_figures_and_table_for_a_manuscript(unpublished):
    study = load_study(example("results", "overlay:"))
    invent_study(study, unpublished, lambda row, seed: {"test_error_pct": seed}, light=True)
    results, size, decay = results_of(study), study.outputs["size"], study.outputs["decay"]
    (axes,) = draw_figure(size, results).axes
    assert axes.get_xticks() == pytest.approx([0, 1 / 3, 2]) and axes.get_yscale() == "symlog"
    comment, latex = Section(size, results).latex("Not the paper's.").split("\n", 1)
    assert r"\caption{Size.}" in latex and "fitted" not in comment + latex
    assert comment.startswith("% Held-out error") and comment.endswith("Not the paper's.")

    figure = draw_figure(decay, results)
    _, loss = figure.axes
    assert loss.get_xscale() == "log" and loss.get_ylabel() == "Training loss"
    stored = [list(r.curves["train_loss"]) for row in decay.rows for r in results.shown(row).record]
    assert [list(line.get_ydata()) for line in loss.lines] == stored
    names = [text.get_text() for text in figure.legends[0].texts]
    assert names == ["weight_decay 0.0", "weight_decay 0.001"]


@pytest.mark.parametrize(
    ("scale", "places"), [("auto", [0, 1, 5 / 3, 3]), ("linear", [0, 0.003, 0.03, 3])]
)
def test_a_wide_range_is_logarithmic_with_zero_apart(unpublished, scale, places):
    cells = [{"model": "film", "weight_decay": [0.1, 0, 1e-4, 1e-3]}]
    main = {"kind": "by-axis", "cells": cells, "x": "weight_decay", "x_scale": scale}
    study = load_study(write_study(outputs={"main": main}))
    (axes,) = draw_figure(study.outputs["main"], results_of(study)).axes
    assert axes.get_xticks() == pytest.approx(places)


def test_a_curve_that_only_some_records_have_is_listed_and_drawn(unpublished):
    main = {"kind": "learning-curves", "curves": "weight_norm", "overlay": True, "y_scale": "log"}
    study = load_study(write_study(seeds=2, outputs={"main": main | {"cells": {"model": "film"}}}))
    old, new = (invent(run, {"test_error_pct": 1}, light=True) for run in study.runs.values())
    new["curves"]["weight_norm"] = [30, 4]
    for record in (old, new):
        save(unpublished, record)
    results = results_of(study)
    assert list(curves_table(results.runs).weight_norm.fillna(0)) == [0, 0, 30, 4]
    (axes,) = draw_figure(study.outputs["main"], results).axes
    assert [list(line.get_ydata()) for line in axes.lines] == [[30, 4]]
    assert axes.get_yscale() == "log"
    assert {"5", "10", "20"} <= {label.get_text() for label in axes.get_yticklabels()}


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"pool": "model"}, "pool: model cannot be pooled"),
        ({"pool": "data.seed", "columns": "data.seed"}, "pool: data.seed is also in"),
        ({"curves": "val_loss"}, "curves: is only for the kinds learning-curves"),
        ({"kind": "by-axis", "x": "model", "x_scale": "log"}, "has no place for model = film"),
        ({"kind": "learning-curves", "cells": {"model": "mine"}}, "can only be shown by"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(unpublished, keys, problem):
    main = {"cells": {"model": "film", "data.seed": [0, 1]}} | keys
    with pytest.raises(SqoopError, match=problem):
        load_study(write_study(predictions={"mine": "tiny.yaml"}, outputs={"main": main}))
