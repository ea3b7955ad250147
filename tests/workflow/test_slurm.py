"""`snakemake --profile slurm` on a real Slurm, judged by what Slurm itself recorded."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from sqoop.config.loading import load_study
from sqoop.cost import estimates
from sqoop.errors import SqoopError
from sqoop.pipeline.site import Site
from sqoop.pipeline.slurm.limits import max_minutes
from sqoop.store.folders import Store
from sqoop.study.catalogue import MODELS
from sqoop.training.stages import generate
from support import ROOT, outcome, read_csv, snakemake, sqoop, stretches, wait_for, write_study

PROFILE = [
    "--profile",
    "slurm",
    "--slurm-init-seconds-before-status-checks",
    2,
    "--seconds-between-status-checks",
    2,
]
TOOLS = ("slurmctld", "slurmd", "slurmdbd", "mariadbd", "sbatch", "munged", "ip")
SITE_SBATCH = """
import os, shlex, sys
print("Submitting from login2: 3 checks passed", flush=True)
job = (
    "mount --bind -o ro {home} {home} && ! touch {home}/file 2>/dev/null && "
    "touch seen-read-only-$SLURM_JOB_ID && "
)
words = [
    "--wrap=unshare --mount sh -c " + shlex.quote(job + word.removeprefix("--wrap="))
    if word.startswith("--wrap=") else word
    for word in sys.argv[1:]
]
os.execv("{sbatch}", ["sbatch", *words])
"""


@pytest.fixture(scope="module")
def clusters():
    """The folder of a Slurm with these options. It starts when it is first asked for."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    if missing := [tool for tool in TOOLS if not shutil.which(tool, path=path)]:
        pytest.skip(f"a private Slurm needs {', '.join(missing)}")
    if os.geteuid() or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("a private Slurm needs root and a network namespace")
    started = {}

    def folder(*options):
        if options not in started:
            # Not under tmp_path: the sockets' paths must stay short.
            made = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
            command, env = [ROOT / "tests/slurm-cluster", made, *options], {"PATH": path}
            daemon = subprocess.Popen(command, stdin=subprocess.PIPE, cwd=made, env=env)
            stack.enter_context(daemon)
            wait_for(lambda: (made / "ready").exists() or daemon.poll() is not None)
            assert daemon.poll() is None
            started[options] = made
        return started[options]

    with ExitStack() as stack:
        yield folder


@pytest.fixture
def cluster(clusters, here, monkeypatch, request):
    folder = clusters(*getattr(request, "param", ()))
    (here / "slurm").mkdir()
    shutil.copy(ROOT / "slurm/config.yaml", "slurm")
    monkeypatch.setenv("PATH", f"{folder}/site-bin:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    yield folder
    os.kill(int((folder / "slurmctld.pid").read_text()), signal.SIGCONT)
    slurm(folder / "bin/scancel", "--user=root")
    wait_for(lambda: not slurm(folder / "bin/squeue", "--noheader"))


def slurm(*words):
    return subprocess.check_output(list(map(str, words)), text=True)


def sbatch(*words):
    return slurm("sbatch", "--parsable", "--output=/dev/null", "--wrap=true", *words).strip()


def shown(*job):
    lines = slurm("scontrol", "--oneliner", "show", "jobs", *job).splitlines()
    return [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines]


def jobs(rule=""):
    """Those of this test's workflow."""
    ours = [job for job in shown() if job.get("WorkDir") == str(Path.cwd())]
    return [job for job in ours if job.get("Comment", "").startswith(f"rule_{rule}")]


def gpus(job):
    return job.get("TresPerJob", job.get("TresPerNode"))


def printed(text):
    return wait_for(lambda: text in Path("snakemake.out").read_text())


def ready_to_train(site, **sections):
    """Snakemake's options for a tiny study whose dataset exists."""
    Path("slurm/site.yaml").write_text(site)
    generate(*load_study(write_study(**sections)).datasets.values(), Store())
    return [*PROFILE, "--config", "study=tiny.yaml"]


SITE = "{partition: cpu, gpu_partition: %s, account: lab, gpu_model: a100-80gb}"
SMOKE = [*PROFILE, "--config", "study=smoke", "execution={allow_cpu: true}"]


@pytest.mark.parametrize(
    "models",
    [["stochastic-find", "mac"], pytest.param(list(MODELS), marks=pytest.mark.slow)],
    ids=["two", "all"],
)
def test_models_run_through_slurm(cluster, models):
    Path("slurm/site.yaml").write_text(SITE % "gpu")
    outputs = {"quick": None, "every_model": {"cells": [{"model": models}]}}
    snakemake(*SMOKE, f"outputs={json.dumps(outputs)}")
    assert {row["model"] for row in read_csv("results/smoke/runs.csv")} == set(models)
    asked = Counter(
        (job["Comment"].split("_")[1], job["Partition"], gpus(job), job["TimeLimit"])
        for job in jobs()
    )
    assert asked == {
        ("generate", "cpu", None, "00:15:00"): 1,
        ("train", "gpu", "gres:gpu:a100-80gb:1", "00:11:00"): len(models),
        ("evaluate", "gpu", "gres:gpu:a100-80gb:1", "00:15:00"): len(models),
    }
    assert {(job["Account"], job["JobState"]) for job in jobs()} == {("lab", "COMPLETED")}
    names = {job["JobName"].rpartition(".")[0] for job in jobs()}
    assert {"train_stochastic-find_rhs1_p0=0.5_seed0", "evaluate_mac_rhs1_seed0"} < names


def test_a_users_own_profile_gets_named_jobs_and_its_own_options(cluster):
    Path("mine").mkdir()
    Path("mine/config.yaml").write_text(
        """{executor: slurm, jobs: 5, slurm-init-seconds-before-status-checks: 2,
            seconds-between-status-checks: 2, slurm-pass-command-as-script: true,
            slurm-efficiency-report: true, slurm-jobname-prefix: mine,
            default-resources: {slurm_partition: short, slurm_account: lab}}"""
    )
    snakemake("all-datasets", "--profile", "mine", "--config", f"study={write_study()}")
    (job,) = jobs()
    assert (job["Account"], job["TimeLimit"], job["JobState"]) == ("lab", "00:09:00", "COMPLETED")
    assert job["JobName"].startswith("generate_rhs1-")
    (report,) = Path().glob("efficiency_report_mine_*.csv")
    assert {row["JobID"].partition(".")[0] for row in read_csv(report)} == {job["JobId"]}


def test_every_model_is_submitted_with_its_time_and_memory(cluster, background):
    Path("slurm/site.yaml").write_text(SITE % "stopped")
    generate(*load_study("smoke").datasets.values(), Store())
    background(*SMOKE)
    wait_for(lambda: len(jobs("train")) == len(MODELS))
    assert {job["JobName"].split("_")[1] for job in jobs()} == set(MODELS)
    assert {(gpus(job), job["TimeLimit"]) for job in jobs()} == {
        ("gres:gpu:a100-80gb:1", "00:11:00")
    }
    assert Counter(job["MinMemoryNode"] for job in jobs()) == {"6000M": 15, "8000M": 1}


def preempt(job):
    sbatch("--partition=urgent", "--cpus-per-task=3")


def run_out_of_time(job):
    slurm("scontrol", "update", f"JobId={job}", "EndTime=now+1")


def cancel(job):
    slurm("scancel", job)


@pytest.mark.parametrize(
    ("cluster", "partition", "fault", "ending", "limits"),
    [
        (["--no-accounts"], "gpu", preempt, None, ["00:11:00"]),
        ([], "grace", preempt, None, ["00:11:00"]),
        ([], "short", run_out_of_time, "TIMEOUT", ["00:09:00", "00:09:00"]),
        ([], "gpu", cancel, "CANCELLED", ["00:11:00", "00:22:00"]),
        ([], "cancel", preempt, "PREEMPTED", ["00:11:00", "00:22:00"]),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ([], "gpu", preempt, None, ["00:11:00"]),
                (["--no-accounts"], "gpu", cancel, "CANCELLED", ["00:11:00", "00:22:00"]),
            ]
        ),
    ],
    indirect=["cluster"],
    ids=lambda value: " ".join(value) if isinstance(value, list) else None,
)
def test_a_job_that_slurm_ends_resumes_where_it_was(
    cluster, gated, container, partition, fault, ending, limits
):
    Path("slurm/site.yaml").write_text(f"gpu_syntax: gres\npartition: {partition}")
    # No checkpoint is due by the clock, so resuming proves that SIGTERM made one.
    study = gated(execution={"allow_cpu": True})
    shutil.copytree("undisturbed/results/data", "results/data")
    if fault is cancel:  # This case also replaces a finished run, which Snakemake backs up.
        shutil.copytree("undisturbed/results/runs", "results/runs")
    # With a grace time the job has to ask for its own requeue, which a container cannot do.
    options = container if partition == "grace" else []
    process = study.start(study.folder.weights, "--force", *options, *PROFILE)
    first = study.held()
    Path(study.file).write_text("edited: [mid-run")  # the jobs still to come must not read it
    (before,) = jobs("train")
    fault(before["JobId"])
    study.held(other_than=[first])
    study.release()
    assert process.wait(600) == 0
    assert sqoop("evaluate", study.folder.path) == 0
    assert outcome(study.folder.path) == study.expected
    steps = [segment["steps"] for segment in stretches(study.folder.path)]
    assert len(steps) == 2 and sum(steps) == 400
    kept = study.folder.train_log.with_name("train.all.log").read_text()
    assert kept.index("stopped and saved") < kept.index("resuming at step")
    assert [outcome(run.path) for run in study.folder.earlier_runs()] == [study.expected] * (
        fault is cancel
    )
    trains = jobs("train")
    assert {job["TresPerNode"] for job in trains} == {"gres:gpu:1"}
    assert [job["TimeLimit"] for job in [before, *trains[1:]]] == limits
    if ending is None:
        assert [(job["Restarts"], job["JobState"]) for job in trains] == [("1", "COMPLETED")]
    else:
        assert [job["JobState"] for job in trains] == [ending, "COMPLETED"]
        assert trains[1]["MinMemoryNode"] == "9000M"


def test_a_gpu_job_whose_torch_sees_no_gpu_fails_with_the_cause(cluster, capsys):
    snakemake("--retries", 0, *ready_to_train("partition: gpu"), ok=False)
    assert [job["JobState"] for job in jobs()] == ["FAILED"]
    sqoop("status", "--study", "tiny.yaml")
    failed = capsys.readouterr().out.partition("Failed")[2]
    assert f"job {jobs()[0]['JobId']} a GPU" in failed and "torch sees none" in failed
    assert re.search("CUDA build|driver", failed) and not list(Path().glob("**/weights*"))


def test_paper_size_jobs_are_submitted_from_a_machine_with_no_gpu(cluster, background, capsys):
    Path("slurm/site.yaml").write_text(
        "{partition: stopped, account: lab, gpu_account: vision, gpu_qos: eight-minutes}"
    )
    process = background("appendix_b", *PROFILE)
    assert wait_for(lambda: jobs("generate") or process.poll() is not None) is not True
    job = jobs("generate")[0]
    assert (job["Account"], job["QOS"]) == ("lab", "normal")
    sqoop("status")
    dataset = job["Comment"].rpartition("wildcards_")[2]
    assert f"{dataset}  job {job['JobId']}" in capsys.readouterr().out.partition("Queued:")[2]


def test_gpu_jobs_ask_as_the_site_says(cluster, background, intercept, monkeypatch, capsys):
    intercept("nvidia-smi", "echo 'GPU 0: of the login node'; exit")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    site = """{partition: stopped, account: lab, gpu_account: vision, gpu_qos: eight-minutes,
               gpu_syntax: gres, gpu_model: a100-80gb, jobs: 2}"""
    words = ready_to_train(site, seeds=3, execution={"threads": 2})
    background(*words, "--default-resources", "mem_mb_per_cpu=500")
    wait_for(lambda: len(jobs()) >= 2)
    waves = re.findall(r"Execute (\d) jobs", Path("snakemake.out").read_text())
    assert waves == ["1", "2"]  # the first writes the cell's settings
    keys = ("Account", "QOS", "TresPerNode", "TimeLimit", "CPUs/Task", "MinMemoryCPU")
    asked = {tuple(job[key] for key in keys) for job in jobs()}
    assert asked == {("vision", "eight-minutes", "gres:gpu:a100-80gb:1", "00:08:00", "2", "3000M")}
    printed("Slurm allows 8 minutes")
    wait_for(lambda: {job["Reason"] for job in jobs()} == {"PartitionDown"})
    sqoop("status", "--study", "tiny.yaml")
    status = capsys.readouterr().out
    header, counts = (re.search(rf"^{row} .*", status, re.M)[0] for row in ("output", "all"))
    table = dict(zip(header.split(), counts.split(), strict=True))
    assert (table["queued"], table["left"], status.count("PartitionDown")) == ("2", "1", 2)


def test_a_study_for_the_cpu_asks_for_no_gpu_and_for_cpu_time(cluster, background):
    site = "{partition: stopped, gpu_partition: gpu, gpu_account: vision, gpu_model: a100-80gb}"
    words = ready_to_train(site, execution={"device": "cpu"}, training={"steps": 1_000_000})
    background(*words)
    (job,) = wait_for(jobs)
    assert (job["Partition"], job["Account"], gpus(job)) == ("stopped", "root", None)
    (cell,) = load_study("tiny.yaml").cells.values()
    minutes = min(2880, 10 + math.ceil(8 * estimates.cpu_seconds(cell) / 60))
    raw = ["sacct", "-nXP", "--format=TimelimitRaw", f"--jobs={job['JobId']}"]
    assert int(wait_for(lambda: slurm(*raw))) == minutes != estimates.train_minutes(cell, 1)
    slurm("scontrol", "update", f"JobId={job['JobId']}", "Partition=cpu")
    kept = "results/runs/*/*/train.all.log"
    wait_for(lambda: any(" step on " in log.read_text() for log in Path().glob(kept)))


def test_the_time_limit_is_the_longest_that_slurm_starts(cluster):
    listing = slurm("scontrol", "--oneliner", "show", "partitions")
    assert max_minutes("", "lab", "", listing) == math.inf  # though another cluster allows 2
    assert max_minutes("", "", "", listing) == max_minutes("short,gpu", "", "", listing) == math.inf
    within, beyond = [], []
    for place in [
        ("short", "", ""),
        ("capped", "", ""),
        ("", "students", ""),
        ("short", "students", "eight-minutes"),
        ("capped", "lab", "eight-minutes"),
    ]:
        flags = [f"{f}{name}" for f, name in zip(("-p", "-A", "-q"), place, strict=True) if name]
        limit = int(max_minutes(*place, listing))
        within.append(sbatch(*flags, f"--time={limit}"))
        beyond.append(sbatch(*flags, f"--time={limit + 1}"))
    wait_for(lambda: all(shown(job)[0]["JobState"] == "COMPLETED" for job in within))
    wait_for(lambda: all(re.search("Wall|TimeLimit", shown(job)[0]["Reason"]) for job in beyond))


@pytest.mark.parametrize("cluster", [["--no-accounts"]], indirect=True)
def test_a_job_fits_all_its_partitions_where_the_site_demands_it(cluster):
    listing = slurm("scontrol", "--oneliner", "show", "partitions")
    assert max_minutes("gpu,short", "", "", listing) == 9
    assert sbatch("--partition=gpu,short", "--time=9")
    with pytest.raises(subprocess.CalledProcessError):
        sbatch("--partition=gpu,short", "--time=10")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--immediate-submit --notemp", "cannot use --immediate-submit"),
        ("--slurm-array-jobs mine,train", "train cannot run as a job array"),
        ("--slurm-array-jobs all", "cannot run as a job array"),
        ("--groups evaluate=scoring", "evaluate cannot be in a group"),
    ],
)
def test_jobs_that_could_not_be_watched_one_by_one_are_refused(cluster, words, cause):
    output = snakemake(*ready_to_train("partition: stopped"), *words.split(), ok=False)
    assert cause in output and "Traceback" not in output and not jobs()


def test_a_users_defaults_for_slurms_commands_hide_no_job(cluster, background, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        for name in ("SQUEUE_PARTITION", "SCANCEL_PARTITION", "SQUEUE_ACCOUNT", "SQUEUE_NAMES"):
            patch.setenv(name, "gpu")
        process = background(*ready_to_train("partition: stopped"), "--slurm-array-jobs", "none")
        printed("has been submitted")
        sqoop("status", "--study", "tiny.yaml")
    assert f"job {jobs()[0]['JobId']}" in capsys.readouterr().out.partition("Queued:")[2]
    process.send_signal(signal.SIGINT)
    printed("Cancelled the Slurm jobs")
    assert [job["JobState"] for job in jobs()] == ["CANCELLED"]


def test_a_submit_limit_and_a_busy_controller_use_up_no_retry(cluster, background, intercept):
    words = ready_to_train("{partition: stopped, account: lab, qos: one-job}")
    other = sbatch("--partition=stopped", "--account=lab", "--qos=one-job")
    controller = int((cluster / "slurmctld.pid").read_text())
    freed = f"scancel {other}; while squeue -h | grep -q .; do sleep 0.1; done"
    intercept("sbatch", f"if rm busy 2>/dev/null; then {freed}; kill -STOP {controller}; fi")
    process = background("--retries", 0, *words)
    printed("QOSMaxSubmitJobPerUserLimit")
    Path("busy").touch()
    wait_for(lambda: re.search("timed out|Unable to contact", Path("snakemake.out").read_text()))
    os.kill(controller, signal.SIGCONT)  # it now accepts the job that sbatch gave up on
    printed("has been submitted")
    (job,) = jobs()
    printed(f"SLURM jobid {job['JobId']} ")
    assert process.poll() is None and "Error" not in Path("snakemake.out").read_text()


def test_the_default_partition_is_waited_for(cluster, background, intercept):
    silence = "echo 'Unable to contact slurm controller (connect failure)' >&2; exit 1"
    intercept("sinfo", f"if [ ! -e up ]; then {silence}; fi")
    background("--retries", 0, *ready_to_train("account: lab"))
    printed("Waiting until Slurm")
    Path("up").touch()
    assert [job["Partition"] for job in wait_for(jobs)] == ["cpu"]


def test_jobs_are_still_watched_after_status_queries_fail(cluster, background, intercept):
    for tool in ("sacct", "squeue"):
        intercept(tool, "if [ -e down ]; then echo >>refused; exit 1; fi")
    process = background(*ready_to_train("partition: stopped"), "--slurm-status-attempts", 1)
    printed("has been submitted")
    Path("refused").touch()
    Path("down").touch()
    wait_for(lambda: len(Path("refused").read_text()) >= 2)
    Path("down").unlink()
    cancel(jobs()[0]["JobId"])
    wait_for(lambda: len(jobs()) == 2)
    assert process.poll() is None


def test_a_site_with_a_greeting_a_read_only_home_and_snakemake_in_a_job(
    cluster, intercept, here, monkeypatch, cold_start
):
    home = here / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("SLURM_JOB_ID", "1")  # the plugin then removes every SLURM_ variable
    # The batch script is wrapped, so that on the node it sees the home folder read-only.
    (here / "site-sbatch").write_text(SITE_SBATCH.format(sbatch=shutil.which("sbatch"), home=home))
    intercept("sbatch", f'exec {sys.executable} {here / "site-sbatch"} "$@"')
    snakemake("--retries", 0, *ready_to_train("account: lab", execution={"device": "cpu"}))
    assert [job["JobState"] for job in jobs()] == ["COMPLETED"] * 2
    assert len(list(here.glob("seen-read-only-*"))) == 2


@pytest.mark.parametrize(
    ("site", "words", "expected"),
    [
        ("", [], ("stopped", "students", "eight-minutes", "00:08:00")),
        ("{account: lab, qos: normal}", [], ("stopped", "lab", "normal", "00:11:00")),
        ("", ["--default-resources", "qos=normal"], ("stopped", "students", "normal", "00:07:00")),
    ],
)
def test_sbatchs_variables_count_as_the_site_file_does(
    cluster, background, monkeypatch, site, words, expected
):
    given = {"PARTITION": "stopped", "ACCOUNT": "students", "QOS": "eight-minutes"}
    for name, value in given.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    background(*ready_to_train(site), *words)
    (job,) = wait_for(jobs)
    assert tuple(job[key] for key in ("Partition", "Account", "QOS", "TimeLimit")) == expected


def test_a_submit_limit_that_no_job_holds_is_not_waited_for(cluster):
    sbatch("--partition=stopped", "--account=lab")  # its end would free nothing in `closed`
    output = snakemake("--retries", 0, *ready_to_train("account: closed"), ok=False)
    assert "AssocMaxSubmitJobLimit" in output and "waiting would not help" in output


def test_a_job_that_slurm_refuses_for_good_fails_at_once(cluster):
    output = snakemake(*ready_to_train("partition: nowhere"), ok=False)
    assert "invalid partition specified: nowhere" in output and "Waiting until" not in output


@pytest.mark.parametrize(("send", "twice"), [(os.killpg, False), (os.kill, True)])
def test_ctrl_c_amid_a_status_query_and_submissions_stops_all(
    cluster, background, intercept, send, twice
):
    words = ready_to_train("{partition: stopped, account: lab, qos: one-job}", seeds=4)
    intercept(
        "sacct", 'case "$*" in *State*) touch asked; until [ -e go ]; do sleep 0.1; done; esac'
    )
    process = background(*words)
    printed("QOSMaxSubmitJobPerUserLimit")
    wait_for(Path("asked").exists)
    send(process.pid, signal.SIGINT)
    printed("Cancelled the Slurm jobs")
    if twice:  # the query never ends
        printed("Terminating processes")
        send(process.pid, signal.SIGINT)
    else:
        Path("go").touch()
    assert process.wait(300) != 0
    assert {job["JobState"] for job in jobs()} == {"CANCELLED"}
    assert not list(Path().glob(".snakemake/locks/*"))


def interrupt_while_held(tool, presses, background, intercept, site="partition: stopped"):
    """Press Ctrl-C while Slurm is slow to answer `tool`, and then let it answer."""
    intercept(tool, "touch held; until [ -e go ]; do sleep 0.1; done")
    process = background(*ready_to_train(site))
    wait_for(Path("held").exists)
    process.send_signal(signal.SIGINT)
    printed("Terminating processes")
    for _ in range(presses - 1):
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(3)
    Path("go").touch()
    assert process.wait(300) != 0


def test_ctrl_c_before_the_first_submission_submits_nothing(cluster, background, intercept):
    interrupt_while_held("sinfo", 1, background, intercept, site="account: lab")
    assert not jobs()


def test_a_second_ctrl_c_waits_to_cancel_the_job_being_submitted(cluster, background, intercept):
    interrupt_while_held("sbatch", 2, background, intercept)
    assert [job["JobState"] for job in jobs()] == ["CANCELLED"]


def test_a_job_accepted_after_snakemake_has_gone_is_cancelled(cluster, background, intercept):
    interrupt_while_held("sbatch", 4, background, intercept)
    wait_for(lambda: [job["JobState"] for job in jobs()] == ["CANCELLED"], 60)


def test_a_gpu_model_is_a_name(here):
    Path("slurm").mkdir()
    Path("slurm/site.yaml").write_text("gpu_model: a100; rm x")
    with pytest.raises(SqoopError, match=r"site\.yaml: gpu_model: expected a type"):
        Site.load()
