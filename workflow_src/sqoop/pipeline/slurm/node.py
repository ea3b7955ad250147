"""What a job does because it runs under Slurm."""

import logging
import os
import socket

from sqoop.errors import SqoopError
from sqoop.pipeline.slurm.queries import ask, table

log = logging.getLogger(__name__)


def job_id() -> str:
    return os.environ.get("SLURM_JOB_ID", "")


def was_given_a_gpu() -> bool:
    return any(os.environ.get(f"SLURM_{n}") for n in ("JOB_GPUS", "STEP_GPUS", "GPUS_ON_NODE"))


def require_gpu(to_insist: str) -> None:
    import torch

    if torch.cuda.is_available():
        return
    cause = f"torch {torch.__version__} is a build without CUDA. Install a CUDA build."
    if torch.backends.cuda.is_built():
        cause = "Check the node's driver and CUDA_VISIBLE_DEVICES."
        try:
            torch.cuda.init()
        except RuntimeError as error:
            cause = f"{' '.join(str(error).split())} {cause}"
    raise SqoopError(
        f"Slurm gave job {job_id()} a GPU on {socket.gethostname()}, but torch sees none. {cause} "
        f"To ask for no GPU, set execution.device to cpu. To use the CPU anyway, add {to_insist}"
    )


def requeue_if_preempted() -> None:
    """A job that ends within its GraceTime counts as failed, and Slurm does not bring it back."""
    if not job_id():
        return
    columns = "--Format=State:|,PreemptTime:|,Comment:"
    for state, preempted, comment in table(3, "squeue", "-h", f"--jobs={job_id()}", columns) or []:
        if state == "RUNNING" and preempted != "N/A" and comment.startswith("rule_"):
            log.info("Slurm is preempting job %s. Asking to be requeued.", job_id())
            ask("scontrol", "requeue", job_id())
