"""The workflow as a `module` of someone else's Snakefile."""

import re
from pathlib import Path

from support import ROOT, planned, read_csv, snakemake, sqoop

OWN = ("--snakefile", "Snakefile")


def write_snakefile(config, more=""):
    Path("Snakefile").write_text(
        f"study = {config!r}\n"
        f"module sqoop:\n    snakefile: {str(ROOT / 'Snakefile')!r}\n    config: study\n"
        f"{more}\nuse rule * from sqoop\n"
    )


def test_the_manuals_example_runs_its_own_study_and_its_own_rule(here, capsys):
    text = (ROOT / "docs/studies.md").read_text()
    example = re.search(r"```python\n(study = .*?)```", text, re.DOTALL)[1]
    Path("Snakefile").write_text(example.replace("path/to/sqoop", str(ROOT)))
    snakemake(*OWN, "--cores", 1)
    assert [row["model"] for row in read_csv("results/sqoop/runs.csv")] == ["film"]
    assert Path("my-table.csv").read_text() == Path("results/sqoop/tables/mine.csv").read_text()
    assert planned(*OWN) == {}
    assert sqoop("status", "--study", ".snakemake/sqoop-studies/sqoop.yaml") == 0
    assert "Nothing is left to train" in capsys.readouterr().out


def test_a_config_that_names_a_study_changes_its_keys(here):
    write_snakefile({"study": "demo", "seeds": 3})
    assert planned("all", *OWN)["train"] == 6


def test_the_users_own_rules_get_no_container_and_keep_their_batches(here):
    write_snakefile({"study": "smoke"})
    with Path("Snakefile").open("a") as file:
        file.write("rule mine:\n    input: 'Snakefile'\n    shell: 'true'\n")
        file.write(
            "print('images:', rules.train.rule.container_img, rules.mine.rule.container_img)"
        )
    assert "images: sqoop.sif None" in snakemake("mine", *OWN, "--batch", "mine=1/1", "--dry-run")


def test_a_mistake_in_the_module_is_named(here):
    write_snakefile({"extends": "smoke", "sedes": 2})
    assert "Did you mean 'seeds'" in snakemake(*OWN, "--dry-run", ok=False)
    write_snakefile({"study": "smoke"}, '    prefix: "elsewhere"\n')
    output = snakemake(*OWN, "--dry-run", ok=False)
    assert "Remove `prefix`" in output and "Traceback" not in output
