"""What a job does because it runs under Slurm."""

import os
import shutil
import socket
import sys
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.host import OLDER_GPU_ADVICE
from sqoop.pipeline.slurm.queries import ask, table


def job_id() -> str:
    return os.environ.get("SLURM_JOB_ID", "")


def keep_conf_for_srun() -> None:
    """The plugin calls srun without SLURM_CONF, which some sites need to find the cluster.

    So a stand-in for srun goes first on the PATH, and sets the variable again.
    """
    srun, conf = shutil.which("srun"), os.environ.get("SLURM_CONF")
    if srun and conf and "SQOOP_SRUN" not in os.environ:
        os.environ["SQOOP_SRUN"], os.environ["SQOOP_SLURM_CONF"] = srun, conf
        stand_in = str(Path(__file__).resolve().with_name("node_bin"))
        os.environ["PATH"] = os.pathsep.join([stand_in, *os.get_exec_path()])


def was_given_a_gpu() -> bool:
    return any(os.environ.get(f"SLURM_{n}") for n in ("JOB_GPUS", "STEP_GPUS", "GPUS_ON_NODE"))


def require_gpu(to_insist: str) -> None:
    import torch

    if torch.cuda.is_available():
        return
    cause = f"torch {torch.__version__} is a build without CUDA. Install a CUDA build."
    if torch.backends.cuda.is_built():
        cause = f"Check the node's driver and CUDA_VISIBLE_DEVICES. {OLDER_GPU_ADVICE}"
        try:
            torch.cuda.init()
        except RuntimeError as error:
            cause = f"{' '.join(str(error).split())} {cause}"
    raise SqoopError(
        f"Slurm gave job {job_id()} a GPU on {socket.gethostname()}, but torch sees none. {cause} "
        f"To ask for no GPU, set execution.device to cpu. To use the CPU anyway, add {to_insist}"
    )


def requeue_if_preempted() -> None:
    """A job that ends within its GraceTime counts as failed, and Slurm does not bring it back.

    The job's Snakemake calls this, since a container has none of Slurm's commands.
    """
    if not job_id():
        return
    columns = "--Format=State:|,PreemptTime:|,Comment:"
    for state, preempted, comment in table(3, "squeue", "-h", f"--jobs={job_id()}", columns) or []:
        if state == "RUNNING" and preempted != "N/A" and comment.startswith("rule_"):
            print(f"Slurm is preempting job {job_id()}. Asking to be requeued.", file=sys.stderr)
            ask("scontrol", "requeue", job_id())
