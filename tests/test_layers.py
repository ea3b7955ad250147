"""Each package imports only from those before it."""

import re

import pytest

from sqoop.home import HOME, PACKAGE

ORDER = [
    "study",
    "store",
    "config",
    "cost",
    "data",
    "models",
    "fast",
    "training",
    "analysis",
    "exhibits",
    "exchange",
    "pipeline",
    "commands",
]


@pytest.mark.parametrize("package", ORDER)
def test_imports_point_one_way(package):
    source = "".join(path.read_text() for path in (PACKAGE / package).rglob("*.py"))
    imported = set(
        re.findall(r"(?:from |import |import_module\(.)sqoop\.(\w+)", source, re.MULTILINE)
    )
    assert imported and not imported & set(ORDER[ORDER.index(package) + 1 :])


def test_modules_share_a_name_only_as_the_fast_form_of_each_other():
    paths = [path for path in PACKAGE.rglob("*.py") if not path.stem.startswith("__")]
    plain = [path.name for path in paths if "fast" not in path.relative_to(PACKAGE).parts]
    assert len(plain) == len(set(plain))


def test_tests_and_benchmarks_import_nothing_of_each_other():
    files = [list((HOME / folder).rglob("*.py")) for folder in ("tests", "bench")]
    for ours, theirs in (files, files[::-1]):
        source = "".join(path.read_text() for path in ours)
        imported = set(re.findall(r"^\s*(?:from|import) (\w+)", source, re.MULTILINE))
        assert imported and not imported & {path.stem for path in theirs}
