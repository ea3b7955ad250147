"""What the rules ask about a whole study."""

import re
from collections.abc import Iterable
from pathlib import Path

from sqoop.analysis.records import Records
from sqoop.exhibits.files import StudyFolder
from sqoop.pipeline import jobs
from sqoop.pipeline.plan import Plan, Wildcards
from sqoop.pipeline.site import local_gpus, trains_on_cpu_unasked
from sqoop.study import cost
from sqoop.study.grid import Study
from sqoop.study.protocol import notice


class StudyPlan(Plan):
    """The plan of the process that the user started."""

    study: Study

    def __init__(self, study: Study, conda: bool) -> None:
        super().__init__(study, conda)
        self.folder = StudyFolder(study, self.layout)
        self.gpus = local_gpus(study.execution)
        self._records = Records(study, self.layout)
        self.folder.write_snapshot(self._records)
        replications = [run for runs in self._records.replications.values() for run in runs]
        for run in [*study.runs.values(), *replications]:
            self.layout.run(run).align_markers()

    def results(self, name: str) -> list[str]:
        """What must exist before the output called `name` is aggregated."""
        output = self.study.outputs[name]
        needed = [self.layout.run(run).evaluated for run in output.runs]
        if output.kind == "examples":
            unknown = [d for d in self.study.datasets.values() if not self._records.dataset(d)]
            needed += map(self.layout.dataset, unknown)
        return list(map(str, needed))

    def results_of(self, wildcards: Wildcards) -> list[str]:
        return self.results(wildcards["output"])

    def labels(self, wildcards: Wildcards) -> dict[str, str]:
        # Snakemake would read `{x}` as a wildcard, and pastes labels into a <script> unescaped.
        title = self.study.outputs[wildcards["output"]].title
        return {"item": re.sub("[<{]", "\\g<0>\N{WORD JOINER}", title)}

    def caption(self, wildcards: Wildcards) -> str:
        text = self.study.outputs[wildcards["output"]].caption
        return _as_rst_text(f"{text} {notice(self.study)}")

    def notice(self, wildcards: Wildcards) -> str:
        return _as_rst_text(notice(self.study))

    def target(self, name: str) -> list[str]:
        # The runs are listed too: Snakemake does not miss the inputs of a file that exists.
        return [*self.results(name), *map(str, self.folder.exhibit(name))]

    def all_targets(self) -> list[str]:
        return list(dict.fromkeys(p for name in self.study.outputs for p in self.target(name)))

    def start(self, pending: Iterable[tuple[str, Wildcards]], local: bool) -> None:
        """Given each pending job's rule and wildcards, write job files or refuse to begin."""
        wanted = list(pending)
        runs = [self._run(wildcards) for rule, wildcards in wanted if rule == "train"]
        if runs and trains_on_cpu_unasked(self.study.execution, local):
            untrained = [run for run in runs if not self.layout.run(run).is_trained]
            cost.refuse_paper_size_on_cpu(untrained, jobs.ALLOW_CPU)
        for name in {w["cell"] for rule, w in wanted if rule in ("train", "evaluate")}:
            jobs.write_cell_job(self.layout, *self._job(name))
        for name in {w["dataset"] for rule, w in wanted if rule == "generate"}:
            jobs.write_dataset_job(self.layout, self.study.datasets[name])

    def summarise(self) -> Path:
        from sqoop.exhibits.summary import refresh_summary

        return refresh_summary(self.study, self.layout).page


def _as_rst_text(text: str) -> str:
    """One line, in which no character is markup."""
    return re.sub(r"([^\w\s]|_)", r"\\\1", " ".join(text.split()))
