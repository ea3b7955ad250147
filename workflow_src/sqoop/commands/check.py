"""A study's verdicts as text and an exit status, for use in CI."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqoop.analysis.answers import answer_questions
from sqoop.analysis.cell_table import cells_table
from sqoop.analysis.claims import Claim, judge_claims
from sqoop.analysis.records import COPY_WARNING, OUTDATED_WARNING, Records
from sqoop.analysis.results import MISFIT_NOTE, Results
from sqoop.exhibits.formats import table, to_text
from sqoop.exhibits.tables import result_line
from sqoop.study.fields import pick
from sqoop.study.grid import Output
from sqoop.study.protocol import notice

AGREES, DISAGREES, INCOMPLETE = range(3)


def check(records: Records, names: Sequence[str]) -> tuple[str, int]:
    """With no names, the whole study is checked."""
    study = records.study
    picked = dict.fromkeys(pick(name, study.outputs, "output") for name in names or study.outputs)
    outputs = [study.outputs[name] for name in picked]
    records.check()
    results = Results(records)
    values = cells_table(results, outputs).dropna(subset="paper_mean")
    values = values[values.printed_under == values.source]
    claims, answers = judge_claims(results), answer_questions(results)
    if names:
        claims, answers = _within(outputs, claims), _within(outputs, answers)
    missing = {
        output.name: f"{found} of {len(output.runs)} runs"
        for output in outputs
        if (found := _count_of_own_seeds(output, results)) < len(output.runs)
    }
    verdicts = [*values.verdict, *(claim.verdict for claim in claims)]
    tallies = [
        tally(claims[0].worded("Claims"), [claim.verdict for claim in claims]) if claims else "",
        tally("Printed values", values.verdict[values.compared]),
    ]
    blocks = [
        f"{study.name}: {study.title}\n{notice(study)}".strip(),
        "\n".join(COPY_WARNING % path for path in records.copies),
        "\n  ".join([OUTDATED_WARNING, *records.outdated]) * bool(records.outdated),
        _claims_text(claims, "claim"),
        _claims_text(answers, "question", every_test=True),
        to_text(
            table(
                {"Output": v.source, "Cell": v.row.title} | result_line(v)
                for v in values.itertuples()
            )
        ),
        MISFIT_NOTE * any(values.did_not_fit),
        "\n".join(f"Incomplete: {name} has {runs}." for name, runs in missing.items()),
        "\n".join(filter(None, tallies)),
    ]
    disagrees = "differs" in verdicts or "contradicted" in verdicts
    status = DISAGREES if disagrees else INCOMPLETE if missing else AGREES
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
        share = f" ({len(parts)} of its {len(claim.parts)} tests)" * (len(parts) < len(claim.parts))
        kept += [replace(claim, parts=parts, statement=claim.statement + share)] if parts else []
    return kept


def _claims_text(claims: list[Claim], noun: str, every_test: bool = False) -> str:
    lines = []
    for claim in claims:
        verdict = claim.worded(claim.verdict).ljust(len(claim.worded("inconclusive ")))
        lines.append(f"{verdict} {noun} {claim.number}: {claim.statement}")
        # A partial claim lists its supported tests, or they would look like tests without runs.
        shows_supported = every_test or claim.verdict == "partial"
        lines += [
            f"{'':13}   {claim.worded(part.verdict)}: {part.test}. Observed: {part.observed}"
            + f", but {part.obstacle}" * bool(part.obstacle)
            for part in claim.parts
            if part.observed and (shows_supported or part.verdict != "supported")
        ]
    return "\n".join(lines)


def tally(name: str, verdicts: Iterable[str]) -> str:
    counts = Counter(verdicts).most_common()
    return f"{name}: {', '.join(f'{n} {verdict}' for verdict, n in counts)}." if counts else ""
