"""What Snakemake needs of the installation, checked before any job starts."""

import os
import sys
from pathlib import Path

from sqoop.home import HOME, PACKAGE
from sqoop.store.folders import Store
from sqoop.study.fields import refuse

ALLOW_CPU = "--config execution='{allow_cpu: true}'"
IMAGE = Path("sqoop.sif")  # the jobs' container under `--sdm apptainer`


def container_folders() -> list[Path]:
    """Require the image, and list what its jobs must see outside the working folder."""
    if not IMAGE.exists():
        refuse(str(IMAGE), f"does not exist. Run: apptainer build {IMAGE} {HOME}/envs/sqoop.def")
    folders, results = [HOME, PACKAGE], Store().root
    if results.is_symlink():  # The path that the link spells may pass through another link.
        folders += [results.resolve(), Path(os.path.normpath(Path.cwd() / results.readlink()))]
    return list(dict.fromkeys(folders))


def check_installation() -> None:
    """Refuse a copy of sqoop or a Python whose path Snakemake would misread."""
    for path in (str(HOME), sys.executable):
        if "{" in path or "}" in path:
            refuse(
                path, "Snakemake takes braces in its own paths for wildcards. Rename the folder."
            )
