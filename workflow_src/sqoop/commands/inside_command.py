"""`sqoop inside`: draw what the modules of stored runs respond to."""

import textwrap
from argparse import Namespace

from sqoop.analysis.integrity import parse_view
from sqoop.analysis.views import Inside
from sqoop.config.cell_factory import CellFactory
from sqoop.data.dataset_sources import open_dataset
from sqoop.data.held_out import asked_by, require_held_out
from sqoop.errors import SqoopError
from sqoop.exhibits import inside_text
from sqoop.exhibits.figures import inside_picture
from sqoop.exhibits.formats import to_text
from sqoop.exhibits.study_folder import FIGURE_FORMATS
from sqoop.storage import write_atomically
from sqoop.store.folders import RunFolder
from sqoop.study.extras import USUAL_VIEW, check_figure_size, read_view_question
from sqoop.study.grid import Row
from sqoop.study.settings import ALPHABET, Execution
from sqoop.training.machine import prepare_device
from sqoop.training.module_responses import Inspector
from sqoop.training.run_context import known_model, own_dataset, store_of
from sqoop.training.stored_run import StoredRun

_WIDTH_A_RUN = 5.0  # in inches; two runs stand abreast


def look_inside(args: Namespace, factory: CellFactory | None) -> None:
    """Draw `args.runs` in the file `args.out`. `factory` knows where a user's models are now."""
    runs, questions, data, out = args.runs, args.question, args.data, args.out
    suffix = out.suffix[1:].lower()
    if suffix not in FIGURE_FORMATS:
        raise SqoopError(f"--out: {out} must end in one of {', '.join(FIGURE_FORMATS)}.")
    check_figure_size(len(runs), len(questions), "--question")
    keys = [read_view_question(text, len(ALPHABET), "--question") for text in questions]
    insides = []
    for path in runs:
        weights = RunFolder(path).weights if path.is_dir() else path
        model = known_model(weights, factory)
        dataset = open_dataset(data) if data else own_dataset(weights, store_of(weights))
        require_held_out(dataset.alphabet, asked_by(dataset), data or path)
        stored = StoredRun(weights, dataset, prepare_device(Execution()), model)
        insides.append(_inside(stored, keys))
    write_atomically(out, inside_picture(insides, suffix, _WIDTH_A_RUN * min(2, len(runs))))
    if len(typical := inside_text.typical_table(insides)):
        print(
            to_text(typical), textwrap.fill(inside_text.typical_caption(insides), 100), sep="\n\n"
        )
    print(textwrap.fill(f"Wrote {out}. {inside_text.READING}", 100))


def _inside(stored: StoredRun, keys: list[str]) -> Inside:
    cell = stored.run.cell
    cell.model.require_modules(str(stored.path))
    stored.require_own_dataset()
    inspector = Inspector(stored.select("val"), stored.dataset, cell.training.input)
    usual, *chosen = (parse_view(inspector.view(key)) for key in (USUAL_VIEW, *keys))
    examples = [example for view in chosen or [usual] for example in view.examples]
    title = f"{Row(cell, '', ()).title}, seed {stored.run.seed}"
    return Inside(title, examples, usual, stored.dataset)
