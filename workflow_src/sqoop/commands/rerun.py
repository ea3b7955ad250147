"""Train one cell again from step 0, keeping what it had."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from pandas import DataFrame

from sqoop.analysis.cell_table import cells_table, sample
from sqoop.analysis.inference import Sample
from sqoop.analysis.paper import in_words
from sqoop.analysis.records import Records
from sqoop.analysis.results import Results, origins
from sqoop.commands.launch import Launch
from sqoop.cost.estimates import refuse_paper_size_on_cpu
from sqoop.errors import SqoopError
from sqoop.exhibits.against_paper import told_apart
from sqoop.exhibits.formats import spread, table, to_text
from sqoop.exhibits.study_folder import StudyFolder
from sqoop.exhibits.summary import refresh_summary
from sqoop.exhibits.tables import result_line
from sqoop.pipeline.preflight import ALLOW_CPU
from sqoop.pipeline.site import local_gpus
from sqoop.store.earlier import set_aside
from sqoop.store.folders import RunFolder, Store
from sqoop.store.locks import holding, is_held
from sqoop.store.trust import require_trusted
from sqoop.study.grid import Output, Row, Study
from sqoop.study.measures import label_of
from sqoop.study.runs import FIRST_REPLICATION_SEED, Run
from sqoop.study.selectors import select
from sqoop.training.study_checks import checked_study


def rerun(
    name: str, selector: Sequence[str], seeds: Sequence[int], new_seeds: int, launch: Launch
) -> int:
    """Retrain `seeds` of the selected cell, or train `new_seeds` more, and print what changed."""
    study, store = checked_study(None, launch.overrides, jobs_use_this_python=False), Store()
    StudyFolder(study, store).check_owner()
    output, row = select(study, name, selector)
    if row.predictions:
        raise SqoopError(f"That cell is read from {row.predictions}. Name one that sqoop trains.")
    runs = _new_runs(row, new_seeds, store) if new_seeds else _own_runs(row, seeds)
    folders = [store.run(run) for run in runs]
    if launch.dry_run:
        print("Would train from step 0:", *(run.name for run in runs), sep="\n  ")
        return 0
    require_trusted(row.cell.model)
    if launch.local and not study.execution.allow_cpu and not local_gpus(study.execution):
        refuse_paper_size_on_cpu(runs, f"-- {ALLOW_CPU}")

    before = Results(Records(study, store)).shown(row)
    if new_seeds:
        failed = launch.run([folder.record for folder in folders])
    else:
        _set_aside_unfinished(folders)
        failed = launch.run(["--force", *(file for f in folders for file in (f.weights, f.record))])
    page = refresh_summary(study, store).page
    if failed:
        raise SqoopError(
            "The rerun did not finish. Runs with no new record still show their earlier one, and "
            "`sqoop status` names the logs."
        )
    now = Results(Records(study, store))
    print(_comparison(output, row, before, runs if new_seeds else [], now))
    print(f"\nOther outputs with these runs: {', '.join(_sharers(study, output, runs)) or 'none'}")
    if not new_seeds and folders[0].earlier.parent.exists():
        print(f"The earlier runs are kept in {folders[0].earlier.parent}")
    print(f"Summary: {page}")
    return 0


def _own_runs(row: Row, seeds: Sequence[int]) -> list[Run]:
    if strangers := sorted(set(seeds) - set(row.seeds)):
        raise SqoopError(
            f"--seeds: this cell has no seed {strangers[0]}. Valid: "
            f"{', '.join(map(str, row.seeds))}. For other seeds use --new-seeds N."
        )
    return [run for run in row.runs if not seeds or run.seed in seeds]


def _new_runs(row: Row, count: int, store: Store) -> list[Run]:
    runs = (Run(row.cell, seed) for seed in itertools.count(FIRST_REPLICATION_SEED))
    return list(itertools.islice((r for r in runs if not store.run(r).is_scored), count))


def _set_aside_unfinished(folders: Sequence[RunFolder]) -> None:
    """Move unfinished runs to `earlier/`, since a forced job would resume them."""
    if running := next(filter(is_held, folders), None):
        raise SqoopError(f"{running.path} is running now. Let it finish, or stop it first.")
    for folder in folders:
        if folder.latest_work == folder.checkpoint:
            with holding(folder):
                set_aside(folder)


def _comparison(output: Output, row: Row, before: DataFrame, new: list[Run], now: Results) -> str:
    runs = now.runs[now.runs.run.isin([run.name for run in new])] if new else now.own(row)
    lines = []
    for line in cells_table(now, [replace(output, rows=(row,))]).itertuples():
        was, after = (spread(Sample.of(r[line.metric].dropna()), True) for r in (before, runs))
        # While the cell shows published runs, its verdict is not about the runs just trained.
        is_shown = not new and now.beside(row).empty
        words = in_words(row, line.metric) if now.is_judged else ""
        lines.append(
            {
                "measure": label_of(line.metric),
                "paper": spread(sample(line, "paper_"), count=True) or words or "n/a",
                "before": f"{was}, {origins(before.origin)}" if was else "not run",
                "new seeds" if new else "after": after or "n/a",
                "seen pairs": result_line(line)["Seen pairs"] if is_shown else "",
                "verdict": line.verdict if is_shown else "",
            }
            | {name.lower(): text for name, text in told_apart(line).items() if is_shown}
        )
    return f"\n{output.name} {' '.join(row.selector)}\n{to_text(table(lines))}"


def _sharers(study: Study, output: Output, runs: Sequence[Run]) -> list[str]:
    names = {run.name for run in runs}
    return [
        other.name
        for other in study.outputs.values()
        if other is not output and any(run.name in names for run in other.runs)
    ]
