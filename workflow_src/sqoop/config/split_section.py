"""A study's `splits` section, checked against the symbols of each dataset that uses it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from sqoop.config.forms import optional, read_later, section, without_default
from sqoop.config.pair_files import read_pair_file
from sqoop.errors import EntryError
from sqoop.storage import Json
from sqoop.study.fields import (
    TEXT,
    Field,
    as_list,
    is_null,
    mapping,
    one_or_more,
    pick,
    read_label,
    refuse,
)
from sqoop.study.settings import ALPHABET, RELATIONS, USUAL, DataSettings
from sqoop.study.split_rules import Split, rhs_of

_SYMBOLS = optional(read_later(one_or_more(TEXT.schema)))
_PAIRS = read_later(one_or_more(_SYMBOLS.schema))
_RULES = {
    "pairs": _PAIRS,
    "never_x": _SYMBOLS,
    "never_y": _SYMBOLS,
    "held_out_relations": read_later(section(dict.fromkeys(RELATIONS, _PAIRS)).schema),
}
SPLIT = section(_RULES | {"test": optional(without_default(Field("", choices=("named", "all"))))})
Keys = tuple[str | int, ...]  # the way to an entry of the study


@dataclass(frozen=True)
class _Entry:
    """One symbol or one pair, and its place: a line of a CSV file, or an entry of the study."""

    symbols: str
    place: str | Keys

    def refuse(self, problem: str) -> NoReturn:
        if isinstance(self.place, str):
            refuse(self.place, problem)
        raise EntryError(self.place, problem)


def names_a_file(value: object) -> bool:
    """Whether a value that stands for pairs is a path. No list of pairs has a dot or a slash."""
    return isinstance(value, str) and bool(re.search(r"[./]", value))


class SplitSection:
    """A study's own splits, each as `SPLIT` has read it."""

    def __init__(self, sections: Json) -> None:
        self._splits: dict[str, tuple[Split, list[_Entry]]] = {}
        for name, given in sections.items():
            if read_label(name, "splits") == USUAL:
                raise EntryError(("splits", name), "is the name of the paper's split. Rename it.")
            split, entries = _read_split(given, ("splits", name))
            for other in (n for n, (known, _) in self._splits.items() if known.text == split.text):
                raise EntryError(("splits", name), f"is the same split as {other}. Remove one.")
            self._splits[name] = split, entries

    def apply(self, data: DataSettings) -> DataSettings:
        """The settings with the rules of the split that they name. Listed pairs also set `rhs`."""
        name = pick(data.split, [USUAL, *self._splits], "data.split")
        if name == USUAL:
            return replace(data, split=name)
        (split, entries), alphabet = self._splits[name], ALPHABET[: data.symbols]
        for entry in entries:
            for symbol in (symbol for symbol in entry.symbols if symbol not in alphabet):
                entry.refuse(f"{symbol!r} is none of the {len(alphabet)} symbols, {alphabet}.")
        data = replace(data, split=name, split_rules=split.text)
        data = replace(data, rhs=rhs_of(split.named_pairs)) if split.pairs else data
        _check_sizes(split, data, ("splits", name))
        return data


def _read_split(given: Json, keys: Keys) -> tuple[Split, list[_Entry]]:
    pairs = list(_read_pairs(given.get("pairs"), (*keys, "pairs")))
    never_x, never_y = (
        list(_read_symbols(given.get(key, []), (*keys, key))) for key in ("never_x", "never_y")
    )
    relations: dict[str, list[_Entry]] = {}
    where = f"splits.{keys[1]}.held_out_relations"
    for word, listed in mapping(given.get("held_out_relations"), where).items():
        found = _read_pairs(listed, (*keys, "held_out_relations", word))
        relations.setdefault(pick(word, RELATIONS, where), []).extend(found)
    held_out = [entry for entries in relations.values() for entry in entries]
    names_some = bool(never_x or never_y or held_out)
    if not (pairs or names_some):
        raise EntryError(keys, f"has no rule. Give one of {', '.join(_RULES)}.")
    test = given.get("test", "named" if names_some else "all")
    if test == "named" and not names_some:
        raise EntryError(
            (*keys, "test"), "leaves nothing to test, as no symbol or relation is held out."
        )

    def symbols(entries: list[_Entry]) -> tuple[str, ...]:
        return tuple(entry.symbols for entry in entries)

    by_relation = {relation: symbols(entries) for relation, entries in relations.items()}
    split = Split(symbols(pairs), symbols(never_x), symbols(never_y), by_relation, test)
    for entry in [*pairs, *held_out]:
        _check_pair(entry, split)
    return split, [*pairs, *never_x, *never_y, *held_out]


def _read_pairs(raw: object, keys: Keys) -> Iterator[_Entry]:
    """From a CSV file, a list of pairs such as AB, "A B" or [A, B], or text such as "AB CD"."""
    path = ".".join(map(str, keys))
    if names_a_file(raw):
        yield from (_Entry(*found) for found in read_pair_file(Path(str(raw)), path))
        return
    if raw == []:
        raise EntryError(keys, "is empty. List some pairs, or remove it.")
    words = raw if isinstance(raw, list) else [] if is_null(raw) else _words(raw, path)
    for index, word in enumerate(words):
        symbols = "".join(each for part in as_list(word) for each in _words(part, path))
        entry = _Entry(symbols, (*keys, index))
        if len(symbols) != 2:
            entry.refuse(f"{symbols[:40]!r} is no pair. Write each as two symbols, as in [AB, CD].")
        yield entry


def _read_symbols(raw: object, keys: Keys) -> Iterator[_Entry]:
    for index, word in enumerate(as_list(raw)):
        for symbol in _words(word, ".".join(map(str, keys))):
            entry = _Entry(symbol, (*keys, index))
            if len(symbol) != 1:
                entry.refuse(f"{symbol[:40]!r} is no symbol. List them one by one, as in [A, B].")
            yield entry


def _words(raw: object, path: str) -> list[str]:
    return TEXT.read(raw, path).upper().replace(",", " ").split()


def _check_pair(entry: _Entry, split: Split) -> None:
    x, y = entry.symbols[0], entry.symbols[1]
    if x == y:
        entry.refuse(f"compares {x} with itself. A pair has two different symbols.")
    for symbol, key, barred in ((x, "never_x", split.never_x), (y, "never_y", split.never_y)):
        if symbol in barred:
            entry.refuse(f"trains the pair {x}{y}, but {key} has {symbol}. Remove one of them.")
    if all(entry.symbols in split.relations.get(relation, ()) for relation in RELATIONS):
        entry.refuse(f"holds out every relation of {x}{y}. Leave the pair one to train with.")


def _check_sizes(split: Split, data: DataSettings, keys: Keys) -> None:
    """Refuse a split that leaves nothing to train on, or nothing to test."""
    alphabet = ALPHABET[: data.symbols]
    every = {x + y for x in alphabet for y in alphabet if x != y}
    if not any(pair[0] not in split.never_x and pair[1] not in split.never_y for pair in every):
        raise EntryError(keys, "leaves nothing to train on. Hold out fewer symbols.")
    if set(split.pairs) == every and not any(split.relations.values()):
        raise EntryError(
            (*keys, "pairs"),
            f"lists all {len(every):,} pairs, which leaves nothing to test. Remove some, or hold "
            "out a relation.",
        )
