"""Imported first, this lets a benchmark run from a bare checkout in which nothing is installed."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "workflow_src"))
