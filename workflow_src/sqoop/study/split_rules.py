"""The rules of a user's own split: which questions train, and which are tested."""

from collections.abc import Collection
from dataclasses import dataclass, field

from sqoop.study.settings import RELATIONS


@dataclass(frozen=True)
class Split:
    """A pair is two symbols, X and then Y, as in "AB"."""

    pairs: tuple[str, ...] = ()  # the training pairs; if empty, each X draws `rhs` partners
    never_x: tuple[str, ...] = ()
    never_y: tuple[str, ...] = ()
    # For a relation, the pairs that train with every relation but that one.
    relations: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # `named` tests only what the three rules above hold out, and `all` whatever does not train.
    test: str = "all"

    @property
    def text(self) -> str:
        """The rules in one spelling, whatever their order, as in "pairs AB CD; test all"."""
        lists = {"pairs": self.pairs, "never_x": self.never_x, "never_y": self.never_y}
        lists |= {relation: self.relations.get(relation, ()) for relation in RELATIONS}
        rules = [" ".join([key, *sorted(set(words))]) for key, words in lists.items() if words]
        return "; ".join([*rules, f"test {self.test}"])

    @classmethod
    def from_text(cls, text: str) -> "Split":
        rules = {key: tuple(words) for key, *words in map(str.split, text.split("; "))}
        relations = {relation: rules[relation] for relation in RELATIONS if relation in rules}
        pairs, never_x, never_y = (rules.get(key, ()) for key in ("pairs", "never_x", "never_y"))
        return cls(pairs, never_x, never_y, relations, rules["test"][0])

    @property
    def named_pairs(self) -> set[str]:
        """The listed pairs and those with a held-out relation, all of which train."""
        return set(self.pairs).union(*self.relations.values())


def rhs_of(pairs: Collection[str]) -> int:
    """How many partners an X has on average among these distinct pairs, to the nearest one."""
    return round(len(pairs) / len({pair[0] for pair in pairs}))
