"""Pool each cell's runs, and set them beside the published and the paper's values."""

from dataclasses import dataclass

from sqoop.analysis.inference import Sample
from sqoop.analysis.paper import KEYS, Printed, paper_numbers
from sqoop.analysis.records import Records, timing, values
from sqoop.analysis.verdicts import interval, margin, verdict
from sqoop.storage import Json
from sqoop.study.grid import Output, Row
from sqoop.study.measures import MEASURES

CELL_COLUMNS = (
    *KEYS,
    *("mean", "sd", "n", "origin", "paper_mean", "paper_sd", "verdict"),
    *("difference_low", "difference_high", "diverged"),
    *("published_mean", "published_sd", "published_n"),
    *("paper_n", "paper_n_basis", "paper_printed_in"),
    "did_not_fit",
)
RUN_COLUMNS = (
    *("run", "model", "rhs", "p0", "variant", "seed", "origin", "replication", "status"),
    *MEASURES,
    *("steps", "seconds", "setup_seconds", "ms_per_step", "hardware", "path", "precision"),
    *("commit", "source", "older_code", "dataset_checksum"),
)


@dataclass(frozen=True)
class Result:
    """One measure of one cell."""

    source: str
    row: Row
    metric: str
    origin: str
    ours: Sample | None
    diverged: int
    published: Sample | None  # only beside the user's own runs
    paper: Printed | None
    verdict: str
    misfit: float | None  # the error on seen pairs, if the cell did not fit them
    compared: bool  # whether the paper's value is ours to match, or only stands beside it

    @property
    def difference(self) -> tuple[float, float] | None:
        """The 95% interval of ours minus the paper's."""
        if not (self.ours and self.paper and self.compared):
            return None
        return interval(self.ours, self.paper, 0.95)

    def columns(self) -> Json:
        found: Json = {"source": self.source, **self.row.keys, "metric": self.metric, "n": 0}
        samples = {"": self.ours, "paper_": self.paper, "published_": self.published}
        for prefix, sample in samples.items():
            found |= {prefix + key: value for key, value in vars(sample).items()} if sample else {}
        if self.difference:
            found["difference_low"], found["difference_high"] = self.difference
        found["did_not_fit"] = self.misfit is not None
        return found | {"origin": self.origin, "verdict": self.verdict, "diverged": self.diverged}


def output_results(output: Output, records: Records) -> list[list[Result]]:
    """For each row of the output, a result for each of its metrics."""
    judged = records.is_judged
    return [
        [_result(output, row, m, records, judged) for m in output.metrics] for row in output.rows
    ]


def _result(output: Output, row: Row, metric: str, records: Records, judged: bool) -> Result:
    origin, shown = records.shown(row)
    ours = Sample.of(values(shown, metric))
    beside = records.of(row.runs, "published") if origin == "local" else []
    paper = paper_numbers().get((output.name, *row.keys.values(), metric)) if judged else None
    diverged = sum(record["status"] == "diverged" for record in shown)
    if not shown:
        judgement = "not run"
    elif not records.judges_numbers:
        judgement = ""
    elif len(shown) < len(row.seeds):
        judgement = "partial"
    elif paper and ours:
        allowed = margin(metric, paper, records.study.margins)
        judgement = verdict(ours, paper, allowed, diverged > 0)
    else:
        judgement = "inconclusive" if paper else ""
    published = Sample.of(values(beside, metric))
    found = origin, ours, diverged, published, paper, judgement, records.misfit(shown)
    return Result(output.name, row, metric, *found, paper is not None and records.judges_numbers)


def run_rows(records: Records) -> list[Json]:
    """A row for every record, the published ones too."""
    study = records.study
    return [
        {
            "run": record["run"],
            **study.cell_rows[record["run"].partition("/")[0]].keys,
            "seed": record["seed"],
            "origin": origin,
            "replication": record["run"] not in study.runs,
            "status": record["status"],
            **record["measures"],
            **timing(record),
            "older_code": origin == "local" and record["run"] in records.older_code,
            "dataset_checksum": record["dataset"]["checksum"],
        }
        for origin, record in records.everything()
    ]
