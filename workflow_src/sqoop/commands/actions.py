"""What each command does. Imports are local, so that a command loads only what it needs."""

import getpass
import sys
import textwrap
import time
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from sqoop.config.loading import StudySource, load_factory, load_study
from sqoop.config.protocol import PROTOCOLS
from sqoop.config.study_files import merge, parse_assignments
from sqoop.errors import SqoopError
from sqoop.storage import Json
from sqoop.store.folders import RunFolder, Store
from sqoop.store.trust import trust, untrusted_marker
from sqoop.study.fields import Field, fields_of, pick
from sqoop.study.grid import Study
from sqoop.study.selectors import rerun_command
from sqoop.study.settings import DataSettings

if TYPE_CHECKING:
    from sqoop.commands.launch import Launch


def _overrides(args: Namespace) -> Json:
    insist = {"execution": {"allow_cpu": True}} if getattr(args, "allow_cpu", False) else {}
    return merge(parse_assignments(args.set), insist)


def _study(args: Namespace) -> Study:
    return load_study(args.study, _overrides(args))


def _require_new(path: Path | None) -> None:
    if path and path.exists():
        raise SqoopError(f"{path} already exists. Name another path, or remove it first.")


def generate(args: Namespace) -> None:
    from sqoop.data import dataset_sources, generator

    given = {k: v for k in fields_of(DataSettings) if (v := getattr(args, k)) is not None}
    factory, _ = load_factory(args.study, {"data": given})
    if factory.data.source:
        raise SqoopError(f"That study reads {factory.data.source}. Use `sqoop import` for it.")
    _require_new(args.out)
    if args.font and args.atlas:
        raise SqoopError("--font and --atlas both give the glyphs. Give only one of them.")
    atlas = args.atlas and dataset_sources.borrowed_atlas(args.atlas, factory.data.symbols)
    dataset = generator.generate(factory.splits.apply(factory.data), args.font, atlas)
    dataset.save(args.out)
    print(f"Wrote {args.out}: {dataset.describe()}")


def import_(args: Namespace) -> None:
    from sqoop.data.importing import import_released

    _require_new(args.out)
    dataset = import_released(args.folder)
    dataset.save(args.out)
    print(f"Wrote {args.out}: {dataset.describe()}. Every picture redraws exactly.")


def export(args: Namespace) -> None:
    from sqoop.data.dataset import Dataset
    from sqoop.data.released import export_released

    dataset = Dataset.load(args.dataset)
    export_released(dataset, args.out)
    print(f"Wrote {args.out}: {dataset.describe()}")


def train(args: Namespace) -> None:
    overrides = _overrides(args)
    factory, execution = load_factory(args.study, overrides)
    model = pick(args.model, factory.models, "--model")
    variant = pick(args.variant, factory.variants, "--variant")
    axes = {} if args.p0 is None else {"model.p0": args.p0}
    seed = Field(0, 0, 2**31).read(args.seed, "--seed")
    cell = factory.cell(model, axes, variant)
    from sqoop.commands import by_hand

    by_hand.train(cell, seed, args.data, args.out, execution, overrides)


def evaluate(args: Namespace) -> None:
    overrides = _overrides(args)
    factory, execution = load_factory(args.study, overrides)
    _require_new(args.out)
    from sqoop.commands import by_hand

    says_where = args.study is not None or "models" in overrides
    by_hand.evaluate(args, execution, factory if says_where else None, overrides)


def inside(args: Namespace) -> None:
    factory = None if args.study is None else load_factory(args.study, {})[0]
    _require_new(args.out)
    from sqoop.commands.inside_command import look_inside

    look_inside(args, factory)


def _launch(args: Namespace) -> "Launch":
    from sqoop.commands.launch import Launch

    launch = Launch.of(args.study, args.snakemake)
    if args.trust:
        trust(cell.model for cell in load_study(None, launch.overrides).cells.values())
    return launch


def run(args: Namespace) -> int:
    launch = _launch(args)
    if launch.only_builds and (sys.stderr.isatty() if args.calm is None else args.calm):
        from sqoop.commands.progress_display import run_with_display

        return run_with_display(launch)
    return launch.run()


def rerun(args: Namespace) -> int:
    from sqoop.commands.rerun import rerun

    if args.seeds and args.new_seeds is not None:
        raise SqoopError("--seeds retrains seeds and --new-seeds adds some. Give only one of them.")
    words = [s for word in args.seeds for s in word.split(",") if s] or args.seeds
    seeds = Field(()).read(words, "--seeds")
    new = 0 if args.new_seeds is None else Field(1, 1, 1000).read(args.new_seeds, "--new-seeds")
    return rerun(args.output, args.selector, seeds, new, _launch(args))


def status(args: Namespace) -> None:
    from sqoop.commands.status import status_text

    print(status_text(_study(args), Store()))


def check(args: Namespace) -> int:
    from sqoop.analysis.records import Records
    from sqoop.commands.check import check

    text, status = check(Records(_study(args), Store()), args.outputs, args.published)
    print(text)
    return status


def compare(args: Namespace) -> None:
    from sqoop.analysis.records import OUTDATED_WARNING, Records
    from sqoop.analysis.results import Results
    from sqoop.exhibits.beyond import models_compared
    from sqoop.exhibits.formats import to_text

    study = _study(args)
    names = dict.fromkeys(row.cell.model.name for row in study.listed_rows)
    pair = pick(args.model, names, "MODEL"), pick(args.other, names, "OTHER")
    records = Records(study, Store())
    for notice in records.outdated:
        print(OUTDATED_WARNING, notice, file=sys.stderr)
    found = models_compared(Results(records), [pair])
    if found.table.empty:
        raise SqoopError(
            f"{' and '.join(pair)} have no runs on the same dataset. Train them first."
        )
    print(to_text(found.table), textwrap.fill(found.caption, 100), sep="\n\n")


def work(args: Namespace) -> None:
    started = time.monotonic()
    seconds = together = None
    if args.minutes is not None:
        seconds = 60 * Field(1.0, exclusive=True).read(args.minutes, "--minutes")
    if args.together is not None:
        together = Field(1, 1, 16).read(args.together, "--together")
    from sqoop.commands.work import work
    from sqoop.training.study_checks import checked_study

    study = checked_study(args.study, _overrides(args))
    if seconds is not None:
        seconds -= time.monotonic() - started
    work(study, Store(), seconds, args.out, together)


def publish(args: Namespace) -> None:
    from sqoop.exchange.publishing import publish

    shipped = [*PROTOCOLS, "mini", "beyond", "priors", "layout-rate", "text-rates"]
    names = shipped if args.study is None else [args.study]
    added = publish(args.archive, [load_study(name) for name in names], Store())
    print(*added, f"Published {len(added)} new record(s).", sep="\n")
    for folder in args.weights:
        from sqoop.exchange.weights import publish_weights

        print(f"Published {publish_weights(RunFolder(folder), Store())}")


def pack(args: Namespace) -> None:
    from sqoop.exchange import handover, sharing

    _require_new(args.out)
    name = sharing.read_origin(getpass.getuser() if args.name is None else args.name, "--name")
    study = _study(args)
    if args.whole or args.weights:
        source = StudySource.of(args.study, _overrides(args))
        packed = handover.pack_whole(study, source, Store(), args.out, name, args.weights)
    else:
        packed = f"{sharing.pack(study, Store(), args.out, name)} run(s)"
    print(f"Wrote {args.out}: {packed}, with yours under the name {name}.")


def unpack(args: Namespace) -> None:
    from sqoop.exchange import unpacking
    from sqoop.exhibits.summary import refresh_summary

    study = unpacking.unpack(args.archive, Store())
    print(f"Study: {unpacking.STUDIES / study.name}.yaml")
    print(f"Summary: {refresh_summary(study, Store()).page}")
    output, row = next((o, row) for o in study.outputs.values() for row in o.rows if row.runs)
    command = rerun_command(study, output, row)
    if any(untrusted_marker(cell.model.folder) for cell in study.cells.values()):
        print(f"Its code has not been run. Read it in {unpacking.STUDIES / study.name} first.")
        command += " --trust"
    print(f"To train a cell again: {command}")


def merge_(args: Namespace) -> None:
    from sqoop.exchange import sharing

    name = None if args.name is None else sharing.read_origin(args.name, "--name")
    sharing.merge(_study(args), Store(), args.archive, name)


def schema(args: Namespace) -> None:
    from sqoop.config.schema import schema_text

    print(schema_text(), end="")
