"""The paper's 13 claims in words, and the tests that judge them.

The tests and their bounds were fixed before any run of the grid. Do not move them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from sqoop.analysis import evidence
from sqoop.analysis.evidence import Counts, Part, Range, Runs
from sqoop.analysis.results import SUCCESS, Results
from sqoop.config.protocol import MINIATURE, VARIANTS, is_in_the_paper
from sqoop.storage import Json
from sqoop.study.catalogue import MODELS
from sqoop.study.grid import Output, Row
from sqoop.study.measures import ERROR

SPLITS = (1, 2, 4, 8, 18, 35)
MODULES = ("residual", "find")
SOLVED = Range(high=SUCCESS)  # of a cell's mean error, and of a run's
UNSOLVED = Range(low=SUCCESS, closed=True)
TREE = Range(low=0.75)  # of a run's last p(tree)
MIXED = Range(0.25, 0.75, closed=True)
UNFINISHED = ("partial", "not run")  # the verdicts of a claim or a test that still lacks runs
# How many runs the paper's protocol gives a cell, where that is not five.
_SEEDS = {("mac", 1): 15} | dict.fromkeys(
    [*(("mac", k) for k in (2, 4, 8, 18)), *(("attention-find", k) for k in (1, 2, 18))], 10
)

CLAIM_COLUMNS = (
    *("claim", "statement", "claim_verdict", "protocol", "part", "test", "verdict", "observed"),
    *("value", "low", "high", "n", "n_wanted", "diverged", "origin", "did_not_fit", "obstacle"),
)


@dataclass(frozen=True)
class Claim:
    number: int
    statement: str
    section: str  # of the paper
    protocol: str  # the settings of the runs that judge it
    parts: list[Part]

    @property
    def verdict(self) -> str:
        found = {part.verdict for part in self.parts}
        if len(found) == 1:
            return found.pop()
        if "contradicted" in found:
            return "contradicted"
        if found.intersection(UNFINISHED):
            return "partial"
        return "inconclusive" if "inconclusive" in found else "not tested"

    def worded(self, verdict: str) -> str:
        """A verdict of the miniature must never pass for one on the paper itself."""
        return f"{verdict} in the miniature" if self.protocol == MINIATURE else verdict

    @property
    def runs(self) -> tuple[int, int]:
        """How many runs its cells have, and how many there should be."""
        cells = {cell.key: cell for part in self.parts for cell in part.cells}.values()
        return sum(len(cell.runs) for cell in cells), sum(cell.wanted for cell in cells)

    def rows(self) -> Iterator[Json]:
        """A line of `claims.csv` for each of its tests."""
        claim = {"claim": self.number, "statement": self.statement, "protocol": self.protocol}
        for number, part in enumerate(self.parts, start=1):
            row = claim | {"claim_verdict": self.worded(self.verdict), "part": number}
            row["verdict"] = self.worded(part.verdict)
            row |= {key: getattr(part, key) for key in _PART_COLUMNS}
            row["n"], row["n_wanted"] = part.runs
            if part.estimate:
                row["value"] = part.estimate.value
                row["low"], row["high"] = part.estimate.interval or (None, None)
            yield row


class Cells:
    """Finds the runs of one of the paper's cells, over all the outputs that share it."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._places: dict[tuple[str, ...], list[tuple[Output, Row]]] = {}
        for output in results.study.outputs.values():
            for row in filter(is_in_the_paper, output.rows):
                variant = "" if row.is_plain else row.variant
                key = row.keys["model"], row.keys["rhs"], row.keys["p0"], variant
                self._places.setdefault(key, []).append((output, row))

    def __call__(self, model: str, rhs: int, p0: float | None = None, variant: str = "") -> Runs:
        results, least = self._results, 5 if variant else _SEEDS.get((model, rhs), 5)
        key = (model, str(rhs), str(p0 or ""), variant)
        if key not in self._places:
            return Runs(key, (), results.runs[:0], least)
        places = tuple(self._places[key])
        whole = results.study.cell_rows[places[0][1].cell.name]
        return Runs(key, places, results.shown(whole), max(least, len(results.seeds(whole))))


_PART_COLUMNS = ("test", "observed", "diverged", "origin", "did_not_fit", "obstacle")
Tests = Callable[[Cells], Iterator[Part]]
_CLAIMS: dict[int, tuple[str, str, Tests]] = {}


def judge_claims(results: Results) -> list[Claim]:
    """The paper's claims with their verdicts, or none for a study that departs from it."""
    cells, protocol = Cells(results), results.study.protocol
    return [
        Claim(number, statement, section, protocol, list(tests(cells)))
        for number, (statement, section, tests) in _CLAIMS.items()
        if results.is_judged
    ]


def _claim(number: int, section: str, statement: str) -> Callable[[Tests], Tests]:
    def register(tests: Tests) -> Tests:
        _CLAIMS[number] = statement, section, tests
        return tests

    return register


def _at(model: str, rhs: int) -> str:
    return f"{MODELS[model].label} at rhs {rhs}"


def _solves(cells: Cells, model: str, rhs: int) -> Part:
    return evidence.mean(f"{_at(model, rhs)}: error under 1%", cells(model, rhs), SOLVED)


def _fails(cells: Cells, model: str, rhs: int) -> Part:
    return evidence.mean(f"{_at(model, rhs)}: error 1% or more", cells(model, rhs), UNSOLVED)


def _successes(cells: Cells, model: str, rhs: int, allowed: Counts, paper: Counts) -> Part:
    test = f"{_at(model, rhs)}: {_how_many(allowed, paper[1])} under 1%"
    return evidence.count(test, cells(model, rhs), ERROR, SOLVED, allowed, paper)


def _trees(cells: Cells, module: str, rhs: int, p0: float, allowed: Counts, paper: int) -> Part:
    model = f"stochastic-{module}"
    test = f"{_at(model, rhs)}, p0 {p0}: {_how_many(allowed, 5)} with p(tree) over 0.75"
    return evidence.count(test, cells(model, rhs, p0), "p_tree_final", TREE, allowed, (paper, 5))


def _how_many(allowed: Counts, n: int) -> str:
    words = {(0, 0): "no run", (n, n): "all runs"}
    return words.get(allowed, f"{allowed[0]} to {allowed[1]} of {n} runs")


@_claim(1, "4.1", "NMN-Tree solves every split, with either module.")
def _tree(cells: Cells) -> Iterator[Part]:
    yield from (_solves(cells, f"tree-{module}", k) for module in MODULES for k in SPLITS)


@_claim(2, "4.1", "Conv+LSTM and RelNet solve no split.")
def _weak_models(cells: Cells) -> Iterator[Part]:
    yield from (_fails(cells, "conv-lstm", k) for k in SPLITS)
    # The paper's claim about RelNet is that it does not train, so its runs need not have fitted.
    yield from (replace(_fails(cells, "relnet", k), needs_fit=False) for k in SPLITS)


@_claim(3, "4.1", "FiLM and MAC solve the task given every pair, and gain from rhs 2 to 18.")
def _generic_models(cells: Cells) -> Iterator[Part]:
    for model in ("film", "mac"):
        yield _solves(cells, model, 35)
        test = f"{_at(model, 18)}: error lower than at rhs 2"
        yield evidence.difference(test, [cells(model, 18)], [cells(model, 2)], Range(high=0))


@_claim(4, "4.1", "Even at rhs 18, some FiLM and MAC runs fall short.")
def _stragglers(cells: Cells) -> Iterator[Part]:
    for model in ("film", "mac"):
        test = f"{_at(model, 18)}: a fitted run with error 1% or more"
        yield evidence.some_run(test, cells(model, 18), UNSOLVED)


@_claim(5, "4.1", "At rhs 1, a few MAC runs generalise, and no FiLM run does.")
def _lucky_runs(cells: Cells) -> Iterator[Part]:
    yield _successes(cells, "mac", 1, (1, 6), paper=(3, 15))
    yield _successes(cells, "film", 1, (0, 0), paper=(0, 5))


@_claim(6, "4.2", "NMN-Chain is near chance at rhs 1, behind FiLM and MAC, and needs every pair.")
def _chain(cells: Cells) -> Iterator[Part]:
    for model in (f"chain-{module}" for module in MODULES):
        chain = cells(model, 1)
        yield evidence.mean(f"{_at(model, 1)}: error over 40%", chain, Range(low=40))
        for other in ("film", "mac"):
            test = f"{_at(model, 1)}: error over {MODELS[other].label}'s"
            yield evidence.difference(test, [chain], [cells(other, 1)], Range(low=0))
        yield _fails(cells, model, 18)
        yield _solves(cells, model, 35)


@_claim(7, "4.2", "NMN-Chain-Shortcut is far better than NMN-Chain, and near the generic models.")
def _shortcut(cells: Cells) -> Iterator[Part]:
    def over_splits(model: str) -> list[Runs]:
        return [cells(model, k) for k in SPLITS[:-1]]

    for module in MODULES:
        name = f"{MODELS[f'shortcut-{module}'].label}, averaged over rhs 1 to 18"
        ours, chain = over_splits(f"shortcut-{module}"), over_splits(f"chain-{module}")
        test = f"{name}: at least 10 points under the chain"
        yield evidence.difference(test, ours, chain, Range(high=-10, closed=True))
        near = Range(-10, 10, closed=True)
        yield evidence.either(
            f"{name}: within 10 points of FiLM or MAC",
            {
                MODELS[other].label: evidence.difference("", ours, over_splits(other), near)
                for other in ("film", "mac")
            },
        )


@_claim(8, "4.2", "At rhs 1, NMN-Chain runs hardly agree with each other.")
def _disagreement(cells: Cells) -> Iterator[Part]:
    for model in (f"chain-{module}" for module in MODULES):
        test = f"{_at(model, 1)}: Fleiss' kappa under 0.2"
        yield evidence.agreement(test, cells(model, 1), Range(high=0.2))


@_claim(9, "4.3.1", "Whether a model finds the tree layout depends mostly on where it starts.")
def _layout_induction(cells: Cells) -> Iterator[Part]:
    settings = [(module, k) for module in MODULES for k in (1, 18)]
    yield from (_trees(cells, module, k, 0.9, (5, 5), paper=5) for module, k in settings)
    for module, k in settings:
        allowed, paper = ((1, 4), 3) if (module, k) == ("residual", 18) else ((0, 0), 0)
        yield _trees(cells, module, k, 0.1, allowed, paper)
    yield from (_trees(cells, "find", k, 0.5, (5, 5), paper=5) for k in (1, 18))
    test = f"{_at('stochastic-residual', 1)}, p0 0.5: mean p(tree) from 0.25 to 0.75"
    yield evidence.mean(test, cells("stochastic-residual", 1, 0.5), MIXED, "p_tree_final")


@_claim(10, "Appendix C", "In a mixed model, the tree alone is right and the chain alone is not.")
def _mixture(cells: Cells) -> Iterator[Part]:
    name, cell = f"{_at('stochastic-residual', 1)}, p0 0.5", cells("stochastic-residual", 1, 0.5)
    is_mixed = cell.runs.p_tree_final.mean() in MIXED
    obstacle = "" if is_mixed or cell.runs.empty else "the cell did not end as a mixture"
    for layout, bounds, allowed in (
        ("tree", "under 5%", Range(high=5)),
        ("chain", "from 30% to 50%", Range(30, 50, closed=True)),
    ):
        test = f"{name}: error of the {layout} alone {bounds}"
        part = evidence.mean(test, cell, allowed, f"{layout}_alone_error_pct")
        yield replace(part, other_obstacle=obstacle)


@_claim(11, "4.3.2", "Attention N2NMN mostly succeeds at rhs 2 and 18; MAC at 2 seldom does.")
def _attention(cells: Cells) -> Iterator[Part]:
    yield _successes(cells, "attention-find", 2, (7, 10), paper=(9, 10))
    yield _successes(cells, "mac", 2, (0, 3), paper=(1, 10))
    yield _successes(cells, "attention-find", 18, (9, 10), paper=(10, 10))


@_claim(12, "4.3.2, Appendix B", "Runs with sharper attention to X and Y have lower error.")
def _sharpness(cells: Cells) -> Iterator[Part]:
    for model, k in (("attention-find", 1), ("mac", 1), ("mac", 2), ("mac", 4)):
        test = f"{_at(model, k)}: error falls as kappa rises"
        yield evidence.falls_with_kappa(test, cells(model, k))


@_claim(13, "4.1, Appendix B", "No MAC variant matches NMN-Tree; hard-coding trails the best runs.")
def _variants(cells: Cells) -> Iterator[Part]:
    for variant in (name for name in VARIANTS if name not in ("", "default", "hard-coded")):
        test = f"{_at('mac', 1)}, {variant}: error 1% or more"
        yield evidence.mean(test, cells("mac", 1, variant=variant), UNSOLVED)
    test = "Hard-coded MAC at rhs 1: error over the mean of MAC's best three runs"
    yield evidence.over_the_best(test, cells("mac", 1, variant="hard-coded"), cells("mac", 1), 3)
