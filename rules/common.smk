import sys
from contextlib import contextmanager
from pathlib import Path

from snakemake.settings.types import DeploymentMethod
from snakemake_interface_storage_plugins.io import Mtime

sys.path.insert(0, str(Path(workflow.basedir, "workflow_src")))

from sqoop.errors import SqoopError
from sqoop.pipeline.launch import read_overrides
from sqoop.pipeline.plan import Plan
from sqoop.pipeline.preflight import check_installation, checked_study
from sqoop.pipeline.study_plan import StudyPlan


@contextmanager
def plain_errors():
    try:
        yield
    except (SqoopError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def assume(markers):
    """Plan as if these files did or did not exist. Snakemake drops its cache before any job."""
    for path, exists in markers.items():
        if workflow.iocache.active and exists != path.exists():
            workflow.iocache.exists_local[str(path)] = exists
            workflow.iocache.mtime[str(path)] = Mtime(local=1)


with plain_errors():
    check_installation()
    uses_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    if workflow.is_main_process:
        typed = workflow.config_settings
        overrides = read_overrides(typed.configfiles, typed.config_args, sys.argv)
        plan = StudyPlan(checked_study(None, overrides), uses_conda, assume)
    else:
        plan = Plan(None, uses_conda)


wildcard_constraints:
    cell=r"[\w.-]+",
    dataset=r"[\w-]+",
    seed=r"\d+",
    output=r"\w+",
