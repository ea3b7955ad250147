rule evaluate:
    input:
        unpack(plan.evaluate_inputs),
    output:
        update(f"{RUN}/record.json"),
    log:
        f"{RUN}/evaluate.log",
    priority: 1  # before more training, so that results show as they come
    conda:
        "../envs/sqoop.yaml"
    threads: needs.threads
    resources:
        **needs.evaluate(),
    params:
        job=plan.command,
    shell:
        "{params.job:q} evaluate {wildcards.seed} --settings {input.settings:q} "
        "--threads {threads} --log {log:q}"
