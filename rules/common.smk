import gc
import sys
from contextlib import contextmanager
from pathlib import Path

from snakemake import __version__ as snakemake_version

gc.set_threshold(100_000)  # Planning makes many objects and little garbage.
sys.path.insert(0, str(Path(str(workflow.current_basedir)).parent / "workflow_src"))

from sqoop.errors import SqoopError
from sqoop.pipeline.engine import Engine, is_worth_logging, untested_warning
from sqoop.pipeline.overrides import read_module_config, read_overrides
from sqoop.pipeline.plan import Plan
from sqoop.pipeline.preflight import IMAGE, check_installation, container_folders
from sqoop.pipeline.resources import JobResources
from sqoop.pipeline.slurm.node import keep_conf_for_srun, requeue_if_preempted
from sqoop.pipeline.wildcards import CONSTRAINTS, RUN
from sqoop.training.study_checks import checked_study


@contextmanager
def plain_errors():
    """End Snakemake with one message, and no traceback, for a problem that the user can fix."""
    try:
        yield
    except (SqoopError, OSError) as error:
        logger.error(f"Error: {error}")
        sys.exit(1)


def read_study(engine):
    jobs_use_this_python = not (engine.uses_conda or engine.uses_apptainer)
    if engine.module:
        # A cluster's job needs it too here, since the user's own rules may refer to any of ours.
        return checked_study(None, read_module_config(config, engine.module), jobs_use_this_python)
    if engine.is_main_process:
        overrides = read_overrides(engine.config_files, engine.config_entries, sys.argv)
        return checked_study(None, overrides, jobs_use_this_python)


logger.addFilter(is_worth_logging)
if warning := untested_warning(snakemake_version):
    logger.warning(warning)

with plain_errors():
    engine = Engine(workflow)
    check_installation()
    if engine.uses_apptainer:
        engine.bind_in_container(container_folders())
    plan = Plan(read_study(engine), engine)
    needs = JobResources(plan)
    if not engine.is_main_process:
        keep_conf_for_srun()
        engine.after_failure(requeue_if_preempted)


wildcard_constraints:
    **CONSTRAINTS,
    dataset=r"[\w-]+",
    output=r"\w+",
