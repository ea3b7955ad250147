"""A study's verdicts as text and an exit status, for use in CI."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pandas import DataFrame

from sqoop.analysis.agreement import caveat
from sqoop.analysis.answers import answer_questions
from sqoop.analysis.cell_table import cells_table
from sqoop.analysis.claims import Claim, judge_claims
from sqoop.analysis.records import COPY_WARNING, OUTDATED_WARNING, PUBLISHED, Records
from sqoop.analysis.results import MISFIT_NOTE, Results, origins
from sqoop.config.protocol import notice
from sqoop.exhibits.against_paper import told_apart
from sqoop.exhibits.formats import table, to_text
from sqoop.exhibits.tables import result_line, whose_runs
from sqoop.study.fields import pick
from sqoop.study.grid import Output
from sqoop.study.measures import label_of

AGREES, DISAGREES, INCOMPLETE = range(3)


@dataclass(frozen=True)
class _Judgement:
    values: DataFrame  # the cells whose value the paper prints
    claims: list[Claim]
    answers: list[Claim]
    missing: dict[str, str]  # for each incomplete output, how many of its runs there are
    origin: str
    caveat: str

    @classmethod
    def of(cls, records: Records, outputs: list[Output], is_whole: bool) -> "_Judgement":
        results = Results(records)
        cells = cells_table(results, outputs)
        values = cells[cells.paper_mean.notna() & cells.printed_under.eq(cells.source)]
        claims, answers = judge_claims(results), answer_questions(results)
        if not is_whole:
            claims, answers = _within(outputs, claims), _within(outputs, answers)
        missing = {
            output.name: f"{found} of {len(output.runs)} runs"
            for output in outputs
            if (found := _count_of_own_seeds(output, results)) < len(output.runs)
        }
        shown = (results.shown(row) for output in outputs for row in output.rows)
        origin = origins(origin for runs in shown for origin in runs.origin)
        return cls(values, claims, answers, missing, origin, caveat(results, values.row))

    @property
    def disagreements(self) -> list[str]:
        differing = self.values[self.values.verdict.eq("differs")].itertuples()
        return [
            *(f"claim {claim.number}" for claim in self.claims if claim.verdict == "contradicted"),
            *(f"{v.source}, {v.row.title}, {label_of(v.metric)}" for v in differing),
        ]


def check(records: Records, names: Sequence[str], count_published: bool = False) -> tuple[str, int]:
    """The verdicts that the report shows, and the exit status. No names mean the whole study.

    Published runs never stand in for training, so by default the status ignores them.
    """
    study = records.study
    picked = dict.fromkeys(pick(name, study.outputs, "output") for name in names or study.outputs)
    outputs = [study.outputs[name] for name in picked]
    records.check()
    shown = counted = _Judgement.of(records, outputs, not names)
    values, claims, on_status = shown.values, shown.claims, []
    if PUBLISHED in shown.origin and not count_published:
        own = Records(study, records.store, published=False)
        counted = _Judgement.of(own, outputs, not names)
        on_status.append(
            "Without --published, the exit status and the lines below count only your runs."
        )
        on_status += [f"Your runs disagree with {each}." for each in counted.disagreements]
    on_status += [f"Incomplete: {name} has {runs}." for name, runs in counted.missing.items()]
    tallies = [
        tally(claims[0].worded("Claims"), [claim.verdict for claim in claims]) if claims else "",
        tally("Printed values", values.verdict[values.compared]),
        f"Shown above are {whose_runs(shown.origin)}." if shown.origin else "",
    ]
    blocks = [
        f"{study.name}: {study.title}\n{notice(study)}".strip(),
        "\n".join(COPY_WARNING % path for path in records.copies),
        "\n  ".join([OUTDATED_WARNING, *records.outdated]) if records.outdated else "",
        _claims_text(claims, "claim"),
        _claims_text(shown.answers, "question", every_test=True),
        to_text(
            table(
                {"Output": v.source, "Cell": v.row.title} | result_line(v) | told_apart(v)
                for v in values.itertuples()
            )
        ),
        MISFIT_NOTE if any(values.did_not_fit) else "",
        shown.caveat,
        "\n".join(filter(None, tallies)),
        "\n".join(on_status),
    ]
    status = DISAGREES if counted.disagreements else INCOMPLETE if counted.missing else AGREES
    return "\n\n".join(filter(None, blocks)), status


def _count_of_own_seeds(output: Output, results: Results) -> int:
    """Merged runs of other seeds join a cell, but do not stand in for the seeds that it names."""
    return sum(int(results.shown(row).seed.isin(row.seeds).sum()) for row in output.rows)


def _within(outputs: list[Output], claims: list[Claim]) -> list[Claim]:
    """Each claim keeps the tests that rest on the cells of these outputs alone."""
    names = {row.cell.name for output in outputs for row in output.rows}
    kept = []
    for claim in claims:
        parts = [
            part
            for part in claim.parts
            if all(cell.places and cell.places[0][1].cell.name in names for cell in part.cells)
        ]
        if parts and len(parts) == len(claim.parts):
            kept.append(claim)
        elif parts:
            statement = f"{claim.statement} ({len(parts)} of its {len(claim.parts)} tests)"
            kept.append(replace(claim, parts=parts, statement=statement))
    return kept


def _claims_text(claims: list[Claim], noun: str, every_test: bool = False) -> str:
    lines = []
    for claim in claims:
        verdict = claim.worded(claim.verdict).ljust(len(claim.worded("inconclusive ")))
        origin = origins(o for part in claim.parts for c in part.cells for o in c.runs.origin)
        whose = f" ({origin} runs)" if origin else ""
        lines.append(f"{verdict} {noun} {claim.number}: {claim.statement}{whose}")
        # A partial claim lists its supported tests, or they would look like tests without runs.
        shows_supported = every_test or claim.verdict == "partial"
        lines += [
            f"{'':13}   {claim.worded(part.verdict)}: {part.test}. Observed: {part.observed}"
            + (f", but {part.obstacle}" if part.obstacle else "")
            for part in claim.parts
            if part.observed and (shows_supported or part.verdict != "supported")
        ]
    return "\n".join(lines)


def tally(name: str, verdicts: Iterable[str]) -> str:
    """A sentence such as "Claims: 3 supported, 1 partial." Empty if there are no verdicts."""
    counts = Counter(verdicts).most_common()
    return f"{name}: {', '.join(f'{n} {verdict}' for verdict, n in counts)}." if counts else ""
