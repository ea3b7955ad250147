"""Each package imports only from those before it."""

import re

import pytest

from sqoop.home import PACKAGE

ORDER = ["study", "data", "models", "fast", "training", "analysis", "exhibits", "pipeline"]


@pytest.mark.parametrize("package", ORDER)
def test_imports_point_one_way(package):
    source = "".join(path.read_text() for path in (PACKAGE / package).glob("*.py"))
    imported = set(re.findall(r"^\s*(?:from|import) sqoop\.(\w+)", source, re.MULTILINE))
    assert imported and not imported & set(ORDER[ORDER.index(package) + 1 :])
