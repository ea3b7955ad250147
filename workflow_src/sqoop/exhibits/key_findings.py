"""The few plain sentences that lead a page. Every number in them is read from the results."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqoop.analysis.claims import UNFINISHED, Claim
from sqoop.analysis.paper import BEST_GENERIC, TREE_AND_CHAIN, printed_values
from sqoop.analysis.results import SUCCESS, Results, has_fitted, has_succeeded
from sqoop.exhibits.formats import counted
from sqoop.study.grid import Row

_ANSWERS = {
    "supported": "Yes.",
    "contradicted": "No.",
    "inconclusive": "These runs cannot tell.",
    "not tested": "These runs cannot test it.",
    "partial": "There are too few runs so far.",
    "not run": "It has no runs yet.",
}
# The shortcuts that see one object alone.
_ONE_OBJECT = ("Y_in_favoured_half", "Y_position_and_relation", "X_position_and_relation")
_FINAL_VERDICTS = ("supported", "contradicted", "inconclusive", "not tested")
_VERDICTS = (*_FINAL_VERDICTS, *UNFINISHED)


class KeyFinding(NamedTuple):
    finding: str
    context: str  # what a reader needs to weigh it


def key_findings(results: Results, claims: list[Claim]) -> list[KeyFinding]:
    """At most five findings, with the most important first."""
    rows = [row for row in results.study.cell_rows.values() if len(results.shown(row))]
    errors = list(_tree_against_chain(results, rows))
    if not results.judges_numbers:  # Otherwise `against_paper` tells of every printed value.
        errors += _generic_models(results, rows)
    return [
        *(errors or _extremes(results, rows)),
        *_claims(claims),
        *_shortcut(results),
        *_runs(results, rows),
    ]


def answer(question: Claim) -> KeyFinding:
    """A question's answer, and the first of the tests that decide it."""
    deciding = (part for part in question.parts if part.verdict == question.verdict)
    part = next((part for part in deciding if part.observed), None)
    if part is None:
        return KeyFinding(_ANSWERS[question.verdict], "")
    reason = f", but {part.obstacle}" if part.obstacle else ""
    return KeyFinding(
        _ANSWERS[question.verdict], f"Test: {part.test}. Observed: {part.observed}{reason}."
    )


def _error(results: Results, row: Row) -> str:
    text = f"{results.shown(row).test_error_pct.mean():.1f}%"
    return f"{text} (most of its runs did not fit)" if results.did_not_fit(row) else text


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _from_runs(results: Results, rows: Sequence[Row]) -> str:
    counts = [len(results.shown(row)) for row in rows]
    if set(counts) == {1}:
        return "Each is a single run." if len(rows) > 1 else "That is a single run."
    if len(set(counts)) == 1:
        return f"{'Each' if len(rows) > 1 else 'That'} is the mean of {counts[0]} runs."
    return f"These are means of {_listed(list(map(str, counts)))} runs."


def _hardest(rows: Sequence[Row], models: Sequence[str]) -> list[Row]:
    """Each model's plain row on its split with the fewest pairs, if all have it on one dataset."""
    plain = sorted((row for row in rows if row.is_plain), key=lambda row: row.cell.data.rhs)
    found = [row for m in models for row in [r for r in plain if r.cell.model.name == m][:1]]
    return found if len(found) == len(models) and len({r.cell.data for r in found}) == 1 else []


def _trained_on(row: Row) -> str:
    return f"With {counted(row.cell.data.rhs, 'partner')} for each symbol in training"


def _tree_against_chain(results: Results, rows: Sequence[Row]) -> Iterator[KeyFinding]:
    if pair := next(filter(None, (_hardest(rows, models) for models in TREE_AND_CHAIN)), None):
        tree, chain = (_error(results, row) for row in pair)
        context = f"Chance is 50%. {_from_runs(results, pair)}"
        if results.is_judged and pair[0].cell.data.rhs == 1:
            context += " The paper has the tree under 1% and the chain near chance."
        yield KeyFinding(
            f"{_trained_on(pair[0])}, a tree of modules errs on {tree} of held-out questions, and "
            f"a chain of the same modules on {chain}.",
            context,
        )


def _generic_models(results: Results, rows: Sequence[Row]) -> Iterator[KeyFinding]:
    if pair := _hardest(rows, BEST_GENERIC):
        names, errors = [r.cell.model.label for r in pair], [_error(results, r) for r in pair]
        text = f"{names[0]} errs on {errors[0]} and {names[1]} on {errors[1]}."
        printed = [printed_values(row, "test_error_pct") for row in pair]
        if results.is_judged and all(printed):
            text += f" The paper has {printed[0][0]:.1f}% and {printed[1][0]:.1f}%."
        context = f"These models have no module for each word. {_from_runs(results, pair)}"
        yield KeyFinding(f"{_trained_on(pair[0])}, {text}", context)


def _extremes(results: Results, rows: Sequence[Row]) -> Iterator[KeyFinding]:
    ranked = sorted(rows, key=lambda row: results.shown(row).test_error_pct.mean())
    ends = [*ranked[:1], *ranked[1:][-1:]]
    if ends:
        values = [f"{_error(results, row)} for {row.title}" for row in ends]
        text = f"runs from {values[0]} to {values[1]}" if len(ends) > 1 else f"is {values[0]}"
        yield KeyFinding(
            f"The error on held-out questions {text}.",
            f"Chance is 50%. {_from_runs(results, ends)}",
        )


def _claims(claims: list[Claim]) -> Iterator[KeyFinding]:
    if not claims:
        return
    counts = Counter(claim.verdict for claim in claims)
    if counts.keys() <= set(UNFINISHED):
        yield _unfinished_claims(claims)
        return
    tally = [_are(counts[verdict], verdict) for verdict in _VERDICTS if counts[verdict]]
    against = (claim for claim in claims if claim.verdict == "contradicted")
    yield KeyFinding(
        claims[0].worded(f"Of the paper's {len(claims)} claims") + f", {_listed(tally)}.",
        " ".join(f"Claim {c.number} is contradicted: “{c.statement}”" for c in against),
    )


def _unfinished_claims(claims: list[Claim]) -> KeyFinding:
    """Say that no claim has a verdict yet, and count those of their tests that do have one."""
    finding = f"None of the paper's {len(claims)} claims has a verdict yet"
    reason = "A claim is supported only when all its runs exist."
    tests = [(claim.number, part.verdict) for claim in claims for part in claim.parts]
    tally, judged = [], 0
    for verdict in _FINAL_VERDICTS:
        if numbers := [str(number) for number, found in tests if found == verdict]:
            distinct = list(dict.fromkeys(numbers))
            where = f"{'claims' if len(distinct) > 1 else 'claim'} {_listed(distinct)}"
            tally.append(f"{_are(len(numbers), verdict)} (in {where})")
            judged += len(numbers)
    if not judged:
        return KeyFinding(f"{finding}.", reason)
    so_far = f"{judged} of their {len(tests)} tests {'has' if judged == 1 else 'have'} one"
    return KeyFinding(f"{finding}, but {claims[0].worded(so_far)}.", f"{_listed(tally)}. {reason}")


def _are(count: int, verdict: str) -> str:
    return f"{count} {'is' if count == 1 else 'are'} {verdict}"


def _shortcut(results: Results) -> Iterator[KeyFinding]:
    datasets = (data for data in results.study.datasets.values() if data.placement == "released")
    records = filter(None, map(results.records.dataset, datasets))
    accuracies = [max(record.shortcut_accuracy[rule] for rule in _ONE_OBJECT) for record in records]
    if accuracies and (accuracy := 100 * statistics.fmean(accuracies)) > 60:
        yield KeyFinding(
            f"One object is enough for {accuracy:.0f}% accuracy.",
            "That is the score of a rule that sees only where one of X and Y is. So an "
            f"error near {100 - accuracy:.0f}% need not show that a model compares X with Y.",
        )


def _runs(results: Results, rows: Sequence[Row]) -> Iterator[KeyFinding]:
    total, fit = len(results.study.runs), results.study.margins.fit
    if not rows:
        yield KeyFinding(f"This study has {counted(total, 'run')}, and none is trained yet.", "")
        return
    shown = [results.shown(row) for row in rows]
    found = sum(map(len, shown))
    fitted = sum(has_fitted(runs, fit).sum() for runs in shown)
    succeeded = sum(has_succeeded(runs).sum() for runs in shown)
    whole = f"So far there {'is' if found == 1 else 'are'} {found} of {total} runs"
    if found >= total:
        whole = f"The study has {counted(found, 'run')}"
    yield KeyFinding(
        f"{whole}, of which {fitted} fitted and {succeeded} succeeded.",
        f"A run has fitted if it errs under {fit:g}% on the pairs that it was trained on, and "
        f"succeeds if it errs under {SUCCESS}% on held-out ones.",
    )
