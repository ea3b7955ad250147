"""Seconds for a dry run of the paper, and of ten times as many seeds: python bench/dry_run.py"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

import checkout  # noqa: F401
from sqoop.home import HOME

for factor in (1, 10):
    study = yaml.safe_load((HOME / "config.yaml").read_text())
    for output in study["outputs"].values():
        for group in output.get("cells", []):
            group["seeds"] = factor * group.get("seeds", study["seeds"])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "grid.yaml").write_text(yaml.safe_dump(study))
        command = [sys.executable, "-m", "snakemake", "-s", HOME / "Snakefile", "--dry-run"]
        start = time.perf_counter()
        done = subprocess.run(
            [*command, "--config", "study=grid.yaml"],
            cwd=folder,
            capture_output=True,
            text=True,
            check=True,
        )
        trains = re.findall(r"^train +(\d+)$", done.stdout + done.stderr, re.MULTILINE)[0]
        print(f"{trains} train jobs: {time.perf_counter() - start:.1f} s", flush=True)
