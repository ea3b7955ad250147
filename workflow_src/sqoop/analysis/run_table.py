"""One tidy table, with a row for each record of a run."""

from pandas import DataFrame, concat

from sqoop.analysis.further_errors import further_errors
from sqoop.analysis.integrity import RunRecord
from sqoop.analysis.records import Records
from sqoop.storage import Json
from sqoop.study.axes import STANDING, spell_value
from sqoop.study.grid import Study, measures_in_use
from sqoop.study.measures import (
    DERIVED,
    MEASURES,
    OF_LAYOUTS_ON_SEEN,
    ON_TEST_SET,
    SCALAR,
    SEEN_IN_TEST_SET,
    STORED,
)
from sqoop.study.runs import FIRST_REPLICATION_SEED

_COLUMNS = (
    *("run", "model", "rhs", "p0", "variant", "seed", "origin", "replication", "status"),
    *(name for name in STORED if name not in OF_LAYOUTS_ON_SEEN),
    *("steps", "seconds", "setup_seconds", "ms_per_step", "hardware", "path", "precision"),
    *("commit", "source", "older_code", "dataset_checksum", "cell"),
    *DERIVED,
    *OF_LAYOUTS_ON_SEEN,
)
_CURVES = (
    *("step", "train_loss", "train_error_pct", "val_seen_error_pct", "val_error_pct"),
    *("p_tree", "kappa"),
)


def runs_table(records: Records) -> DataFrame:
    """The fixed columns, the study's own measures, each setting that varies, and the `record`."""
    study, lines, varying = records.study, [], _varying(records.study)
    for origin, record in records.everything():
        row = study.cell_rows[record.run.partition("/")[0]]
        lines.append(
            {key: row.cell.settings.get(key) for key in varying}
            | {name: row.cell.settings.get(key) for key, name in STANDING.items()}
            | {"model": row.cell.model.name, "variant": row.variant, "cell": row.cell.name}
            | {"run": record.run, "seed": record.seed, "status": record.status, "origin": origin}
            | {"replication": record.seed >= FIRST_REPLICATION_SEED}
            | {"older_code": records.is_vouched_for(origin, record.run)}
            | {"dataset_checksum": record.dataset}
            | {**record.measures, **timing(record), **_derived(record), "record": record}
        )
        for name, test_set in study.test_sets.items():
            lines[-1] |= further_errors(record, row.cell.data, name, test_set)
    named = {*(m for m, _, _ in measures_in_use(study)), *(key for line in lines for key in line)}
    own = [ON_TEST_SET + name for name in study.test_sets]
    own += [SEEN_IN_TEST_SET + name for name, each in study.test_sets.items() if each.source]
    own += sorted(name for name in named if name.startswith(SCALAR))
    types: Json = {"run": str, "replication": bool, "older_code": bool}
    types |= dict.fromkeys([*MEASURES, *own], float)
    return DataFrame(lines, columns=[*_COLUMNS, *own, *varying, "record"]).astype(types)


def _derived(record: RunRecord) -> Json:
    curves = record.curves
    chosen = curves["step"] == record.measures.get("step")
    p_tree = record.measures.get("p_tree_final")
    return {
        "p_tree_distance": None if p_tree is None else abs(p_tree - 0.5),
        "val_error_pct": next(iter(curves["val_error_pct"][chosen]), None),
        "parameters": record.parameters,
        "train_seconds": round(sum(s.seconds + s.setup_seconds for s in record.training), 2),
    }


def curves_table(runs: DataFrame) -> DataFrame:
    """A row for each validation of each run, with what tells the run from the others."""
    names = ["run", "model", "rhs", "p0", "variant", "seed", "origin"]
    settings = [name for name in runs if name.startswith(("data.", "model.", "training."))]
    stored = {name for r in runs.record for name, points in r.curves.items() if points.ndim == 1}
    curves = [*_CURVES, *sorted(stored - {*_CURVES})]
    own = ({name: r.curves[name] for name in curves if name in r.curves} for r in runs.record)
    lines = [DataFrame(c, [i] * len(c["step"])) for i, c in zip(runs.index, own, strict=True)]
    points = (concat(lines) if lines else DataFrame()).reindex(columns=curves).astype({"step": int})
    return runs[names].join(points, how="right").join(runs[settings]).reset_index(drop=True)


def _varying(study: Study) -> list[str]:
    """The settings that have more than one value, or that an output lists."""
    settings = DataFrame([cell.settings for cell in study.cells.values()], dtype=object)
    counts = settings.map(spell_value, na_action="ignore").nunique()
    listed = {axis for row in study.rows for axis in row.axes}
    return sorted((listed | {*counts.index[counts > 1]}) - STANDING.keys())


def timing(record: RunRecord) -> Json:
    """Where and how fast a run trained. A resumed run may have used several machines."""
    stretches = record.training
    steps, seconds = sum(s.steps for s in stretches), sum(s.seconds for s in stretches)
    return {
        "steps": steps,
        "seconds": round(seconds, 3),
        "setup_seconds": round(sum(stretch.setup_seconds for stretch in stretches), 2),
        "ms_per_step": round(1000 * seconds / steps, 3),
    } | {
        key: "; ".join(dict.fromkeys(getattr(stretch, key) for stretch in stretches))
        for key in ("hardware", "path", "precision", "commit", "source")
    }
