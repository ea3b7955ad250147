"""The study that Snakemake's command line, or a module's `config`, asks for."""

import json
import re
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from sqoop.config.study_files import PARENTS, anchor_paths, find_study, merge, parse_assignments
from sqoop.config.syntax import read_yaml
from sqoop.errors import SqoopError
from sqoop.pipeline.engine import load_configfile
from sqoop.pipeline.plan import STUDIES
from sqoop.storage import Json, write_atomically
from sqoop.study.fields import as_list

OPTIONS = (("--config", "-C"), ("--configfile", "--configfiles"))


def read_overrides(files: Sequence[Path], entries: Sequence[str], words: Sequence[str]) -> Json:
    """What --configfile and --config say, as nested overrides. `words` is the command line.

    They are read again here because Snakemake's own reading changes some values, such as `1.10`.
    """
    entries = [re.sub(r"""^([^=]*=)(['"])([^'"]*)\2$""", r"\1\3", entry) for entry in entries]
    for names in OPTIONS:
        if sum(word.partition("=")[0] in names for word in words) > 1:
            raise SqoopError(f"Only the last {names[0]} would count. Put all values after one.")
    studies = dict.fromkeys(entry for entry in entries if entry.startswith("study="))
    if len(studies) > 1:
        raise SqoopError(f"The study is given more than once: {', '.join(studies)}. Give only one.")
    return reduce(merge, [*map(_read_configfile, files), parse_assignments(entries)], {})


def read_module_config(config: Json, module: str) -> Json:
    """A module's `config` as overrides.

    One that is a whole study is saved as a file named after the module, which gives the study its
    name and lets `sqoop status` and `sqoop rerun` load it.
    """
    config = json.loads(json.dumps(config, default=str))
    if "study" in config or not config.keys() & {*PARENTS, "outputs"}:
        return config
    parents = {
        key: [str(find_study(str(name))[1].resolve()) for name in as_list(config[key])]
        for key in PARENTS
        if key in config
    }
    study, file = anchor_paths(config, Path()) | parents, STUDIES / f"{module}.yaml"
    write_atomically(file, json.dumps(study, ensure_ascii=False, indent=1))
    return {"study": str(file)}


def _read_configfile(file: str | Path) -> Json:
    path = Path(file)
    if path.is_file() and (path.suffix == ".json" or b"__use_yte__" in path.read_bytes()):
        return load_configfile(path)  # JSON may have tabs, and a template is Snakemake's to expand
    return read_yaml(path)
