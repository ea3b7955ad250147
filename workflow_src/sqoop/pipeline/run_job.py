"""`python run_job.py ARGS` runs a job with this very copy of sqoop, in any environment."""

import gc
import sys
from importlib import import_module, util
from pathlib import Path

if __name__ == "__main__":
    # The package is loaded by its path. Adding its parent to sys.path could bring the rest of a
    # site-packages folder into the job's own environment.
    spec = util.spec_from_file_location("sqoop", Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["sqoop"] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["sqoop"])
    status = import_module("sqoop.pipeline.jobs").main()
    gc.freeze()  # This saves the half second that collecting torch's objects takes at exit.
    sys.exit(status)
