from functools import cache

from sqoop.exhibits import report_text
from sqoop.pipeline.wildcards import of_cell

outputs = plan.study.outputs


@cache
def runs_of_row(cell, seeds):
    """The record files of one row: a model, rhs, p0 and other settings, at each of its seeds."""
    return expand(f"{RUN}/record.json", **of_cell(cell), seed=seeds)


def runs_of(outputs):
    """The record files of every run that these tables and figures need."""
    rows = (row for output in outputs for row in output.rows)
    return list(dict.fromkeys(run for row in rows for run in runs_of_row(row.cell.name, row.seeds)))


def records_of(outputs):
    """The record files of every run and dataset that these tables and figures need."""
    return runs_of(outputs) + plan.dataset_records(outputs)


def records_of_output(wildcards):
    return records_of([outputs[wildcards.output]])


def exhibits_of(outputs):
    """The files of these tables and figures."""
    tables = expand(rules.aggregate.output, output=[o.name for o in outputs])
    return tables + expand(rules.plot.output, output=[o.name for o in outputs if o.has_figure])


def report_labels(wildcards):
    return report_text.labels(plan.study, wildcards.output)


def report_caption(wildcards):
    return report_text.caption(plan.study, wildcards.get("output"))
