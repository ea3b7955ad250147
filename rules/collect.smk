# The targets besides `all`. Each lists its records too, because Snakemake does not make the missing
# inputs of a file that exists.


rule all_datasets:
    name:
        "all-datasets"
    input:
        expand(rules.generate.output, dataset=plan.study.datasets),


rule all_runs:
    name:
        "all-runs"
    input:
        runs_of(outputs.values()),


# One for each table and figure: table1, figure3, appendix_c, ...
for shown in outputs.values():

    rule:
        name:
            shown.name
        input:
            records_of([shown]),
            exhibits_of([shown]),
