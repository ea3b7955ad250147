"""Which edits of a model's files change the digest that its runs are held to."""

from pathlib import Path

import pytest

from sqoop.errors import SqoopError
from sqoop.store.code_digest import SHIPPED, SHIPPED_LIST, code_of, sqoop_code
from sqoop.store.older.code_digests import digest_of_0_4_0
from sqoop.study.catalogue import MODELS
from sqoop.study.runs import ModelSettings

FILES = {
    "pack/__init__.py": "START = 1\n",
    "pack/net.py": '''"""A model."""
import helper
from torch.nn import Module, ReLU as Act
from . import START
from .deep.parts import scaled

GAIN = 2
SPARE = 3
KINDS = {}

def register(cls):
    KINDS[cls.__name__] = cls

@register
class Registered:
    size = 4

class Net(Module):
    def forward(self, x):
        from .late import shift
        return Act()(scaled(x) * GAIN + shift + helper.offset() + START), KINDS

class Other(Module):
    width = 5

if __name__ == "__main__":
    print(6)
''',
    "pack/deep/parts.py": "from ..base import unit\n\ndef scaled(x):\n    return x * unit\n",
    "pack/base.py": "unit = 7\n",
    "pack/late.py": "shift = 8\n",
    "pack/unimported.py": "print(9)\n",
    "helper.py": "def offset():\n    return 10\n\ndef plot():\n    return 11\n",
}


def digest(folder, file="helper.py", old="", new=""):
    assert old in FILES[file]
    for name, text in (FILES | {file: FILES[file].replace(old, new, 1)}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return code_of(ModelSettings("net", {}, 1, "pack.net:Net", str(folder))).digest


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("pack/net.py", "* GAIN", "/ GAIN"),
        ("pack/net.py", "GAIN = 2", "GAIN = 20"),
        ("pack/net.py", "ReLU as", "GELU as"),
        ("pack/net.py", "size = 4", "size = 40"),
        ("pack/net.py", "class Other", "Net.forward = None\nclass Other"),
        ("pack/__init__.py", "1", "10"),
        ("pack/deep/parts.py", "x * unit", "x + unit"),
        ("pack/base.py", "7", "70"),
        ("pack/late.py", "8", "80"),
        ("helper.py", "10", "100"),
    ],
)
def test_an_edit_that_the_model_can_reach_changes_it(tmp_path, file, old, new):
    assert digest(tmp_path) != digest(tmp_path, file, old, new)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("pack/net.py", "A model.", "Another docstring."),
        ("pack/net.py", "GAIN = 2", "# A comment.\n\nGAIN = (\n    2  # and another\n)"),
        ("pack/net.py", "(self, x)", "(self, x: 'Tensor') -> Other"),
        ("pack/net.py", "import helper", "import os, helper"),
        ("pack/net.py", "Module, ReLU as Act", "ReLU as Act, Module"),
        ("pack/net.py", "SPARE = 3", "SPARE = 30"),
        ("pack/net.py", "width = 5", "width = 50"),
        ("pack/net.py", "print(6)", "import unimported"),
        ("pack/unimported.py", "9", "90"),
        ("helper.py", "11", "110"),
        ("helper.py", "def offset", "\N{ZERO WIDTH NO-BREAK SPACE}\r\ndef offset"),
    ],
)
def test_any_other_edit_or_another_folder_does_not(tmp_path, file, old, new):
    assert digest(tmp_path / "first") == digest(tmp_path / "second", file, old, new)


def test_a_definition_that_is_looked_up_by_name_counts(tmp_path):
    def looked_up(value):
        text = f"class Net:\n    block = globals()['Block' + 'A']\nclass BlockA:\n    n = {value}\n"
        (tmp_path / "net.py").write_text(text)
        return code_of(ModelSettings("net", {}, 1, "net:Net", str(tmp_path))).digest

    assert looked_up(1) != looked_up(20)


OP = """
@torch.library.custom_op("mine::scale", mutates_args=())
def body(x):
    return {} * x
"""


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (OP.format(1), OP.format(20)),
        ("from a import *\nfrom b import *", "from b import *\nfrom a import *"),
        ("from a import act\nfrom b import act", "from b import act\nfrom a import act"),
        ("from a import act\nact = 3", "act = 3\nfrom a import act"),
        ("import c\nimport d", "import d\nimport c"),
    ],
)
def test_a_custom_op_counts_and_so_does_an_order_of_imports_that_matters(tmp_path, first, second):
    def code(text):
        modules = {"a": "act = 1", "b": "act = 2", "c": "torch.x = 1", "d": "torch.x = 2"}
        for name, content in (modules | {"net": f"{text}\nclass Net:\n    f = act"}).items():
            (tmp_path / f"{name}.py").write_text(content)
        found = code_of(ModelSettings("net", {}, 1, "net:Net", str(tmp_path)))
        return found.digest, digest_of_0_4_0(found)

    (before, older), (after, still) = code(first), code(second + "  # edited")
    assert before != after and older == still


def test_a_syntax_error_is_named_with_its_file_and_line(tmp_path):
    with pytest.raises(SqoopError, match=r"base\.py, line 1: .*Correct that file"):
        digest(tmp_path, "pack/base.py", "= 7", "= (7")


def test_a_digest_is_the_same_in_every_release(tmp_path):
    """Records hold these, so another value here would make users train again."""
    assert digest(tmp_path) == "39292734c453"
    examples = str(Path(__file__).parents[2] / "examples")
    assert not code_of(ModelSettings("own", {}, 1, "gated_cnn:GatedCnn", examples)).edits_sqoop


def test_the_list_of_shipped_code_is_up_to_date(request):
    text = "".join(f"{digest} {what}\n" for digest, what in sqoop_code().items())
    if request.config.getoption("--store-outputs"):
        SHIPPED_LIST.write_text(text)
        return
    assert SHIPPED_LIST.read_text() == text, "run ./test -n0 --store-outputs -k shipped_code"
    assert {code_of(ModelSettings.of(name)).digest for name in MODELS} == {SHIPPED}
