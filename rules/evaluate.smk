rule evaluate:
    input:
        trained=ancient(rules.train.output[0]),
        dataset=ancient(plan.dataset),
    output:
        touch("results/runs/{cell}/seed{seed}/evaluated"),
    log:
        "results/runs/{cell}/seed{seed}/evaluate.log",
    priority: 1  # before more training, so that results show as they come
    conda:
        "../envs/sqoop.yaml"
    threads: plan.threads
    resources:
        **plan.run_resources(),
        runtime=plan.evaluate_minutes,
    params:
        job=plan.command,
    shell:
        "{params.job:q} evaluate {wildcards.cell:q} {wildcards.seed} --log {log:q}"
