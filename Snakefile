# The study is config.yaml, or the one named by `--config study=NAME`, or a module's `config`.
from snakemake.utils import min_version

min_version("9.25.2")  # Before it, a module's `container` applies to the user's own rules too.


include: "rules/common.smk"


container: str(IMAGE)


include: "rules/generate.smk"
include: "rules/train.smk"
include: "rules/evaluate.smk"


# A cluster's job reads this file again without the study, and needs only the rules above.
if plan.study:

    include: "rules/grid.smk"
    include: "rules/resolve.smk"
    include: "rules/aggregate.smk"
    include: "rules/collect.smk"
    include: "rules/hooks.smk"

    report: "report/workflow.rst"

    rule all:
        default_target: True
        input:
            records_of(outputs.values()),
            exhibits_of(outputs.values()),
            rules.page.output,
