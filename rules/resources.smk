from sqoop.pipeline.slurm.supervisor import supervise

supervise(plan.site.gpu_model, logger.warning)

# The executor is chosen only after this file has been read.
plan.is_local = lambda: workflow.local_exec
plan.default_resources = list((workflow.resource_settings.default_resources or {}).keys())

# Locally, one job a GPU at a time, unless `--resources gpu_slots=N` allows more.
if plan.gpus and "gpu_slots" not in workflow.global_resources:
    workflow.register_resource("gpu_slots", plan.gpus)
    plan.counts_local_gpus = True

if plan.site.jobs:
    workflow.register_resource("site_jobs", plan.site.jobs)
