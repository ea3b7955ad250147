"""The table of runs, and which of them stand for each row of a study."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from pandas import DataFrame, Series, concat

from sqoop.analysis.elsewhere import ELSEWHERE
from sqoop.analysis.records import PUBLISHED, Records
from sqoop.analysis.run_table import runs_table
from sqoop.config.protocol import deviations, is_the_papers
from sqoop.study.grid import Row
from sqoop.study.measures import ERROR, weights_suffix
from sqoop.study.runs import Run

MISFIT = "\N{DAGGER}"
MISFIT_NOTE = (
    f"{MISFIT} Most runs did not fit their seen pairs, so the held-out error says nothing about "
    "generalisation."
)
SUCCESS = 1  # a run succeeds, and a cell solves its split, under this held-out error in percent

MIXED = "\N{DOUBLE DAGGER}"
MIXED_NOTE = f"{MIXED} pools runs that were trained in bf16 with runs that were trained in fp32."


class Results:
    """A study's runs as one table, from which each of its rows takes those that it shows."""

    def __init__(self, records: Records) -> None:
        self.records, self.study = records, records.study
        self.runs = runs_table(records)
        self.is_judged = not deviations(self.study)  # it follows its protocol, and gets verdicts
        self.judges_numbers = is_the_papers(self.study)  # the miniature is judged on claims alone

    def seeds(self, row: Row) -> list[int]:
        """The row's own and, unless it shows published runs, those merged from colleagues."""
        if row.members:
            return [seed for member in row.members for seed in self.seeds(member)]
        if row.predictions:
            return list(self.shown(row).seed)
        return list(row.seeds) if self._shows_published(row) else self._with_joined(row)

    def _with_joined(self, row: Row) -> list[int]:
        return [*row.seeds, *(run.seed for run in self.records.joined if run.cell == row.cell)]

    def _shows_published(self, row: Row) -> bool:
        """They show until the user has all the row's seeds, or more than are published."""
        own, published = (sum(run.name in names for run in row.runs) for names in self._names)
        return published > 0 and own <= published and own < len(row.seeds)

    @cached_property
    def _names(self) -> tuple[set[str], set[str]]:
        """Of the user's runs, and of the published ones."""
        published = self.runs.origin.eq(PUBLISHED)
        return set(self.runs.run[~published]), set(self.runs.run[published])

    @cached_property
    def placed(self) -> DataFrame:
        """A run once for each `place` that has it.

        In each place either the user's runs or the published ones are `shown`, and never both.
        """
        rows = {place(row): row for row in (*self.study.rows, *self.study.cell_rows.values())}
        wanted = [
            (at, Run(row.cell, seed).name)
            for at, row in rows.items()
            for seed in self._with_joined(row)
        ]
        found = DataFrame(wanted, columns=["place", "run"]).merge(self.runs, on="run")
        of_published = [at for at, row in rows.items() if self._shows_published(row)]
        return found.assign(shown=found.origin.eq(PUBLISHED).eq(found.place.isin(of_published)))

    @cached_property
    def _groups(self) -> dict[object, DataFrame]:
        """The runs of `placed` by (place, is shown). Any other key gives an empty table."""
        none = self.placed[:0]
        return defaultdict(lambda: none, iter(self.placed.groupby(["place", "shown"])))

    def shown(self, row: Row) -> DataFrame:
        """The runs that stand for the row, which are the user's or else the published ones."""
        if row.members:
            return concat(self._pooled(row))
        if row.predictions:
            lines = self.records.made_elsewhere.get(row.cell.name, [])
            return DataFrame(lines).reindex(columns=self.runs.columns)
        return self._groups[place(row), True]

    def _pooled(self, row: Row) -> list[DataFrame]:
        """The runs of each member. Published ones are left out once a member shows the user's."""
        shown = [self.shown(member) for member in row.members]
        if row.predictions or all(runs.origin.eq(PUBLISHED).all() for runs in shown):
            return shown
        return [self.own(member) for member in row.members]

    def values(self, row: Row, measure: str) -> list[float]:
        """The row's sample: the measure of each run or, if it pools, the mean of each member."""
        if row.members:
            return list(Series([runs[measure].mean() for runs in self._pooled(row)]).dropna())
        return list(self.shown(row)[measure].dropna())

    def own(self, row: Row) -> DataFrame:
        """The user's runs of the row, whether or not they are the ones shown."""
        return self._groups[place(row), not self._shows_published(row)]

    def beside(self, row: Row, published: bool = False) -> DataFrame:
        """The user's runs, or else the `published` ones, while the row shows the others."""
        is_hidden = not row.members and self._shows_published(row) != published
        return self._groups[(place(row), False) if is_hidden else None]

    def is_mixed(self, row: Row) -> bool:
        """Whether the runs that it shows were trained in more than one precision."""
        return len(precisions(self.shown(row).precision)) > 1

    def did_not_fit(self, row: Row, measure: str = ERROR) -> bool:
        """Whether most of the runs that it shows have not fitted with the measure's weights."""
        return mostly_unfitted(self.shown(row), self.study.margins.fit, measure)


def seen_errors(runs: DataFrame, measure: str) -> Series:
    """For each run, the error on seen pairs of the weights that `measure` describes."""
    return runs[f"seen_error_pct{weights_suffix(measure)}"]


def has_fitted(runs: DataFrame, fit: float, measure: str = ERROR) -> Series:
    """For each run, whether the weights of `measure` err less than `fit` percent on seen pairs."""
    return seen_errors(runs, measure) < fit


def has_succeeded(runs: DataFrame, measure: str = ERROR) -> Series:
    """For each run, whether those weights err less than `SUCCESS` percent on held-out pairs."""
    return runs[ERROR + weights_suffix(measure)] < SUCCESS


def mostly_unfitted(runs: DataFrame, fit: float, measure: str = ERROR) -> bool:
    """Results made elsewhere have no error on seen pairs, and do not count as unfitted."""
    return bool(2 * has_fitted(runs, fit, measure).sum() < runs.origin.ne(ELSEWHERE).sum())


def place(row: Row) -> str:
    """Rows with the same cell and seeds have the same place."""
    return f"{row.cell.name} {row.seeds}"


def origins(column: Iterable[str]) -> str:
    return " and ".join(sorted(set(column)))


def precisions(column: Iterable[str]) -> list[str]:
    """The distinct precisions of some runs. A resumed run may have several, parted by "; "."""
    return sorted({word for text in column for word in text.split("; ")})
