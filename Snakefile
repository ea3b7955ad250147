# The study is config.yaml, or the one named by `--config study=NAME`.
from snakemake.utils import min_version

min_version("9.20")


include: "rules/common.smk"
include: "rules/generate.smk"
include: "rules/train.smk"
include: "rules/evaluate.smk"


# A cluster job reads this file again. It needs only the three rules above, and never the study.
if workflow.is_main_process:

    include: "rules/aggregate.smk"
    include: "rules/resources.smk"
    include: "rules/hooks.smk"

    report: "report/workflow.rst"

    rule all:
        default_target: True
        input:
            plan.all_targets(),
            rules.page.output,

    # A target for each table and figure: table1, figure3, appendix_c, ...
    for output_name in plan.study.outputs:

        rule:
            name:
                output_name
            input:
                plan.target(output_name),
