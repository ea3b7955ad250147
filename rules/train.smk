# RUN is results/runs/{model}-rhs{rhs}{tag}{p0}-{settings}/seed{seed}.
# The weights and the checkpoint are not declared, because Snakemake deletes what is.
rule train:
    input:
        settings=ancient(plan.train_settings),
        dataset=ancient(plan.dataset),
    output:
        touch(f"{RUN}/trained"),
    log:
        f"{RUN}/train.log",
    conda:
        "../envs/sqoop.yaml"
    threads: plan.threads
    resources:
        **plan.run_resources(),
        runtime=plan.train_minutes,
    params:
        job=plan.command,
        cell=CELL,
    shell:
        "{params.job:q} train {params.cell:q} {wildcards.seed} --settings {input.settings:q} "
        "--dataset {input.dataset:q} --threads {threads} --log {log:q}"
