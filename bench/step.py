"""Time a training step of each model on each path, and project the study's cost.

baseline: the released code's method.    plain: eager fp32, with the scenes on the device.
compiled: the plain model, compiled; on a GPU also in bf16 and as one CUDA graph.
fast: what a run gets here.              together: several such runs at once, timed per run.
all-cores: fast, on every core of a CPU. The other paths have one core.
"""

import argparse
import sys
import tempfile
import traceback
from datetime import UTC, datetime
from pathlib import Path

from pandas import DataFrame

import checkout  # noqa: F401
from isolation import alone
from measure import limits, measure
from sqoop.config.loading import load_study
from sqoop.config.protocol import is_the_papers
from sqoop.config.study_files import parse_assignments
from sqoop.cost.arithmetic import step_flops
from sqoop.cost.estimates import duration
from sqoop.cost.speeds import TOGETHER, Speeds, speed_file
from sqoop.errors import SqoopError
from sqoop.exhibits.formats import table as text_table
from sqoop.exhibits.formats import to_text
from sqoop.storage import Json, read_json, write_json
from sqoop.study.fields import pick
from sqoop.study.grid import Study
from sqoop.study.runs import Run

PATHS = ("baseline", "plain", "compiled", "fast", "all-cores", "together")
ON_A_GPU = ("baseline", "plain", "compiled", "fast", "together")
ON_A_CPU = ("baseline", "plain", "fast", "all-cores")
NO_SHARE = "unknown: the limit measured too low; try on an idle machine"


def model_runs(study: Study) -> dict[str, Run]:
    """The run that stands for each model."""
    return {row.cell.model.name: row.runs[0] for row in reversed(study.rows) if row.is_plain}


def has_path(run: Run, path: str) -> bool:
    """The released code reads only pictures."""
    return path != "baseline" or run.cell.training.input == "pixels"


def entry(run: Run, machine: Json, paths: Json) -> Json:
    dated = machine | {"date": datetime.now(UTC).date().isoformat()}
    return {"machine": dated, "plain_flops": step_flops(run.cell), "paths": paths}


def time_model(run: Run, paths: list[str], study: Study, args: argparse.Namespace) -> Json:
    found: Json = {}
    with tempfile.TemporaryDirectory() as caches:
        for path in paths:
            cache = f"{caches}/{'fast' if path == 'together' else path}"
            given = run, path, study.execution, cache
            try:
                found[path] = alone(measure, *given, args.seconds, args.together, args.profile)
                if path == "fast" and {"compiled", "triton"} & {*found[path]["step"].split("+")}:
                    again = alone(measure, *given, 0, 1, False)
                    found[path]["cached_setup_seconds"] = again["setup_seconds"]
            except Exception:  # the other measurements are still worth having
                traceback.print_exc()
                continue
            print(f"{run.cell.model.name}, {path}: {found[path]['ms']:.2f} ms", file=sys.stderr)
    return found


def best_rate(results: Json, rate: str, threads: int) -> float:
    """A busy machine only ever measures too low, so its limit is the best that was seen."""
    machines = (model["machine"] for model in results["models"].values())
    return max((m[rate] for m in machines if m["threads"] == threads), default=0)


def share_of_limit(found: Json, limit: float) -> str:
    """It is empty for the Triton kernels, whose arithmetic depends on the pictures."""
    if not found["flops"]:
        return ""
    share = found["flops"] / (found["ms"] / 1000) / (limit * found.get("threads", 1))
    return f"{share:.0%}" if share <= 1 else NO_SHARE


def table(results: Json) -> DataFrame:
    lines = []
    for name, model in results["models"].items():
        baseline = model["paths"].get("baseline")
        limit = best_rate(results, "flops_per_second", model["machine"]["threads"])
        for path, found in ((p, model["paths"][p]) for p in PATHS if p in model["paths"]):
            cached = found.get("cached_setup_seconds")
            lines.append(
                {
                    "model": name,
                    "path": path,
                    "step": found["step"],
                    "ms": f"{found['ms']:.2f}",
                    "range": "{:.2f}-{:.2f}".format(*found["ms_range"]),
                    "x baseline": f"{baseline['ms'] / found['ms']:.2f}" if baseline else "",
                    "peak GB": f"{found['peak_gb']:.2f}",
                    "set-up s": f"{found['setup_seconds']:.0f}",
                    "cached s": f"{cached:.0f}" if cached else "",
                    "of limit": share_of_limit(found, limit),
                }
            )
    return text_table(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="*", help="default: every model of the study")
    add("--study", default="paper")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a key of the study")
    add("--paths", nargs="+", choices=PATHS, help="default: those that suit the device")
    add("--seconds", type=float, default=3, help="to spend timing each")
    add("--together", type=int, default=TOGETHER, choices=range(2, 17), metavar="N")
    add("--profile", action="store_true", help="also list the costliest kernels")
    add("--out", type=Path, help="default: results/speed/HARDWARE.speed.json, which sqoop uses")
    args = parser.parse_args()

    study = load_study(args.study, parse_assignments(args.set))
    runs = model_runs(study)
    names = [pick(name, runs, "model") for name in args.models] or sorted(runs)
    machine = alone(limits, study.execution)
    on_gpu = machine["device"] == "cuda"
    paths = args.paths or (ON_A_GPU if on_gpu else ON_A_CPU)
    name = speed_file(machine["hardware"], "" if is_the_papers(study) else study.name)
    out = args.out or Path("results", name)
    results = {key: machine[key] for key in ("hardware", "device")} | {"models": {}}
    if out.exists():  # a model's figures are replaced together, so its ratios come from one run
        earlier = read_json(out, "speed")
        if earlier["hardware"] != machine["hardware"]:
            raise SqoopError(f"{out} is of {earlier['hardware']}. Name another file with --out.")
        results["models"] = earlier["models"]
    failures = []
    for name in names:
        if name != names[0]:
            machine = alone(limits, study.execution)
        wanted = [path for path in paths if has_path(runs[name], path)]
        if found := time_model(runs[name], wanted, study, args):
            results["models"][name] = entry(runs[name], machine, found)
            write_json(out, "speed", results)
        failures += [f"{name}, {path}" for path in wanted if path not in found]

    rates = (
        best_rate(results, rate, machine["threads"]) / 1e9
        for rate in ("flops_per_second", "bytes_per_second")
    )
    print("{hardware}, {threads} thread(s), torch {versions[torch]}".format(**machine))
    print("Measured limit: {:,.0f} GFLOP/s and {:,.0f} GB/s".format(*rates))
    print(to_text(table(results)))
    for path in PATHS:
        if speeds := Speeds.of(results, path):
            total = duration(sum(speeds.seconds(run.cell) for run in study.runs.values()))
            print(
                f"{study.name} on the {path} path: {total}, from {len(speeds.steps)} timed model(s)"
            )
    print(f"Wrote {out}")
    if failures:
        raise SqoopError(f"Not timed, for the reasons above: {'; '.join(failures)}.")


if __name__ == "__main__":
    try:
        main()
    except SqoopError as error:
        sys.exit(f"Error: {error}")
