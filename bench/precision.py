"""Train one cell in fp32 and in bf16, and compare. Run it again to resume."""

import argparse
import logging
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import checkout  # noqa: F401
from sqoop.analysis.inference import Sample, weighted_sum
from sqoop.analysis.integrity import RunRecord, read_run_record
from sqoop.analysis.run_table import timing
from sqoop.config.loading import load_study
from sqoop.config.study_files import parse_assignments
from sqoop.data.dataset_sources import make_dataset
from sqoop.errors import SqoopError
from sqoop.exhibits.formats import bracketed, spread, table, to_text
from sqoop.store.folders import Store
from sqoop.study.measures import MEASURES
from sqoop.study.selectors import select
from sqoop.training import stages
from sqoop.training.study_checks import guard_cpu

METRICS = ("test_error_pct", "test_error_pct_last", "seen_error_pct", "test_loss")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ["figure3", "model=shortcut-residual", "rhs=1"]  # neither solved nor at chance
    parser.add_argument("cell", nargs="*", default=default, help="as for `sqoop rerun`")
    parser.add_argument("--study")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--out", type=Path, default=Path("results/precision"))
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    study = load_study(args.study, parse_assignments(args.set))
    _, row = select(study, args.cell[0], args.cell[1:])
    guard_cpu(row.runs, study.execution, "--set execution.allow_cpu=true")
    load = cache(lambda: make_dataset(row.cell.data, Store()))
    records: dict[str, list[RunRecord]] = {"fp32": [], "bf16": []}
    for precision, found in records.items():
        execution = replace(study.execution, precision=precision)
        for run in row.runs:
            folder = Store(args.out / precision).run(run)
            if not stages.train([(run, folder)], load, execution):
                raise SqoopError("Interrupted. The same command resumes.")
            stages.evaluate(load, folder, execution)
            found.append(read_run_record(folder.record, run.name))
            if (used := timing(found[-1])["precision"]) != precision:
                raise SqoopError(f"{folder.path} trained in {used}, not {precision}. Remove it.")

    lines = []
    for metric in METRICS:
        fp32, bf16 = (
            Sample.of(r.measures[metric] for r in found if metric in r.measures)
            for found in records.values()
        )
        interval = weighted_sum([(1, bf16), (-1, fp32)]).interval if fp32 and bf16 else None
        lines.append(
            {
                "measure": MEASURES[metric],
                "fp32": spread(fp32, count=True),
                "bf16": spread(bf16, count=True),
                "bf16 - fp32, 95%": bracketed(*interval) if interval else "",
            }
        )
    print(f"{row.title} of {study.name}, on {timing(records['bf16'][0])['hardware']}")
    print(to_text(table(lines)))


if __name__ == "__main__":
    try:
        main()
    except SqoopError as error:
        sys.exit(f"Error: {error}")
