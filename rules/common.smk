import sys
from contextlib import contextmanager
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

sys.path.insert(0, str(Path(workflow.basedir, "workflow_src")))

from sqoop.errors import SqoopError
from sqoop.pipeline.plan import Plan
from sqoop.pipeline.preflight import checked_study
from sqoop.pipeline.study_plan import StudyPlan


@contextmanager
def plain_errors():
    try:
        yield
    except SqoopError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


with plain_errors():
    uses_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    if workflow.is_main_process:
        plan = StudyPlan(checked_study(None, config), uses_conda)
    else:
        plan = Plan(None, uses_conda)


wildcard_constraints:
    cell=r"[\w.-]+",
    dataset=r"[\w-]+",
    seed=r"\d+",
    output=r"\w+",
