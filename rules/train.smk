# RUN is the folder results/runs/MODEL-rhsN-HASH/seedK, spelt in wildcards.
# With `update`, Snakemake leaves earlier weights in place, so that the job can move them to earlier/.
# The checkpoint is not an output, because Snakemake would roll it back after a failed attempt.
rule train:
    input:
        unpack(plan.train_inputs),
    output:
        update(f"{RUN}/weights.safetensors"),
    log:
        f"{RUN}/train.log",
    conda:
        "../envs/sqoop.yaml"
    threads: needs.threads
    resources:
        **needs.train(),
    params:
        job=plan.command,
    shell:
        "{params.job:q} train {wildcards.seed} --settings {input.settings:q} "
        "--threads {threads} --log {log:q}"
