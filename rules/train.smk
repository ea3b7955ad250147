# The weights and the checkpoint are not declared, because Snakemake deletes what is.
rule train:
    input:
        dataset=ancient(plan.dataset),
    output:
        touch("results/runs/{cell}/seed{seed}/trained"),
    log:
        "results/runs/{cell}/seed{seed}/train.log",
    conda:
        "../envs/sqoop.yaml"
    threads: plan.threads
    resources:
        **plan.run_resources(),
        runtime=plan.train_minutes,
    params:
        job=plan.command,
    shell:
        "{params.job:q} train {wildcards.cell:q} {wildcards.seed} --log {log:q}"
