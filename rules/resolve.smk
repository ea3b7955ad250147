# A job reads its settings from this file, so editing the study cannot disturb one that is queued.
rule resolve_settings:
    name:
        "resolve-settings"
    output:
        "results/{of}job.json",
    log:
        "results/{of}job.log",
    wildcard_constraints:
        of=r"runs/[\w.-]+/|data/[\w-]+\.",
    priority: 2
    localrule: True
    conda:
        "../envs/sqoop.yaml"
    params:
        settings=plan.job_text,
    shell:
        "printf %s {params.settings:q} > {output:q} 2> {log:q}"
