# The record is kept while the job runs, so that the new dataset is checked against it.
rule generate:
    input:
        unpack(plan.generate_inputs),
    output:
        dataset="results/data/{dataset}.safetensors",
        record=update("results/data/{dataset}.json"),
    log:
        "results/data/{dataset}.log",
    conda:
        "../envs/sqoop.yaml"
    resources:
        **needs.generate(),
    params:
        job=plan.command,
    shell:
        "{params.job:q} generate --settings {input.settings:q} --log {log:q}"
