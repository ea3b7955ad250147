rule evaluate:
    input:
        trained=ancient(f"{RUN}/trained"),
        settings=ancient(plan.evaluate_settings),
        dataset=ancient(plan.dataset),
    output:
        touch(f"{RUN}/evaluated"),
    log:
        f"{RUN}/evaluate.log",
    priority: 1  # before more training, so that results show as they come
    conda:
        "../envs/sqoop.yaml"
    threads: plan.threads
    resources:
        **plan.run_resources(),
        runtime=plan.evaluate_minutes,
    params:
        job=plan.command,
        cell=CELL,
    shell:
        "{params.job:q} evaluate {params.cell:q} {wildcards.seed} --settings {input.settings:q} "
        "--dataset {input.dataset:q} --threads {threads} --log {log:q}"
