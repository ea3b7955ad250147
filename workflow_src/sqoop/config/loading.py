"""A study file and overrides in; a checked, resolved study out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sqoop.config.cell_factory import CellFactory
from sqoop.config.further_tests import check_test_sets, read_test_sets
from sqoop.config.outputs import output_names, read_outputs
from sqoop.config.own_questions import read_questions
from sqoop.config.precedence import refuse_unused, with_typed
from sqoop.config.protocol import MINIATURE, NONE, PROTOCOLS, with_its_protocol
from sqoop.config.study_files import (
    PARENTS,
    anchor_paths,
    find_study,
    merged_lineage,
    read_lineage,
)
from sqoop.config.syntax import line_of, spell
from sqoop.errors import EntryError, SqoopError
from sqoop.storage import Json
from sqoop.store.folders import Store
from sqoop.study.fields import (
    UNPRINTABLE,
    Field,
    fields_of,
    mapping,
    pick,
    read_label,
    read_section,
    refuse,
)
from sqoop.study.grid import Margins, Study
from sqoop.study.settings import Execution

FILE_KEYS = (
    *("title", "protocol", "seeds", "data", "training", "every_model", "models", "variants"),
    *("splits", "test_sets", "outputs", "questions", "margins", "execution", *PARENTS),
)
PROTOCOL = Field("paper", choices=(*PROTOCOLS, MINIATURE, NONE))
_TEXT = Field("")


@dataclass(frozen=True)
class StudySource:
    """A study as it was written: its files, the most basic first, and the overrides."""

    name: str
    reference: str
    files: list[tuple[Path, Json]]
    overrides: Json

    @classmethod
    def of(cls, reference: str | None, overrides: Mapping[str, Any] | None) -> "StudySource":
        over = mapping(overrides, "", [*FILE_KEYS, "study"])
        named = [_TEXT.read(over.pop("study"), "study")] if "study" in over else []
        named = [*([] if reference is None else [reference]), *named] or ["paper"]
        if over.keys() & PARENTS or {"title", "outputs"} <= over.keys():
            refuse("study", "a whole study cannot be laid over another. Use --config study=FILE.")
        reference = named[0]
        name, path = find_study(reference)
        if not path.samefile(find_study(named[-1])[1]):
            refuse("study", f"is given as both {reference!r} and {named[-1]!r}. Give only one.")
        return cls(name, reference, read_lineage(path), anchor_paths(over, Path()))

    def merged(self) -> Json:
        raw = with_typed(merged_lineage(self.files), self.overrides)
        return mapping(raw, "", FILE_KEYS)

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Add to the error about an entry the last file that gives it, and the line there."""
        try:
            yield
        except EntryError as error:
            is_typed = error.keys[1] in mapping(self.overrides.get(str(error.keys[0])), "")
            for file, _ in [] if is_typed else reversed(self.files):
                if line := line_of(file, error.keys):
                    raise SqoopError(f"{file}, line {line}: {error}") from error
            raise


def load_factory(reference: str | None, overrides: Json) -> tuple[CellFactory, Execution]:
    """A study's settings without its grid, for one stage by hand."""
    source = StudySource.of(reference, overrides)
    raw = source.merged()
    with source.naming_lines():
        return CellFactory(raw, Store()), _read_execution(raw)


def load_study(
    reference: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    store: Store | None = None,
) -> Study:
    """`reference` is a name in `studies/` or a path. It may also come as the override `study`."""
    source, store = StudySource.of(reference, overrides), store or Store()
    name, reference, raw = source.name, source.reference, source.merged()
    test_sets = read_test_sets(raw.get("test_sets"), output_names(raw), store)
    with source.naming_lines():
        outputs, uses = read_outputs(raw, store, list(test_sets))
    if not any(output.rows for output in outputs.values()):
        refuse("outputs", "no output names any cell. Add one, or start with `extends: paper`.")
    refuse_unused(source.overrides, uses)
    file_name = name if name == "paper" else UNPRINTABLE.sub("?", Path(reference).stem)
    study = Study(
        name=name,
        arguments=_arguments(reference, overrides or {}),
        title=read_label(raw.get("title", file_name), "title"),
        protocol=pick(raw.get("protocol", PROTOCOL.default), PROTOCOL.choices, "protocol"),
        outputs=outputs,
        execution=_read_execution(raw),
        margins=Margins(**read_section(raw.get("margins"), fields_of(Margins), "margins")),
        test_sets=test_sets,
    )
    study = replace(study, questions=read_questions(raw.get("questions"), study))
    check_test_sets(study)
    return with_its_protocol(study)


def _arguments(reference: str, overrides: Mapping[str, Any]) -> tuple[str, ...]:
    """The command-line words that give `sqoop rerun` this same study, for the page to print."""
    changes = [
        f"{key}={value if isinstance(value, str) else spell(value)}"
        for key, value in overrides.items()
        # A title changes no cell, and Snakemake's --config could garble its text.
        if key not in ("study", "title")
    ]
    # A file name that starts with "-" would be read as an option.
    path = f"./{reference}" if reference.startswith("-") else reference
    study = ["--study", path] if reference != "paper" else []
    return (*study, *(["--", "--config", *changes] if changes else []))


def _read_execution(raw: Json) -> Execution:
    return Execution(**read_section(raw.get("execution"), fields_of(Execution), "execution"))
