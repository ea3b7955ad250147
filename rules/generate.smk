rule generate:
    output:
        "results/data/{dataset}.safetensors",
    log:
        "results/data/{dataset}.log",
    conda:
        "../envs/sqoop.yaml"
    resources:
        **plan.generate_resources(),
        runtime=plan.generate_minutes,
    params:
        job=plan.command,
    shell:
        "{params.job:q} generate {wildcards.dataset:q} --log {log:q}"
