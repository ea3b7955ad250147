"""The commands that a page prints are accepted, and mean the study that the page is of."""

import html
import re
import shlex

from sqoop.commands import work
from sqoop.commands.launch import Launch
from sqoop.config.loading import load_study
from sqoop.exhibits.missing import missing
from sqoop.exhibits.study_folder import StudyFolder
from support import results_of, sqoop


def test_every_command_of_the_default_page_passes_a_dry_run(default, study, here, monkeypatch):
    page = (default / "alone.html").read_text()
    texts = dict.fromkeys(re.findall(r"<pre[^>]*>sqoop (.*?)</pre>", page))
    commands = [shlex.split(html.unescape(text)) for text in texts]
    reruns, runs = ([c for c in commands if c[0] == name] for name in ("rerun", "run"))
    assert len(reruns) == len(study.rows) and len(commands) == len(reruns) + len(runs) + 1
    monkeypatch.setattr("sqoop.commands.rerun.checked_study", lambda *_, **__: study)
    assert all(sqoop(*words, "--", "--dry-run") == 0 for words in reruns)

    # Snakemake is slow to start, so the commands that differ only in their target share one call.
    targets = [words[2] for words in runs if words[3:] == ["--profile", "slurm"]]
    others = [words for words in runs if words[2] not in targets]
    for words in (["run", "--", *targets, "--profile", "slurm"], *others):
        assert sqoop(*words, "--dry-run", "--quiet") == 0
    assert ["work"] in commands and len(others) == 4


def test_the_command_for_one_gpu_keeps_the_studys_changed_keys(here, monkeypatch):
    study, given = load_study("paper-text", {"training": {"lr": 0.5}, "seeds": 2}), []
    monkeypatch.setattr(work, "work", lambda found, *_: given.append(found))
    *_, command = missing(results_of(study), study.rows, "table1").commands.values()
    assert command.startswith("sqoop work ") and sqoop(*shlex.split(command)[1:]) == 0
    assert given[0].runs.keys() == study.runs.keys()


def test_a_rerun_gives_the_papers_words_where_it_prints_no_number(here, monkeypatch, capsys):
    monkeypatch.setattr(Launch, "run", lambda *_: 0)
    monkeypatch.setattr("sqoop.commands.rerun.refresh_summary", StudyFolder)
    assert sqoop("rerun", "figure3", "model=tree-find", "rhs=1", "--study", "mini") == 0
    assert re.search(r"Held-out error \(%\) +under 1 ", capsys.readouterr().out)
