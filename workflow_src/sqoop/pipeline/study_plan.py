"""What the rules ask about a whole study."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from sqoop.analysis.records import Records
from sqoop.exhibits.files import StudyFolder
from sqoop.pipeline import jobs
from sqoop.pipeline.plan import Plan, Wildcards
from sqoop.pipeline.site import local_gpus, trains_on_cpu_unasked
from sqoop.storage import leftovers, write_atomically
from sqoop.study import cost
from sqoop.study.grid import Study
from sqoop.study.protocol import notice


class StudyPlan(Plan):
    """The plan of the process that the user started.

    It changes nothing in `results/` before `start`, which a dry run, a listing and a workflow that
    finds the folder locked never reach. Until then `assume` tells Snakemake which markers to count.
    """

    study: Study

    def __init__(
        self, study: Study, conda: bool, assume: Callable[[Mapping[Path, bool]], None]
    ) -> None:
        super().__init__(study, conda)
        self.folder = StudyFolder(study, self.layout)
        self.folder.check_owner()
        self.gpus = local_gpus(study.execution)
        self._assume, self._records = assume, Records(study, self.layout)
        self._text = self.folder.snapshot_text(self._records)
        self._scratch = tempfile.TemporaryDirectory(prefix="sqoop-")
        self.snapshot = self._own_snapshot()

    def _own_snapshot(self) -> Path:
        """A copy that no other invocation can change, dated after the pages if they are stale."""
        path, date = Path(self._scratch.name, self.folder.snapshot.name), 0.0
        write_atomically(path, self._text)
        if not self.folder.is_current(self._text) or leftovers(self.layout.root):
            times = [file.stat().st_mtime for file in self.folder.summary_files() if file.exists()]
            date = min(max(times, default=0) + 0.001, time.time())  # a server's clock may lag
        os.utime(path, (date, date))
        return path

    def dataset(self, wildcards: Wildcards) -> list[str]:
        """Asked for each of a run's jobs, before Snakemake decides whether it needs to run."""
        folder = self.layout.run(self._run(wildcards))
        self._assume({folder.trained: folder.is_trained, folder.evaluated: folder.record.exists()})
        return super().dataset(wildcards)

    def results(self, name: str) -> list[str]:
        """What must exist before the output called `name` is aggregated."""
        output, layout = self.study.outputs[name], self.layout
        rows = self.study.rows if output.kind == "examples" else output.rows
        unknown = [
            layout.dataset(data)
            for data in {row.cell.data.name: row.cell.data for row in rows}.values()
            if not (layout.dataset_record(data).exists() or layout.published_dataset(data).exists())
        ]
        return list(map(str, [*(layout.run(run).evaluated for run in output.runs), *unknown]))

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
        self.folder.write_snapshot(self._text)
        replications = [run for runs in self._records.replications.values() for run in runs]
        for run in [*self.study.runs.values(), *replications]:
            self.layout.run(run).align_markers()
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
