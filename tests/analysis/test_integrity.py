"""A record that cannot be trusted is named, whichever command meets it."""

import json
import shutil
from pathlib import Path

import pytest

from invented import invent, save
from sqoop.analysis.integrity import read_dataset_record, read_run_record
from sqoop.analysis.records import Records
from sqoop.config.loading import load_study
from sqoop.errors import SqoopError
from sqoop.exhibits.summary import refresh_summary
from support import read_csv, snakemake, sqoop, write_study

V1 = Path(__file__).parents[1] / "formats/v1"


@pytest.fixture
def paths(unpublished):
    study = load_study(write_study(seeds=2))
    return [save(unpublished, invent(run, {"test_error_pct": 5})) for run in study.runs.values()]


def edited(**changes):
    return lambda path, other: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path, other: path.write_text(path.read_text()[:200]), "cut short"),
        (lambda path, other: path.write_bytes(b""), "cut short"),
        (lambda path, other: path.write_bytes(b"\xff\xfe\x00"), "cut short"),
        (lambda path, other: shutil.copy(other, path), "is a duplicate: it holds the run"),
        (edited(version=2), "version 2.*Upgrade sqoop"),
        (edited(measures={"test_error_pct": float("nan")}), "`measures`"),
        (edited(measures={"test_error_pct": 101}), "`measures`"),
        (edited(measures={"test_error_pct": 1, "kappa": "0.5"}), "`measures`"),
        (edited(curves={"step": [1, 2], "train_loss": [1]}), "`curves`"),
        (edited(predictions="AAAA"), "`predictions`"),
    ],
)
def test_a_bad_record_is_named_and_the_last_page_is_kept(
    paths, unpublished, capsys, damage, message
):
    study = load_study("tiny.yaml")
    folder = refresh_summary(study, unpublished)
    page = folder.page.read_text()
    damage(*paths)
    with pytest.raises(SqoopError, match=f"{paths[0]}.*{message}"):
        refresh_summary(study, unpublished)
    assert folder.page.read_text() == page
    assert [sqoop(command, "--study", "tiny.yaml") for command in ("status", "check")] == [1, 3]
    errors = capsys.readouterr().err
    assert errors.count(str(paths[0])) == 2 and "Traceback" not in errors


def test_the_report_names_every_bad_record_at_once(paths):
    for path in paths:
        path.write_text("{")
    output = snakemake("--report", "report.html", "--config", "study=tiny.yaml", ok=False)
    assert all(str(path) in output for path in paths) and "Traceback" not in output


@pytest.mark.parametrize(
    ("name", "read", "unread"),
    [
        (
            "record.json",
            lambda path: read_run_record(path, "tree-find-rhs1-4ab9934524/seed0"),
            {"settings"},
        ),
        ("dataset.json", read_dataset_record, set()),
    ],
)
def test_no_field_can_be_lost_unnoticed(name, read, unread, tmp_path):
    record, path = json.loads((V1 / name).read_text()), tmp_path / name
    assert read(V1 / name)
    for key in record.keys() - unread:
        for changed in ({k: v for k, v in record.items() if k != key}, record | {key: [None]}):
            path.write_text(json.dumps(changed))
            with pytest.raises(SqoopError, match=name):
                read(path)


def test_a_record_of_other_data_is_refused(paths, unpublished):
    study = load_study("tiny.yaml")
    (data,) = study.datasets.values()
    unpublished.dataset_record(data).parent.mkdir()
    shutil.copy(V1 / "dataset.json", unpublished.dataset_record(data))
    with pytest.raises(SqoopError, match=f"{paths[0]} was not scored on the dataset"):
        Records(study, unpublished).check()


def test_a_stray_copy_is_named_and_not_counted(paths, unpublished, capsys):
    study = load_study("tiny.yaml")
    refresh_summary(study, unpublished)
    copy = shutil.copytree(paths[0].parent, f"{paths[0].parent} (copy)") + "/record.json"
    folder = refresh_summary(study, unpublished)
    assert copy in folder.page.read_text() and len(read_csv(folder.runs)) == 2
    for command in ("status", "check"):
        assert sqoop(command, "--study", "tiny.yaml") == 0 and copy in capsys.readouterr().out
