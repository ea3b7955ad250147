"""What one Snakemake and the relays that it starts tell each other."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

BIN = Path(__file__).resolve().with_name("bin")
FOLDERS = Path(".snakemake/sqoop-slurm")  # exists once a job was submitted from here
_VARIABLE = "SQOOP_RELAY"


@dataclass(frozen=True)
class Link:
    folder: str  # made by the first relay that submits, so a dry run writes nothing
    pid: int
    gpu_model: str
    slurm_conf: str  # inside an allocation, the plugin removes SLURM_CONF from the environment

    def export(self, python: str) -> None:
        os.environ[_VARIABLE], os.environ["SQOOP_PYTHON"] = json.dumps(asdict(self)), python
        os.environ["PATH"] = os.pathsep.join([str(BIN), *os.get_exec_path()])

    @staticmethod
    def is_exported() -> bool:
        """Whether a link is set up already, as when a Snakefile imports sqoop twice."""
        return _VARIABLE in os.environ

    @classmethod
    def take(cls) -> "Link":
        """Undo `export`, so that this process and its jobs reach Slurm's own commands."""
        del os.environ["SQOOP_PYTHON"]
        os.environ["PATH"] = os.pathsep.join(p for p in os.get_exec_path() if p != str(BIN))
        link = cls(**json.loads(os.environ.pop(_VARIABLE)))
        if link.slurm_conf:
            os.environ["SLURM_CONF"] = link.slurm_conf
        return link

    def read(self, note: str) -> str:
        try:
            return Path(self.folder, note).read_text()
        except OSError:
            return ""

    def write(self, note: str, text: str) -> None:
        new = Path(self.folder, f"{note}.{os.getpid()}")
        new.parent.mkdir(parents=True, exist_ok=True)
        new.write_text(text)
        new.replace(Path(self.folder, note))

    @property
    def is_stopped(self) -> bool:
        try:
            os.kill(self.pid, 0)
        except OSError:
            return True
        return bool(self.read("stopped"))
