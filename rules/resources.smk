# Locally, one job a GPU at a time, unless `--resources gpu_slots=N` allows more.
if plan.gpus and workflow.nodes is None and "gpu_slots" not in workflow.global_resources:
    workflow.register_resource("gpu_slots", plan.gpus)
