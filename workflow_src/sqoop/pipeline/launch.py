"""Start Snakemake on the workflow, in whichever folder the user is in."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.home import HOME
from sqoop.storage import Json
from sqoop.study.files import merge, read_yaml


@dataclass(frozen=True)
class Launch:
    """The user's Snakemake options, and what they imply."""

    options: list[str]
    overrides: Json
    dry_run: bool
    local: bool

    @classmethod
    def of(cls, study: str | None, options: Sequence[str]) -> "Launch":
        from snakemake.cli import parse_args, parse_config

        words = [w for word in options for w in _split(word)]
        if not Path("slurm/config.yaml").exists():  # outside a checkout, `slurm` is still ours
            pairs = zip(["", *words], words, strict=False)
            words = [str(HOME / w) if (a, w) == ("--profile", "slurm") else w for a, w in pairs]
        if study:  # a second --config would replace the first, so join the user's last one
            flags = [i for i, word in enumerate(words) if word in ("--config", "-C")]
            at = flags[-1] + 1 if flags else len(words)
            words[at:at] = [*([] if flags else ["--config"]), f"study={study}"]
        words += ["--snakefile", str(HOME / "Snakefile")]
        _, parsed = parse_args(words)
        if parsed.directory:
            raise SqoopError("sqoop works in the current folder. Change into it; drop --directory.")
        local = parsed.executor in (None, "local", "dryrun")
        if local and parsed.cores is None and parsed.jobs is None:
            words += ["--cores", "all"]
        overrides: Json = {}
        for file in parsed.configfile or []:
            overrides = merge(overrides, read_yaml(Path(file)))
        try:
            overrides = merge(overrides, parse_config(parsed.config))
        except ValueError as error:
            raise SqoopError(f"--config: {error}") from error
        return cls(words, overrides, parsed.dryrun or parsed.executor == "dryrun", local)

    def run(self, targets: Sequence[str | os.PathLike[str]] = ()) -> int:
        command = [sys.executable, "-m", "snakemake", *map(str, targets), *self.options]
        with subprocess.Popen(command) as process:
            earlier = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Snakemake gets it too
            try:
                return process.wait()
            finally:
                signal.signal(signal.SIGINT, earlier)


def _split(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith(("--profile=", "--config=")) else [word]
