"""Seconds from 480 made-up records to the finished reports: python bench/report.py [FOLDER]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import checkout  # noqa: F401
from sqoop.home import HOME
from sqoop.study.layout import Layout
from sqoop.study.loading import load_study

sys.path.insert(0, str(HOME / "tests"))
from invented import invent_study

with tempfile.TemporaryDirectory() as temporary:
    folder = Path(sys.argv[1] if sys.argv[1:] else temporary)
    if (folder / "results").exists():
        sys.exit(f"{folder} already has results. Name an empty folder.")
    invent_study(load_study(), Layout(folder / "results"))
    command = [sys.executable, "-m", "snakemake", "-s", HOME / "Snakefile", "--quiet", "all"]
    start = time.perf_counter()
    subprocess.run([*command, "--report", "report.html"], cwd=folder, check=True)
    print(f"{time.perf_counter() - start:.1f} s")
    for name in ("results/paper/index.html", "results/paper/report/index.html", "report.html"):
        print(f"{(folder / name).stat().st_size / 1e6:5.2f} MB  {name}")
