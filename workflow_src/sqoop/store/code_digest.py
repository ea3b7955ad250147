"""Which code a model's runs depend on, as one short digest.

The digest covers the statements that the model and the trainer can reach: the user's own, and
those of sqoop's that differ from `shipped_code.txt`. sqoop's code as shipped adds nothing, so an
upgrade keeps every digest. A release that computes something else raises a model's revision.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from sqoop.home import PACKAGE
from sqoop.storage import Stamp, digest, stamp_of
from sqoop.store.module_files import module_file, own_file
from sqoop.store.statements import Statement, parse_statements, used_statements, with_packages
from sqoop.study.catalogue import MODELS
from sqoop.study.fields import refuse
from sqoop.study.runs import ModelSettings
from sqoop.study.settings import DataSettings, TrainingSettings

SHIPPED = "shipped"  # the digest of a built-in model that nobody has edited
SHIPPED_LIST = Path(__file__).with_name("shipped_code.txt")
# What defines a run. `fast/` and the other files of `training/` only make it quick, or store it.
TRAINER = (
    "sqoop.data.dataset",
    "sqoop.data.drawing",
    "sqoop.models",
    "sqoop.training.batches",
    "sqoop.training.evaluation",
    "sqoop.training.loop",
    "sqoop.training.optimizer",
    "sqoop.training.stored_run",
    "sqoop.training.step",
)
_TRAINER_NAMES = ("Trainer", "StoredRun", "PlainStepper", "first_model")


@dataclass(frozen=True, eq=False)
class Code:
    """The code of one model, as it is on disk now."""

    model: ModelSettings
    digest: str
    unedited_digest: str  # what `digest` would be with sqoop's own code as shipped
    sqoop_statements: frozenset[str]  # the digests of those that the model and the trainer use
    edits: frozenset[str]  # the digests of the parts of sqoop that it uses and that were edited
    own_files: dict[str, Path]  # by module name
    stamps: dict[Path, Stamp | None]  # of every file that was read

    @property
    def edits_sqoop(self) -> bool:
        return bool(self.edits)


_known: dict[object, Code] = {}


def code_of(model: ModelSettings) -> Code:
    """The model's present code. The same object is returned until one of its files changes."""
    key = model.built_in, model.target, model.folder, Path.cwd() if model.own_class else None
    code = _known.get(key)
    if not code or any(stamp_of(file) != stamp for file, stamp in code.stamps.items()):
        code = _known[key] = _read_code(model)
    return code


def _read_code(model: ModelSettings) -> Code:
    module, _, name = model.target.partition(":")
    own_files: dict[str, Path] = {}
    stamps: dict[Path, Stamp | None] = {}

    def read(module: str, file: Path | None) -> list[Statement]:
        if file:
            stamps[file] = stamp_of(file)
        return statements_in(file, module)

    def read_own(imported: str) -> list[Statement]:
        if file := own_file(imported, module, model.folder):
            own_files[imported] = file
        return read(imported, file)

    # The user's code is settled first, so that no change of sqoop's can alter what counts of it.
    own = used_statements(with_packages(module), [name], read_own, all_decorated=True)
    if model.own_class and not module_file(module, model.folder):
        refuse(
            f"models.{model.name}.class",
            f"cannot import {model.target}, as there is no Python file of {module}. Put it beside "
            "the study file, in the working folder or on PYTHONPATH, or name its study with "
            "--study.",
        )
    ours = used_statements(
        [*TRAINER, module, *(imported for each in own for imported in each.imports)],
        [*_TRAINER_NAMES, name, *(word for each in own for word in each.mentions)],
        lambda imported: read(imported, _sqoop_file(imported)),
        allow_lookups=False,
    )
    used = frozenset(each.digest for each in ours)
    defaults = {_defaults_digest(), *([_entry_digest(model.built_in)] if model.spec else [])}
    edits = (used | defaults) - _shipped()
    order = _order_that_counts(own, module, read_own)
    edited, unedited = digest_of(own, edits, order), digest_of(own, [], order)
    return Code(model, edited, unedited, used, edits, own_files, stamps)


def _order_that_counts(
    own: list[Statement], target: str, read: Callable[[str], list[Statement]]
) -> list[str]:
    """The imports whose order can change the model, in that order.

    They are those of a file in which an import may rebind a name, and those of modules that act.
    """
    bindings = {(each.module, name, each.digest) for each in own for name in _bound(each)}
    counts = Counter(binding[:2] for binding in bindings)
    by_import = ((each.module, name) for each in own if each.is_import for name in _bound(each))
    rebinding = {module for module, name in by_import if name == "*" or counts[module, name] > 1}
    order = [each.digest for each in own if each.module in rebinding]
    imported: list[str] = []

    def follow(modules: Iterable[str]) -> None:
        for module in modules:
            if module not in imported:
                imported.append(module)
                follow(name for each in read(module) for name in each.imports)

    follow(with_packages(target))
    acting = {each.module for each in own if not each.defines} - set(with_packages(target))
    return order + [module for module in imported if module in acting and len(acting) > 1]


def _bound(statement: Statement) -> frozenset[str]:
    """The names that it binds. `import a.b` and `import a.c` bind `a` alike, so they give none."""
    if not statement.is_import:
        return statement.defines
    return (statement.defines or frozenset("*")) - set(statement.imports[:1])


def digest_of(own: list[Statement], edits: Iterable[str], order: list[str]) -> str:
    """The digest of the user's statements and of the `edits` to sqoop.

    The order of the statements counts, but that of imports only as far as `order` lists them.
    """
    imports = sorted({each.digest for each in own if each.is_import})
    parts = [*imports, *(each.digest for each in own if not each.is_import), *sorted(edits)]
    parts += order
    return digest(parts)[:12] if parts else SHIPPED


def statements_in(file: Path | None, module: str) -> list[Statement]:
    """The statements of a module, or none if it has no file. A syntax error is refused."""
    return _statements(file, module, stamp_of(file)) if file else []


@lru_cache(maxsize=1024)
def _statements(file: Path, module: str, stamp: Stamp | None) -> list[Statement]:
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    try:
        return parse_statements(file.read_bytes(), module, package)
    except SyntaxError as error:
        refuse(f"{file}, line {error.lineno or 1}", f"{error.msg}. Correct that file.")


def _sqoop_file(module: str) -> Path | None:
    """The file of one of sqoop's modules that define models or training."""
    if module not in TRAINER and not module.startswith("sqoop.models."):
        return None
    path = PACKAGE.joinpath(*module.split(".")[1:])
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file if file.is_file() else None


def _entry_digest(name: str) -> str:
    """A built-in model's arguments and defaults, which no run's name shows."""
    spec = MODELS[name]
    return digest([name, spec.target, dict(spec.fixed), spec.defaults, vars(spec.training)])[:16]


def _defaults_digest() -> str:
    return digest([vars(DataSettings()), vars(TrainingSettings())])[:16]


@cache
def _shipped() -> frozenset[str]:
    return frozenset(line.split()[0] for line in SHIPPED_LIST.read_text().splitlines())


def sqoop_code() -> dict[str, str]:
    """The digest of each part of sqoop that defines a run, and what that part is."""
    found = {_defaults_digest(): "defaults"} | {_entry_digest(n): f"entry {n}" for n in MODELS}
    models = [f"sqoop.models.{file.stem}" for file in (PACKAGE / "models").glob("[a-z]*.py")]
    for module in sorted([*TRAINER, *models]):
        for each in statements_in(_sqoop_file(module), module):
            found[each.digest] = " ".join([module, *sorted(each.defines)])
    return found
