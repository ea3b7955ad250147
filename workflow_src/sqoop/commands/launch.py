"""Start Snakemake on the workflow, in whichever folder the user is in."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sqoop.errors import SqoopError
from sqoop.home import HOME
from sqoop.pipeline.engine import parse_options
from sqoop.pipeline.overrides import OPTIONS, read_overrides
from sqoop.storage import Json

_LISTINGS = (
    "list_|print|cleanup|delete|conda_(create|cleanup)_envs|containerize|archive|generate_unit|"
    "(dag|d3dag|rulegraph|filegraph|summary|detailed_summary|lint|report|unlock|verbose)$"
)


@dataclass(frozen=True)
class Launch:
    """The user's Snakemake options, and what they imply."""

    options: list[str]
    overrides: Json
    dry_run: bool
    local: bool
    only_builds: bool  # false if the user waits for a listing, graph or report on the terminal

    @classmethod
    def of(cls, study: str | None, options: Sequence[str]) -> "Launch":
        """Add the study, the Snakefile and a default for `--cores` to the user's `options`."""
        words = [w for word in options for w in _split(word)]
        if not Path("slurm/config.yaml").exists():  # outside a checkout, `slurm` is still ours
            pairs = zip(["", *words], words, strict=False)
            words = [str(HOME / w) if (a, w) == ("--profile", "slurm") else w for a, w in pairs]
        if study is not None:
            path = f"./{study}" if study.startswith(("#", "'", '"', " ")) else study
            words = with_value(words, OPTIONS[0], f"study={path}")
        words += ["--snakefile", str(HOME / "Snakefile")]
        parsed = parse_options(words)
        if parsed.directory:
            raise SqoopError("sqoop works in the current folder. Change into it; drop --directory.")
        local = parsed.executor in (None, "local", "dryrun")
        if local and parsed.cores is None and parsed.jobs is None:
            words += ["--cores", "all"]
        overrides = read_overrides(parsed.configfile or [], parsed.config or [], words)
        dry_run = parsed.dryrun or parsed.executor == "dryrun"
        listings = (value for name, value in vars(parsed).items() if re.match(_LISTINGS, name))
        return cls(words, overrides, dry_run, local, not (dry_run or any(listings)))

    def run(
        self,
        targets: Sequence[str | os.PathLike[str]] = (),
        log: IO[str] | None = None,
        environment: dict[str, str] | None = None,
        tick: Callable[[], object] = lambda: None,
    ) -> int:
        """Run Snakemake, calling `tick` meanwhile, and return its exit status.

        SIGTERM stops the jobs as Ctrl-C does, where Snakemake alone would let them run on.
        """
        command = [sys.executable, "-m", "snakemake", *map(str, targets), *self.options]
        signals: set[int] = set()
        # Ctrl-C reaches Snakemake directly. Ignoring it here would make Snakemake ignore it too.
        numbers = (signal.SIGINT, signal.SIGTERM)
        earlier = {n: signal.signal(n, lambda number, _: signals.add(number)) for n in numbers}
        try:
            with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
                while process.poll() is None and signal.SIGTERM not in signals:
                    tick()
                    time.sleep(0.1)
                if process.returncode is not None:
                    return process.returncode
                self._stop(process)
                return 128 + signal.SIGTERM
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _stop(self, snakemake: subprocess.Popen[bytes]) -> None:
        """Interrupt Snakemake and its local jobs. It cancels a cluster's jobs itself."""
        import psutil

        parent = psutil.Process(snakemake.pid)
        told: set[psutil.Process] = set()
        snakemake.send_signal(signal.SIGINT)
        while self.local and snakemake.poll() is None:  # a job may be just starting
            with suppress(psutil.NoSuchProcess):
                for job in set(parent.children(recursive=True)) - told:
                    told.add(job)
                    job.send_signal(signal.SIGINT)
            time.sleep(0.1)


def with_value(words: list[str], flags: Sequence[str], value: str) -> list[str]:
    """Add `value` to the user's own use of an option, since a second use would replace it."""
    at = max((index + 1 for index, word in enumerate(words) if word in flags), default=0)
    return [*words[:at], value, *words[at:]] if at else [*words, flags[0], value]


def _split(word: str) -> list[str]:
    return (
        word.split("=", 1) if word.startswith(("--profile=", "--config=", "--logger=")) else [word]
    )
