"""The words and the table that go with a look inside."""

from pandas import DataFrame

from sqoop.analysis.views import Inside, typical_responses
from sqoop.exhibits.formats import table

READING = (
    "A disc shows how far a module's output moves when that object is erased. Each module has one "
    "scale for all its questions. Below it, a word's box is filled as far as the module attends to "
    "that word. The scenes are chosen by a rule that never looks at a model, and one "
    "scene need not show what holds on average."
)
_HEADINGS = {
    "seen_x": "X, seen pairs",
    "seen_y": "Y, seen pairs",
    "held_out_x": "X, held-out pairs",
    "held_out_y": "Y, held-out pairs",
}
_SINGLES_OUT = 1.25  # a response of this many times a distractor's singles an object out


def typical_table(insides: list[Inside]) -> DataFrame:
    return table(
        {"Run": inside.title, "Module": line["module"], "Its word": line["told"]}
        | {heading: f"{line[column]:.1f}" for column, heading in _HEADINGS.items()}
        for inside in insides
        for line in typical_responses(inside).to_dict("records")
    )


def typical_caption(insides: list[Inside]) -> str:
    scenes = min(inside.usual.typical_scenes for inside in insides)
    return (
        "Each module's response to X and to Y, as a multiple of its response to a distractor. "
        f"Responses are averaged over {scenes} scenes of seen pairs, and as many of held-out ones."
    )


def observations(inside: Inside) -> str:
    """What a run's typical responses show. Empty if its scenes have no distractor."""
    modules = typical_responses(inside)
    if modules.empty:
        return ""
    said = _of_x_and_y(modules) if list(modules.told) == ["X", "Y", "R"] else ""
    if not said:
        most = max(modules.itertuples(), key=lambda module: module.seen_y)
        said = (
            f"{most.module} responds most to Y in seen pairs ({most.seen_y:.1f} times a "
            f"distractor). In held-out pairs its response is {most.held_out_y:.1f} times."
        )
    return f"On average over {inside.usual.typical_scenes} scenes: {said}"


def _of_x_and_y(modules: DataFrame) -> str:
    """What the typical responses show of a run whose first two modules are given X and Y."""
    first, second, _ = modules.itertuples()
    sentences = []
    if first.seen_y >= _SINGLES_OUT > first.held_out_y:
        sentences.append(
            "Module 1 is told only X, yet it also singles out the symbol that X was trained with "
            f"({first.seen_y:.1f} times a distractor)."
        )
    if min(second.seen_y, second.held_out_y) >= _SINGLES_OUT:
        sentences.append(
            f"Module 2 finds Y in seen and held-out pairs alike ({second.seen_y:.1f} and "
            f"{second.held_out_y:.1f} times a distractor)."
        )
    elif second.seen_y >= _SINGLES_OUT:
        sentences.append(
            f"Module 2 finds Y in a seen pair ({second.seen_y:.1f} times). In a held-out pair it "
            f"takes Y for a distractor ({second.held_out_y:.1f} times), so module 3 has nothing to "
            "compare X with."
        )
    return " ".join(sentences)
