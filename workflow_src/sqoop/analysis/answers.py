"""A study's own questions, judged like the paper's claims."""

import math

from sqoop.analysis import evidence
from sqoop.analysis.claims import CLAIM_COLUMNS, Claim
from sqoop.analysis.evidence import Part, Range, Runs
from sqoop.analysis.results import Results
from sqoop.study.grid import Test
from sqoop.study.measures import label_of

QUESTION_COLUMNS = ("question", "statement", *CLAIM_COLUMNS[CLAIM_COLUMNS.index("part") :])


def answer_questions(results: Results) -> list[Claim]:
    """Each of the study's questions, as a claim with its tests."""
    return [
        Claim(number, question.ask, "", "", [_judge(test, results) for test in question.tests])
        for number, question in enumerate(results.study.questions, start=1)
    ]


def _judge(test: Test, results: Results) -> Part:
    cells, titles = [], []
    for name, index in test.cells:
        output = results.study.outputs[name]
        row = output.rows[index]
        found = results.shown(row), len(results.seeds(row)), results.study.margins.fit
        cells.append(Runs((row.cell.name,), ((output, row),), *found))
        titles.append(row.title)
    bounds = {"over": test.above, "under": test.below}
    limits = " and ".join(f"{word} {n:g}" for word, n in bounds.items() if n is not None)
    text = f"{label_of(test.metric)} of {', minus that of '.join(titles)}: {limits}"
    allowed = Range(
        -math.inf if test.above is None else test.above,
        math.inf if test.below is None else test.below,
    )
    if len(cells) == 1:
        return evidence.mean(text, cells[0], allowed, test.metric)
    return evidence.difference(text, cells[:1], cells[1:], allowed, test.metric)
