from sqoop.console import outlast_the_terminal
from sqoop.pipeline.engine import use_for_slurm
from sqoop.pipeline.hooks import check_start, summarise
from sqoop.pipeline.slurm.executor import PatientExecutor


@plain_errors()
def prepare_planning():
    engine.check_batch()
    engine.check_submission()
    plan.force_stale_files()


if engine.is_main_process:
    outlast_the_terminal()
    use_for_slurm(PatientExecutor)
    engine.before_planning(prepare_planning)
    # A report fails on a missing item and would show a stale one, so it gets a fresh summary.
    engine.before_report(plain_errors()(lambda: summarise(plan)))


onstart:
    with plain_errors():
        if warning := check_start(plan, needs):
            logger.warning(warning)


onsuccess:
    with plain_errors():
        print(f"Summary: {summarise(plan)}", file=sys.stderr)


onerror:
    with plain_errors():
        print(f"Summary of what finished: {summarise(plan)}", file=sys.stderr)
        print("`sqoop status` names the runs that failed, and their logs.", file=sys.stderr)
