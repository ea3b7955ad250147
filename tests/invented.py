"""Made-up run records, whole and self-consistent. They exist only in temporary folders."""

import base64
import zlib
from types import SimpleNamespace

import numpy as np

from sqoop.analysis.paper import paper_numbers
from sqoop.analysis.records import Records
from sqoop.storage import to_json
from sqoop.store.code_digest import code_of

SOUND = {"test_loss": 0.05, "train_error_pct": 0.1, "seen_error_pct": 0.2}
# Errors by split that bear out the paper's words. The paper prints almost none of them.
_STORY = {
    "conv-lstm": [49, 47, 42, 36, 30, 25],
    "relnet": [50] * 6,
    "film": [34, 24, 12, 5, 1.5, 0.3],
    "mac": [14, 9, 5, 2, 0.5, 0.2],
    "tree": [0.3, 0.2, 0.2, 0.15, 0.1, 0.1],
    "chain": [47, 46, 42, 33, 14, 0.3],
    "shortcut": [29, 19, 9, 4, 1.5, 0.2],
}
_BY_SEED = {
    ("mac", 1): [0.5, 12, 15, 22, 9, 0.4, 28, 18, 0.6, 14, 25, 7, 16, 20, 17],
    ("mac", 2): [8, 12, 0.6, 9, 14, 7, 11, 6, 15, 10],
    ("mac", 18): [0.1, 2.1, 0.2, 0.1, 0.3, 1.6, 0.2, 0.1, 0.4, 0.2],
    ("attention-find", 1): [41, 36, 0.5, 30, 44, 25, 3, 39, 15, 38],
    ("attention-find", 2): [0.2, 0.3, 0.1, 26, 0.4, 0.2, 0.3, 0.1, 0.2, 0.4],
}


PRINTED = {key: SimpleNamespace(**line) for key, line in paper_numbers().items()}


def printed(row):
    keys = tuple(row.keys.values())
    found = {key[-1]: p for key, p in PRINTED.items() if key[1:5] == keys}
    if keys == ("mac", "1", "", ""):
        found["train_error_pct"] = PRINTED["table4", *keys[:3], "default", "train_error_pct"]
    return found


def as_the_paper_says(row, seed):
    """Measures under which every claim holds."""
    model, rhs, paper = row.keys["model"], row.cell.data.rhs, printed(row)
    wobble = (-1.2, 0.4, 1.3, -0.6, 0.1)[seed % 5]
    # With the spread that the paper prints, five seeds leave this cell's test inconclusive.
    wobble /= 2 if row.variant == "dim. 256" else 1
    found = SOUND | {metric: max(0, p.mean + wobble * p.sd) for metric, p in paper.items()}
    story = _STORY.get(model) or _STORY.get(model.partition("-")[0], [0.2] * 6)
    usual = story[(1, 2, 4, 8, 18, 35).index(rhs)]
    found.setdefault("test_error_pct", usual + wobble * min(1, usual / 5) * (1 + seed / 20))
    if not row.variant and (model, rhs) in _BY_SEED:
        found["test_error_pct"] = _BY_SEED[model, rhs][seed]
    if model in ("mac", "attention-find"):
        found["kappa"] = 1 - found["test_error_pct"] / 60
    if model.startswith("stochastic"):
        found["p_tree_final"] = min(1, found["p_tree_final"])
        found["seen_error_pct_last"] = found["seen_error_pct"]
        if (model, rhs, row.keys["p0"]) == ("stochastic-residual", 18, "0.1"):
            found["p_tree_final"] = (0.2, 0.85, 0.9, 0.25, 0.8)[seed]
        found |= {"tree_alone_error_pct": 1 + wobble / 4, "chain_alone_error_pct": 40 + wobble}
    return found


def invent(run, measures, dataset=None, status="finished", light=False):
    """A record. Its wrong answers are drawn at random, as many as its error says."""
    rng = np.random.default_rng(zlib.crc32(run.name.encode()))
    error, steps = measures["test_error_pct"], run.cell.training.steps
    answers = dataset.test_questions[3].copy() if dataset else np.arange(200, dtype="u1") % 2
    answers[rng.choice(len(answers), round(np.clip(error / 100, 0, 1) * len(answers)), False)] ^= 1
    step = np.linspace(0, steps, 3 if light else max(2, steps // 1000) + 1)[1:]
    learnt = 1 / (1 + np.exp((rng.uniform(0.1, 0.3) - step / steps) * 25))

    def curve(start, end, noise=0.0):
        points = start + (end - start) * learnt + noise * rng.standard_normal(len(step))
        return np.abs(points).round(4).tolist()

    curves = {
        "step": step.astype(int).tolist(),
        "train_loss": curve(0.69, 0.01, 0.003),
        "val_error_pct": curve(50, error + 1, 0.8),
        **{name: curve(50, 0.3, 0.3) for name in ("val_seen_error_pct", "train_error_pct")},
    }
    if "p_tree_final" in measures:
        curves["p_tree"] = curve(run.cell.model.options["p0"], measures["p_tree_final"])
    if "kappa" in measures:
        ends = [rng.dirichlet(a) for a in ([30, 12, 1], [1, 12, 30], [1, 30, 1])]
        units = np.array([[curve(1 / 3, weight) for weight in unit] for unit in ends])
        curves["attention"] = units.transpose(2, 0, 1).tolist()
        curves["kappa"] = curve(0.5, measures["kappa"])
    others = {"test_error_pct_by_seen": error + 1 + run.seed % 2, "test_error_pct_last": error + 3}
    seen = (SOUND | measures)["seen_error_pct"]
    others |= {"seen_error_pct_by_seen": seen, "seen_error_pct_last": seen}
    made = {"source": code_of(run.cell.model).digest, "hardware": "invented", "device": "cuda"}
    made |= {"commit": "0" * 40, "seconds": 90, "precision": "bf16"}
    return {
        **{"run": run.name, "seed": run.seed, "settings": run.cell.to_json(), "status": status},
        "measures": SOUND | others | measures,
        "curves": curves,
        "parameters": 1000,
        "test_examples": len(answers),
        "predictions": base64.b64encode(np.packbits(answers).tobytes()).decode(),
        "dataset": {"checksum": dataset.checksum if dataset else "0"},
        "training": [made | {"steps": steps, "setup_seconds": 0, "path": "plain"}],
        "evaluation": made | {"seconds": 0},
    }


def save(store, record, origin="local"):
    """Write the record where a run of that origin lies, and return its path."""
    name = record["run"]
    relative = f"runs/{name}/record.json" if origin == "local" else f"published/runs/{name}.json"
    (store.root / relative).parent.mkdir(parents=True, exist_ok=True)
    (store.root / relative).write_text(to_json("run-record", record))
    return store.root / relative


def invent_study(study, store, measures=as_the_paper_says, origin="local", light=False):
    """Store a record for every run for which `measures(row, seed)` gives any."""
    records = Records(study, store)
    for row in study.cell_rows.values():
        for run in row.runs:
            if found := measures(row, run.seed):
                save(store, invent(run, found, records.dataset(row.cell.data), light=light), origin)
