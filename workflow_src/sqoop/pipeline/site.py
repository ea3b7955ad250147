"""The machines at hand: local GPUs, and what a Slurm cluster wants to be told."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from sqoop.config.study_files import read_yaml
from sqoop.errors import SqoopError
from sqoop.host import visible_gpus
from sqoop.study.fields import fields_of, is_null, read_section, refuse, setting
from sqoop.study.settings import Execution

SITE_FILE = Path("slurm/site.yaml")
# For a key of site.yaml: the variable that sbatch reads for it, and Snakemake's resource.
_SBATCH_VARIABLES = {
    "account": ("SBATCH_ACCOUNT", "slurm_account"),
    "partition": ("SBATCH_PARTITION", "slurm_partition"),
    "qos": ("SBATCH_QOS", "qos"),
}


def local_gpus(execution: Execution) -> int:
    """How many of this machine's GPUs the study may use."""
    return 0 if execution.device == "cpu" else len(visible_gpus())


@dataclass(frozen=True)
class Site:
    """The keys of `slurm/site.yaml`."""

    account: str = setting("")
    partition: str = setting("")
    gpu_partition: str = setting("")
    gpu_syntax: str = setting("gpus", choices=("gpus", "gres"))
    gpu_model: str = setting("")
    gpu_constraint: str = setting("")
    qos: str = setting("")
    gpu_account: str = setting("")
    gpu_qos: str = setting("")
    max_minutes: int = setting(2880, 1)
    jobs: int = setting(0)  # 0 leaves it to --jobs

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.+-]*", self.gpu_model, re.ASCII):
            example = "a type as `sinfo -o %G` shows it, such as a100-80gb"
            refuse("gpu_model", f"expected {example}, got {self.gpu_model!r}.")

    @classmethod
    def load(cls, default_resources: Collection[str] = ()) -> "Site":
        """`site.yaml`, and sbatch's own variables for what neither it nor the profile sets."""
        given = {
            key: os.environ[variable]
            for key, (variable, resource) in _SBATCH_VARIABLES.items()
            if os.environ.get(variable) and resource not in default_resources
        }
        if SITE_FILE.exists():
            given |= {k: value for k, value in read_yaml(SITE_FILE).items() if not is_null(value)}
        try:
            return cls(**read_section(given, fields_of(cls), ""))
        except SqoopError as error:
            raise SqoopError(f"{SITE_FILE}: {error}") from error

    def resources(self, gpu: bool) -> dict[str, str | int]:
        """The Slurm resources that the site sets. The others come from the profile's defaults."""
        found: dict[str, str | int] = {
            "slurm_account": (gpu and self.gpu_account) or self.account,
            "slurm_partition": (gpu and self.gpu_partition) or self.partition,
            "qos": (gpu and self.gpu_qos) or self.qos,
        }
        if gpu and self.gpu_syntax == "gres":
            found["gres"] = ":".join(filter(None, ["gpu", self.gpu_model, "1"]))
        elif gpu:
            found |= {"gpu": 1, "gpu_model": self.gpu_model}
        if gpu:
            found["constraint"] = self.gpu_constraint
        return {key: value for key, value in found.items() if value}
