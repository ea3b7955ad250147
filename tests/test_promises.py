"""What the manual of the last release offers, typed as it stood there."""

import shlex
import shutil
from pathlib import Path

import pytest
import torch

import sqoop as package
from support import ROOT, planned, sqoop

V1 = ROOT / "tests/formats/v1"
SMOKE = "--study smoke"
COMMANDS = [
    f"generate {SMOKE} --rhs 2 --out data.safetensors",
    f"train {SMOKE} --model stochastic-find --p0 0.9 --data data.safetensors --out my-run --seed 1"
    " --set training.steps=2",
    "evaluate my-run --data data.safetensors --part val --out scores.json",
    "export data.safetensors --out released",
    "import released --out again.safetensors",
    f"work {SMOKE} --minutes 9 --together 2 --out records.tar --set outputs.every_model=null",
    f"publish records.tar {SMOKE}",
    f"status {SMOKE} --set training.lr=3e-4",
    f"check quick {SMOKE} --published",
    "rerun table1 model=stochastic-find rhs=1 p0=0.5 -- --dry-run",
    'rerun table4 "variant=dim. 64" --seeds 0 3 -- --dry-run',
    "rerun figure3 model=film rhs=1 --new-seeds 5 -- --dry-run",
    f"run {SMOKE} -- summary --cores 1 --config outputs={{every_model:}}",
]
COLUMNS = {
    "cells.csv": "source,model,rhs,p0,variant,metric,mean,sd,n,origin,paper_mean,paper_sd,verdict,"
    "difference_low,difference_high,diverged,published_mean,published_sd,published_n,paper_n,"
    "paper_n_basis,paper_printed_in",
    "claims.csv": "claim,statement,claim_verdict,protocol,part,test,verdict,observed,value,low,"
    "high,n,n_wanted,diverged,origin",
    "runs.csv": "run,model,rhs,p0,variant,seed,origin,replication,status,"
    + "".join(
        f"test_error_pct{s},test_loss{s},seen_error_pct{s},train_error_pct{s},step{s},"
        for s in ("", "_by_seen", "_last")
    )
    + "p_tree_final,tree_alone_error_pct,chain_alone_error_pct,kappa,steps,seconds,setup_seconds,"
    "ms_per_step,hardware,path,precision,commit,source,older_code,dataset_checksum",
    "beyond/shortcuts.csv": "rhs,distractors,in_study,shortcut,test_error_pct,best",
    "beyond/selections.csv": "model,rhs,p0,variant,origin,n,test_error_pct,test_error_pct_by_seen,"
    "test_error_pct_last,flattery,flattery_low,flattery_high",
}


def test_its_commands_files_and_columns(here):
    pytest.importorskip("snakemake")
    for command in COMMANDS:
        assert sqoop(*shlex.split(command)) == 0, command
    folder = Path("results/smoke")
    for name, columns in COLUMNS.items():
        assert (folder / name).read_text().startswith(columns)
    for name in ("index.html", "report/index.html", "study.json", "tables/quick.tex"):
        assert (folder / name).stat().st_size


def test_its_targets_and_study_file(here):
    pytest.importorskip("snakemake")
    shutil.copy(V1 / "config.yaml", "old.yaml")
    targets = [*(f"figure{n}" for n in range(1, 8)), *(f"table{n}" for n in range(1, 5))]
    jobs = planned(*targets, "appendix_b", "appendix_c", "summary", "--config", "study=old.yaml")
    assert jobs["train"] == 480


def test_its_imports():
    from sqoop.models.encoder import Encoder
    from sqoop.models.layers import PoolingClassifier, Stem, with_coords

    images, questions = torch.zeros(2, 3, 64, 64), torch.zeros(2, 3).long()
    assert package.build_model("mac", cells=6)(images, questions).shape == (2, 2)
    assert PoolingClassifier(10)(with_coords(Stem(8)(images))).shape == (2, 2)
    assert Encoder(40, 8, "gru", 8, xavier=False)(questions)[1].shape == (2, 8)
    assert package.load_dataset(V1 / "dataset.safetensors", "test")[0][1].shape == (3,)
