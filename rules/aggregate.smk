from sqoop.exhibits.study_folder import FINDING_NAMES

folder = plan.folder


rule aggregate:
    input:
        study=ancient(plan.resolved_study),
        records=records_of_output,
    output:
        csv=folder.table("{output}", "csv"),
        tex=folder.table("{output}", "tex"),
        html=report(
            str(folder.table("{output}", "html")),
            caption="../report/table.rst",
            category="3. Tables",
            labels=report_labels,
        ),
    log:
        folder.log("aggregate-{output}"),
    localrule: True
    conda:
        "../envs/sqoop.yaml"
    params:
        job=plan.command,
        caption=report_caption,
    shell:
        "{params.job:q} aggregate {wildcards.output} --settings {input.study:q} --log {log:q}"


rule plot:
    input:
        study=ancient(plan.resolved_study),
        records=records_of_output,
    output:
        pdf=folder.figure("{output}", "pdf"),
        svg=folder.figure("{output}", "svg"),
        png=report(
            str(folder.figure("{output}", "png")),
            caption="../report/figure.rst",
            category="2. Figures",
            labels=report_labels,
        ),
    log:
        folder.log("plot-{output}"),
    localrule: True
    conda:
        "../envs/sqoop.yaml"
    params:
        job=plan.command,
        caption=report_caption,
    shell:
        "{params.job:q} plot {wildcards.output} --settings {input.study:q} --log {log:q}"


rule page:
    input:
        study=ancient(plan.resolved_study),
        records=records_of(outputs.values()),
        exhibits=exhibits_of(outputs.values()),
    output:
        page=folder.page,
        snapshot=update(str(folder.snapshot)),
        report_page=report(
            str(folder.report_page),
            caption="../report/page.rst",
            category="1. Start here",
            labels={"item": "index.html: claims, tables and figures"},
        ),
        comparisons=report(
            str(folder.finding("comparisons", "html")),
            caption="../report/comparisons.rst",
            category="4. What the paper did not show",
            labels={"item": "Model against model"},
        ),
        shortcuts=report(
            str(folder.finding("shortcuts", "html")),
            caption="../report/shortcuts.rst",
            category="4. What the paper did not show",
            labels={"item": "Shortcut baselines"},
        ),
        selections=report(
            str(folder.finding("selections", "html")),
            caption="../report/selections.rst",
            category="4. What the paper did not show",
            labels={"item": "The choice of weights"},
        ),
        findings=[folder.finding(n, s) for n in FINDING_NAMES for s in ("csv", "tex")],
        curves=folder.curves,
        questions=folder.questions,
        claims=report(
            str(folder.claims),
            caption="../report/claims.rst",
            category="5. Data",
            labels={"item": "Every test of a claim (CSV)"},
        ),
        cells=report(
            str(folder.cells),
            caption="../report/cells.rst",
            category="5. Data",
            labels={"item": "Every cell (CSV)"},
        ),
        runs=report(
            str(folder.runs),
            caption="../report/runs.rst",
            category="5. Data",
            labels={"item": "Every run (CSV)"},
        ),
    log:
        folder.log("page"),
    localrule: True
    conda:
        "../envs/sqoop.yaml"
    params:
        job=plan.command,
        caption=report_caption,
    shell:
        "{params.job:q} page --settings {input.study:q} --log {log:q}"


# This makes the same files as the three rules above, from the records that exist. It has no records
# among its inputs, so it cannot start training.
rule summary:
    input:
        study=ancient(plan.resolved_study),
    log:
        folder.log("summary"),
    localrule: True
    conda:
        "../envs/sqoop.yaml"
    params:
        job=plan.command,
    shell:
        "{params.job:q} summary --settings {input.study:q} --log {log:q}"
