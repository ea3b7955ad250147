"""What the commands in `bin/` run: the relay of this very copy of sqoop, installed or not."""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[3]))
    sys.exit(import_module("sqoop.pipeline.slurm.relay").main(sys.argv[1], sys.argv[2:]))
