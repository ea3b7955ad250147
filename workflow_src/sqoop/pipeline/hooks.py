"""What happens before a workflow's first job and after its last.

Results are right without these, as under `--no-hooks`. They only bring a refusal forward, and
build the pages from what finished.
"""

from pathlib import Path

from sqoop.cost import estimates
from sqoop.pipeline.plan import Plan
from sqoop.pipeline.preflight import ALLOW_CPU
from sqoop.pipeline.resources import JobResources
from sqoop.storage import remove
from sqoop.store.locks import require_locks
from sqoop.store.trust import require_trusted


def check_start(plan: Plan, resources: JobResources) -> str:
    """Refuse now what the jobs would refuse after hours in a queue. Returns a warning, if any."""
    engine, store, execution = plan.engine, plan.store, plan.folder.study.execution
    if any(file.suffix == ".safetensors" for file in engine.pending_outputs()):
        require_locks(store.root)
    for run in plan.pending_runs("weights.safetensors", "record.json"):
        require_trusted(run.cell.model)
    runs = plan.pending_runs("weights.safetensors")
    if resources.gpus or not engine.is_local() or engine.only_touches():
        return ""
    if not execution.allow_cpu:
        estimates.refuse_paper_size_on_cpu(runs, ALLOW_CPU)
    if not estimates.is_paper_size(runs):
        return ""
    cores = engine.cores()
    threads = min(cores, execution.threads or resources.cores_a_run)
    # A finished run that is pending has been forced, and so has all its steps left.
    left = [estimates.cpu_seconds(r.cell) * (store.run(r).share_left(r) or 1) for r in runs]
    time = estimates.duration(estimates.wall_seconds(left, cores // threads, threads))
    return (
        f"Training {len(runs)} run(s) on {cores} core(s) will take about {time}, at the "
        "benchmark's speed. Ctrl-C stops it, and the same command goes on."
    )


def summarise(plan: Plan) -> Path:
    """Build the tables, figures and page that no job has built. Returns the page."""
    from sqoop.exhibits.summary import refresh_summary

    if plan.engine.only_touches():
        # `--touch` leaves an empty log for each job, which `sqoop status` would take for a failure.
        logs = (plan.store.root.glob(at) for at in ("data/*.log", "runs/*/seed*/*.log"))
        remove(log for found in logs for log in found if not log.stat().st_size)
    return refresh_summary(plan.folder.study, plan.store).page
