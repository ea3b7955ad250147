rule generate:
    output:
        "results/data/{dataset}.safetensors",
    log:
        "results/data/{dataset}.log",
    conda:
        "../envs/sqoop.yaml"
    resources:
        **plan.site.resources(gpu=False),
        mem_mb=plan.generate_memory_mb,
        runtime=plan.short_minutes,
    params:
        job=plan.command,
    shell:
        "{params.job:q} generate {wildcards.dataset:q} --log {log:q}"
