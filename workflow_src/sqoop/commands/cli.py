"""The command line: its options and exit codes. `actions` does the work."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from sqoop import __version__
from sqoop.commands import actions
from sqoop.config.study_files import user_path
from sqoop.console import exit_status, outlast_the_terminal
from sqoop.study.fields import fields_of
from sqoop.study.settings import DataSettings

_PASS_ON = "Anything after -- goes to Snakemake, as in: -- --profile slurm"
_STATUSES = (
    "Exits with 1 if a value differs or a claim is contradicted, else 2 if an output is "
    "incomplete, else 0. A bad study or record gives 3."
)


def _path(text: str) -> Path:
    if not text.strip():  # as an unset shell variable leaves it; Path would make it this folder
        raise argparse.ArgumentTypeError("is empty. Give a path.")
    return user_path(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sqoop", description="Reproduce Bahdanau et al. (ICLR 2019) on the SQOOP task."
    )
    parser.add_argument("--version", action="version", version=f"sqoop {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, action: Callable[[argparse.Namespace], int | None], summary: str, *shared: str
    ) -> Callable[..., object]:
        epilog = _PASS_ON if "snakemake" in shared else _STATUSES if "verdict" in shared else None
        sub = subparsers.add_parser(
            name, help=summary, description=summary, epilog=epilog, allow_abbrev=False
        )
        sub.set_defaults(action=action, takes_snakemake="snakemake" in shared)
        sub.set_defaults(on_error=3 if "verdict" in shared else 1)
        if "study" in shared:
            sub.add_argument("--study", help="a name in studies/, or a path (default: paper)")
        if "set" in shared:
            text = "change a key of the study, as in training.steps=1000; may be repeated"
            sub.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=text)
        if "trust" in shared:
            text = "let the code of a study that came in an archive run, now and later"
            sub.add_argument("--trust", action="store_true", help=text)
        if "cpu" in shared:
            text = "train at the paper's size even without a GPU"
            sub.add_argument("--allow-cpu", action="store_true", help=text)
        return sub.add_argument

    launching = "study", "snakemake", "trust"
    add = command("run", actions.run, "run a study in the current folder", *launching)
    text = "one progress display, with Snakemake's messages in a log (default: on a terminal)"
    add("--calm", action=argparse.BooleanOptionalAction, help=text)
    command("status", actions.status, "what is done, what is left and its cost", "study", "set")

    add = command("check", actions.check, "print the verdicts, for CI", "study", "set", "verdict")
    add("outputs", nargs="*", metavar="OUTPUT", help="tables and figures (default: all)")
    add("--published", action="store_true", help="let published runs count for the exit status")

    add = command("compare", actions.compare, "one model against another", "study", "set")
    add("model", metavar="MODEL")
    add("other", metavar="OTHER")

    add = command("rerun", actions.rerun, "train one cell again from step 0", *launching)
    add("output", help="a table or figure, such as table1")
    add("selector", nargs="*", metavar="KEY=VALUE", help="model, variant and axes, as needed")
    add("--seeds", nargs="+", default=[], metavar="SEED", help="only these of the cell's seeds")
    add("--new-seeds", metavar="N", help="leave the cell as it is, and replicate it on N new seeds")

    add = command("generate", actions.generate, "make a dataset", "study")
    add("--out", type=_path, required=True, metavar="DATASET")
    add("--font", type=_path, help="draw the glyphs in this TrueType font")
    add("--atlas", type=_path, help="take the glyphs from this dataset or released folder")
    for name, field in fields_of(DataSettings).items():
        metavar = "|".join(field.choices) or ("NAME" if isinstance(field.default, str) else "N")
        add(f"--{name.replace('_', '-')}", metavar=metavar, help=f"the paper's is {field.default}")

    add = command("train", actions.train, "train one run, or resume it", "study", "set", "cpu")
    add("--model", required=True, help="such as tree-residual")
    add("--data", type=_path, required=True, help="a dataset file, or a released-format folder")
    add("--out", type=_path, required=True, metavar="RUN", help="the run's folder")
    add("--seed", default=0)
    add("--p0", help="the first p(tree) of a stochastic model")
    add("--variant", default="", help="one of the study's variants")

    add = command("evaluate", actions.evaluate, "score a run on a dataset", "study", "set")
    add("run", type=_path, help="a run's folder, or its weights or checkpoint file")
    add("--data", type=_path, help="a dataset file or released folder (default: the run's own)")
    add("--part", help="default: test, or else val")
    text = "the run's own dataset, if it is from disk and release 0.3.0 trained the run"
    add("--trained-on", type=_path, metavar="DATASET", help=text)
    add("--out", type=_path, metavar="JSON", help="also write the scores and predictions here")

    add = command("inside", actions.inside, "draw what each module of a run responds to", "study")
    add("runs", type=_path, nargs="+", metavar="RUN", help="a run's folder, or its weights")
    text = "such as 'A left_of B'; may be repeated (default: one seen and two held-out)"
    add("--question", action="append", default=[], help=text)
    add("--data", type=_path, help="the runs' dataset, if it is from disk")
    add("--out", type=_path, required=True, metavar="FIGURE", help="a .png, .pdf or .svg file")

    add = command("import", actions.import_, "read the authors' file format")
    add("folder", type=_path)
    add("--out", type=_path, required=True, metavar="DATASET")

    add = command("export", actions.export, "write the authors' file format")
    add("dataset", type=_path)
    add("--out", type=_path, required=True, metavar="FOLDER")

    add = command("work", actions.work, "train a study in one process", "study", "set", "cpu")
    add("--minutes", help="stop within this time, and leave out the published runs")
    add("--together", metavar="N", help="seeds of a cell to train at once; default: 5 on a GPU")
    add("--out", type=_path, metavar="ARCHIVE", help="a file that also gets each finished record")

    add = command("publish", actions.publish, "add records to results/published", "study")
    add("archive", type=_path, help="as written by `sqoop work` or `sqoop pack`")
    text = "also publish the chosen weights of this run's folder; may be repeated"
    add("--weights", type=_path, action="append", default=[], metavar="RUN", help=text)

    add = command("pack", actions.pack, "write finished records for a colleague", "study", "set")
    add("--out", type=_path, required=True, metavar="ARCHIVE")
    add("--name", help="the origin that your runs will have there (default: your login name)")
    add("--whole", action="store_true", help="also pack the study, your code and the versions")
    add("--weights", action="store_true", help="pack the study whole, with its runs' weights")

    add = command("unpack", actions.unpack, "take over a whole study, and build its tables")
    add("archive", type=_path, help="as written by `sqoop pack --whole`")

    add = command("merge", actions.merge_, "add a colleague's records to yours", "study", "set")
    add("archive", type=_path, help="as written by `sqoop pack` or `sqoop work`")
    add("--name", help="their origin (default: the one that they were packed with)")

    command("schema", actions.schema, "print the JSON schema of a study file, for an editor")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    outlast_the_terminal()  # before the parser prints any help
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words else len(words)
    parser = _parser()
    args = parser.parse_args(words[:split])
    args.snakemake = words[split + 1 :]
    if args.snakemake and not args.takes_snakemake:
        parser.error("only `run` and `rerun` take options after --")
    return exit_status(lambda: args.action(args), None, args.on_error)
