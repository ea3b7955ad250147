"""What the paper did not show, against the same thing worked out one example at a time."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from invented import invent, save
from sqoop.analysis.integrity import DatasetRecord
from sqoop.analysis.mistakes import Mistakes, scenes_tested
from sqoop.analysis.records import Records
from sqoop.analysis.selection import ERRORS, by_settings
from sqoop.analysis.shortcut_table import best_shortcut, shortcuts_table
from sqoop.config.loading import load_study
from sqoop.data.dataset_record import dataset_record
from sqoop.data.generator import generate
from sqoop.data.shortcuts import shortcut_accuracies
from sqoop.store.folders import Store
from sqoop.training import stages
from support import results_of, write_study


def test_the_map_counts_each_pairs_errors(tiny_dataset):
    test, train = tiny_dataset.parts["test"], tiny_dataset.parts["train"]
    answers = np.random.default_rng(0).integers(2, size=(3, len(test)))
    record = DatasetRecord.parse(dataset_record(tiny_dataset), "")
    found = Mistakes.of([SimpleNamespace(predictions=own) for own in answers], record)
    for pair in np.ndindex(6, 6):
        asked = (test.symbols[:, :2] == pair).all(1)
        error = 100 * np.mean(answers[:, asked] != test.answers[asked]) if asked.any() else np.nan
        assert found.by_pair[pair] == pytest.approx(error, nan_ok=True)
        assert (pair in record.training_pairs) == (train.symbols[:, :2] == pair).all(1).any()
    assert (answers[:, found.worst(4)] != test.answers[found.worst(4)]).all()
    assert not len(replace(found, runs_wrong=np.zeros(9)).worst(4))


def test_scenes_are_shown_only_if_their_checksum_is_the_records(tiny_dataset, unpublished):
    settings, record = tiny_dataset.settings, DatasetRecord.parse(dataset_record(tiny_dataset), "")
    first_release = replace(record, test_checksum="")
    for known in (record, first_release):
        assert scenes_tested(settings, known, unpublished).checksum == record.test_checksum
        assert scenes_tested(replace(settings, seed=1), known, unpublished) is None
    read = replace(settings, source_digest="on disk")
    assert scenes_tested(read, record, unpublished) is None
    tiny_dataset.save(unpublished.dataset(read))
    assert scenes_tested(read, record, unpublished).checksum == record.test_checksum


def test_shortcuts_are_scored_in_each_distractors_mode(unpublished):
    study = load_study(write_study())
    (data,) = study.datasets.values()
    assert shortcuts_table(Records(study, unpublished)).test_error_pct.isna().all()
    stages.generate(data, unpublished)
    records = Records(study, unpublished)
    for mode in ("released", "appendix", "distinct"):
        scores = shortcut_accuracies(generate(replace(data, distractors=mode)))
        rows = [
            row for row in shortcuts_table(records).to_dict("records") if row["distractors"] == mode
        ]
        errors = {row["shortcut"]: row["test_error_pct"] for row in rows}
        assert errors == pytest.approx({name: 100 - 100 * score for name, score in scores.items()})
        assert [row["test_error_pct"] for row in rows if row["best"]] == [min(errors.values())]
        assert (errors["X_or_Y_repeated"] == 50) == (mode == "distinct")
        if mode == "released":
            assert best_shortcut([data], records) == min(errors.values())


def test_the_shipped_records_have_every_shortcut(study, here):
    rows = shortcuts_table(Records(study, Store())).to_dict("records")
    assert len(rows) == 6 * 3 * 6 and all(13 < row["test_error_pct"] <= 50 for row in rows)


def test_flattery_is_a_paired_difference_and_origins_stay_apart(unpublished):
    study = load_study(write_study(cells=[{"model": "film", "rhs": [1, 2]}], seeds=3))
    chosen, fair = [10, 20, 30], [11, 23, 32]
    for row, origin in zip(study.rows, ("local", "published"), strict=True):
        for run, a, b in zip(row.runs, chosen, fair, strict=True):
            save(
                unpublished, invent(run, {"test_error_pct": a, "test_error_pct_by_seen": b}), origin
            )
    local, published = by_settings(results_of(study, unpublished)).itertuples()
    assert (local.origin, published.origin, local.n) == ("local", "published", 3)
    assert [getattr(local, name) for name in ERRORS.values()] == [20, 22, 23]
    expected = stats.ttest_rel(fair, chosen).confidence_interval()
    assert (local.flattery_low, local.flattery_high) == pytest.approx(expected)


def test_flattery_has_a_row_for_each_value_of_an_axis(here):
    found = by_settings(results_of(load_study("priors")))
    assert list(found.n) == [10] * 15 and found.label.is_unique
