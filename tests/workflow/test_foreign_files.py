"""Results that were copied from another machine, or that belong to someone else."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import safetensors
import safetensors.numpy

from sqoop.config.loading import load_study
from sqoop.data.dataset import Dataset
from sqoop.exchange.archive import read_archive, write_archive
from support import ROOT, planned, read_csv, snakemake, sqoop, work, write_study

STUDY = "--study", "tiny.yaml"
CONFIG = "--config", "study=tiny.yaml"


def test_results_from_a_clock_that_is_ahead_can_gain_a_seed(here):
    snakemake("--cores", 1, "--config", f"study={write_study()}")
    ahead = time.time() + 3 * 3600
    for path in Path("results").rglob("*"):
        os.utime(path, (ahead, ahead))
    snakemake("--cores", 1, *CONFIG, "seeds=2")
    assert len(read_csv("results/tiny/runs.csv")) == 2 and planned(*CONFIG, "seeds=2") == {}


def test_touch_leaves_an_untrained_run_as_it_was(here, capsys):
    snakemake("--cores", 1, "--touch", "--config", f"study={write_study()}")
    assert sqoop("status", *STUDY) == 0
    assert "Failed" not in capsys.readouterr().out and planned(*CONFIG)["train"] == 1


def test_a_macs_hidden_files_change_nothing(here, tiny_dataset, capsys):
    def litter(folder):
        for path in [Path(folder), *Path(folder).rglob("*")]:
            if path != Path(folder):
                path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
            if path.is_dir():
                (path / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")

    def status():
        command = [sys.executable, "-m", "sqoop", "status", *STUDY, "--set", "seeds=2"]
        return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)

    work(write_study())
    assert sqoop("publish", "records.tar", *STUDY) == 0
    shutil.copytree(ROOT / "results/published/speed", "results/published/speed")
    before = status()
    litter("results")
    assert status() == before
    members = read_archive(here / "records.tar")
    sidecars = {str(Path(name).with_name(f"._{Path(name).name}")): b"\0" for name in members}
    write_archive(here / "mac.tar", members | sidecars)
    assert sqoop("merge", "mac.tar", *STUDY) == 0

    tiny_dataset.save(here / "data")
    Path("released").mkdir()
    litter("released")
    assert sqoop("export", "data", "--out", "released") == 0
    Path("s.yaml").write_text("{data: {source: released}, outputs: {a: {cells: [{model: mac}]}}}")
    names = load_study("s.yaml").runs.keys()
    litter("released")
    assert load_study("s.yaml").runs.keys() == names


def test_commands_that_only_read_need_no_write_access(here):
    reader = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.getuid() == 0)
    if reader and not shutil.which("setpriv"):
        pytest.skip("root can write anywhere, unless setpriv takes that away")
    work(write_study(seeds=2))
    unscored = next(Path("results/runs").glob("*/seed1"))
    (unscored / "record.json").unlink()
    subprocess.run(["chmod", "-R", "a-w", "results"], check=True)
    write = [*reader, "truncate", "--size=0", unscored / "lock"]
    assert subprocess.run(write, capture_output=True).returncode
    commands = {
        "status --study tiny.yaml": 0,
        "check --study tiny.yaml": 2,
        "pack --study tiny.yaml --out mine.tar": 0,
        f"evaluate {unscored}": 0,
        f"evaluate {unscored.with_name('seed0')}": 0,
    }
    script = "import sys; from sqoop.commands.cli import main; "
    script += "print([main(command.split()) for command in sys.argv[1:]])"
    printed = subprocess.check_output([*reader, sys.executable, "-c", script, *commands], text=True)
    assert printed.splitlines()[-1] == str(list(commands.values()))


def test_a_dataset_with_the_same_arrays_keeps_its_runs(here, tiny_dataset):
    tiny_dataset.save(here / "data")
    Path("s.yaml").write_text("{data: {source: data}, outputs: {a: {cells: [{model: mac}]}}}")
    names, content = load_study("s.yaml").runs.keys(), Path("data").read_bytes()
    assert sqoop("export", "data", "--out", "released") == 0
    Path("data").unlink()
    assert sqoop("import", "released", "--out", "data") == 0
    assert Path("data").read_bytes() != content and load_study("s.yaml").runs.keys() == names
    other = Dataset.load(here / "data")
    other.parts["test"].answers[0] ^= 1
    other.save(here / "data")
    assert load_study("s.yaml").runs.keys().isdisjoint(names)


@pytest.mark.parametrize(
    ("name", "key"),
    [*(("dataset", key) for key in ("checksum", "settings", "alphabet")), ("weights", "history")],
)
def test_a_file_that_lacks_an_entry_is_named(name, key, here, capsys):
    for each in ("dataset", "weights"):
        shutil.copy(ROOT / f"tests/formats/v1/{each}.safetensors", each)
    header = json.loads(safetensors.safe_open(name, "numpy").metadata()["sqoop"])
    del header[key]
    content = safetensors.numpy.load(Path(name).read_bytes())
    safetensors.numpy.save_file(content, name, {"sqoop": json.dumps(header)})
    assert sqoop("evaluate", "weights", "--data", "dataset") == 1
    assert capsys.readouterr().err.startswith(f"Error: {name} ")
