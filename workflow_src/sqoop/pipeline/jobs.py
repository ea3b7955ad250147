"""What the workflow's rules run.

A job reads its resolved settings from a file that was written when the workflow started, and never
the study itself, so editing a study cannot disturb the jobs that are queued or running.
"""

import os
from dataclasses import asdict
from functools import partial
from pathlib import Path

from sqoop.errors import SqoopError
from sqoop.pipeline.attempts import attempt
from sqoop.pipeline.locks import free_slot, locked, require_locks
from sqoop.pipeline.slurm import node
from sqoop.storage import read_json, write_json
from sqoop.study.cost import is_paper_size, refuse_paper_size_on_cpu
from sqoop.study.grid import Study
from sqoop.study.layout import Layout
from sqoop.study.runs import Cell, Run
from sqoop.study.settings import DataSettings, Execution

ALLOW_CPU = "--config execution='{allow_cpu: true}'"


def write_cell_job(layout: Layout, cell: Cell, execution: Execution) -> None:
    require_locks(layout.root)  # now, and not after a day in the queue
    content = {"cell": cell.to_json(paths=True), "execution": asdict(execution)}
    write_json(layout.cell_job(cell.name), "job", content)


def write_dataset_job(layout: Layout, settings: DataSettings) -> None:
    require_locks(layout.root)
    write_json(layout.dataset_job(settings.name), "job", {"data": asdict(settings)})


def read_cell_job(layout: Layout, name: str) -> tuple[Cell, Execution]:
    content = read_json(layout.cell_job(name), "job")
    return Cell.from_json(content["cell"]), Execution(**content["execution"])


def read_dataset_job(layout: Layout, name: str) -> DataSettings:
    return DataSettings(**read_json(layout.dataset_job(name), "job")["data"])


def run_job(stage: str, names: list[str], layout: Layout) -> None:
    """`names` is a dataset; a cell and a seed; or a study's snapshot and, maybe, an output."""
    if stage in ("aggregate", "plot", "page", "summary"):
        _exhibit(stage, Study.from_json(read_json(Path(names[0]), "study")), names[1:], layout)
        return
    with attempt():
        if stage == "generate":
            _generate(read_dataset_job(layout, names[0]), layout)
        else:
            cell, execution = read_cell_job(layout, names[0])
            _run(stage, Run(cell, int(names[1])), execution, layout)


def _generate(settings: DataSettings, layout: Layout) -> None:
    from sqoop.pipeline import stages

    with locked(layout.dataset_lock(settings), layout.dataset(settings)):
        stages.generate(settings, layout)


def _run(stage: str, run: Run, execution: Execution, layout: Layout) -> None:
    from sqoop.data.dataset import Dataset
    from sqoop.pipeline import stages

    load, folder = partial(Dataset.load, layout.dataset(run.cell.data)), layout.run(run)
    done = folder.record.exists() if stage == "evaluate" else folder.is_trained
    wants_cpu = execution.device == "cpu"
    if not (done or wants_cpu or execution.allow_cpu) and node.was_given_a_gpu():
        node.require_gpu(ALLOW_CPU)
    with free_slot(layout.root) as slot:
        if stage == "evaluate":
            stages.evaluate(load, folder, execution, slot, run.cell.model.folder)
            return
        if node.job_id():  # the compiler would size its pool by the whole node
            os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(execution.threads))
        if not done and not (wants_cpu and node.job_id()):
            guard_cpu([run], execution, ALLOW_CPU)  # the driver may list a GPU that torch lacks
        if not stages.train([(run, folder)], load, execution, slot):
            raise SqoopError(f"{run.name} was interrupted. It resumes from its checkpoint.")


def guard_cpu(runs: list[Run], execution: Execution, to_insist: str) -> None:
    """Stop paper-size training that torch would carry out on the CPU."""
    if not execution.allow_cpu and is_paper_size(runs):
        from sqoop.training.machine import uses_gpu

        if not uses_gpu(execution):
            refuse_paper_size_on_cpu(runs, to_insist)


def _exhibit(stage: str, study: Study, outputs: list[str], layout: Layout) -> None:
    from sqoop.analysis.records import Records
    from sqoop.exhibits import summary
    from sqoop.exhibits.files import StudyFolder

    if stage == "summary":
        summary.refresh_summary(study, layout)
        return
    records, folder = Records(study, layout), StudyFolder(study, layout)
    if stage == "page":
        summary.write_page(records, folder)
    elif stage == "aggregate":
        summary.write_tables(study.outputs[outputs[0]], records, folder)
    else:
        from sqoop.exhibits.figures import write_figure

        write_figure(study.outputs[outputs[0]], records, folder)
