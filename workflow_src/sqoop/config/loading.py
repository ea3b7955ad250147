"""A study file and overrides in; a checked, resolved study out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sqoop.config.cell_factory import CellFactory
from sqoop.config.further_tests import check_test_sets, resolve_test_sets
from sqoop.config.outputs import Grid
from sqoop.config.own_questions import resolve_question
from sqoop.config.precedence import refuse_unused, with_typed
from sqoop.config.protocol import with_its_protocol
from sqoop.config.schema import FILE_KEYS, STUDY_FILE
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
from sqoop.study.fields import TEXT, UNPRINTABLE, mapping, refuse
from sqoop.study.grid import Margins, Study
from sqoop.study.settings import Execution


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
        named = [TEXT.read(over.pop("study"), "study")] if "study" in over else []
        named = [*([] if reference is None else [reference]), *named] or ["paper"]
        if over.keys() & PARENTS or {"title", "outputs"} <= over.keys():
            refuse("study", "a whole study cannot be laid over another. Use --config study=FILE.")
        reference = named[0]
        name, path = find_study(reference)
        if not path.samefile(find_study(named[-1])[1]):
            refuse("study", f"is given as both {reference!r} and {named[-1]!r}. Give only one.")
        return cls(name, reference, read_lineage(path), anchor_paths(over, Path()))

    def merged(self) -> Json:
        """The files and the overrides as one study, whose values are still as they were typed."""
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
    execution = Execution(**FILE_KEYS["execution"].read(raw.get("execution"), "execution"))
    with source.naming_lines():
        return CellFactory(raw, Store()), execution


def load_study(
    reference: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    store: Store | None = None,
) -> Study:
    """`reference` is a name in `studies/` or a path. It may also come as the override `study`."""
    source, store = StudySource.of(reference, overrides), store or Store()
    name, reference, raw = source.name, source.reference, source.merged()
    given = STUDY_FILE.read(raw, "")
    test_sets = resolve_test_sets(given.get("test_sets", {}), given.get("outputs", {}), store)
    with source.naming_lines():
        grid = Grid(given, CellFactory(raw, store))
        outputs = {key: grid.output(key, each) for key, each in given.get("outputs", {}).items()}
    if not any(output.runs for output in outputs.values()):
        refuse("outputs", "no output names any cell to train. Add one, or use `extends: paper`.")
    refuse_unused(source.overrides, grid.factory, grid.listed)
    file_name = name if name == "paper" else UNPRINTABLE.sub("?", Path(reference).stem)
    study = Study(
        name=name,
        arguments=_arguments(reference, overrides or {}),
        title=given.get("title", file_name),
        protocol=given.get("protocol", "paper"),
        outputs=outputs,
        execution=Execution(**given.get("execution", {})),
        margins=Margins(**given.get("margins", {})),
        test_sets=test_sets,
    )
    asked = (resolve_question(key, each, study) for key, each in given.get("questions", {}).items())
    study = replace(study, questions=tuple(asked))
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
