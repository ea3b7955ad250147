"""Time and size of a million-example split on one core: python bench/generate.py [RHS ...]"""

import sys
import tempfile
import time
from pathlib import Path

import checkout  # noqa: F401
from sqoop.data.generator import generate
from sqoop.study.settings import DataSettings
from sqoop.training.machine import cpu_name

print(f"{cpu_name()}, one core\nrhs   examples  seconds     MB")
for rhs in map(int, sys.argv[1:] or (1, 2, 4, 8, 18, 35)):
    with tempfile.TemporaryDirectory() as folder:
        path, start = Path(folder, "data"), time.perf_counter()
        dataset = generate(DataSettings(rhs=rhs))
        dataset.save(path)
        seconds, examples = time.perf_counter() - start, sum(map(len, dataset.parts.values()))
        print(f"{rhs:3} {examples:10,} {seconds:8.1f} {path.stat().st_size / 1e6:6.1f}", flush=True)
