"""Slurm's commands as the plugin needs them to behave.

It takes any failed submission for a failed job, forgets every job when one status query fails,
knows no "CANCELLED by 1000", asks for time that Slurm will never grant, and names all jobs alike.
It also loses a job whose number sbatch prints after a greeting.
"""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from subprocess import CompletedProcess

from sqoop.pipeline.slurm import limits, queries
from sqoop.pipeline.slurm.link import Link

_NO_ANSWER = "timed out|Unable to contact|Zero Bytes|receive failure|Connection re|standby mode"
_PASSING = re.compile(f".*(?:{_NO_ANSWER}|temporarily|SubmitJob).*")
_SUBMIT_LIMIT = re.compile(r"\w*SubmitJob\w*")
_STATUS_FORMATS = {"--format=JobIdRaw,State", "--format=%i|%T"}


def main(tool: str, words: list[str]) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    link = Link.take()
    if _STATUS_FORMATS & set(words) and (name := _option(words, "--name")):
        for job, state in queries.states(queries.mark(name)).items():
            print(f"{job}|{state}")
        return 0
    if tool == "sbatch" and _option(words, "--comment").startswith("rule_"):
        done = _submit(link, words)
    elif tool == "sinfo":
        done = _patiently(link, lambda: _run(tool, *words))
    elif tool == "sacct" and (name := _option(words, "--name")):  # for its report on efficiency
        known = ",".join(queries.states(queries.mark(name))) or "0"
        done = _run(tool, *(f"--jobs={known}" if w == f"--name={name}" else w for w in words))
    else:
        os.execvpe(tool, [tool, *words], queries.unfiltered())
    print(done.stdout, end="")
    print(done.stderr, end="", file=sys.stderr)
    return done.returncode


def _submit(link: Link, words: list[str]) -> CompletedProcess[str]:
    ending, comment = queries.mark(_option(words, "--job-name")), _option(words, "--comment")
    link.write("ending", ending)
    script = sys.stdin.read() if words[-1] == "/dev/stdin" else ""
    words = _with(words, "--job-name", _purpose(" ".join([*words, script])) + ending)
    # A requeued job would overwrite its own output.
    command = ["sbatch", "--open-mode=append", *_with_gpu_model(link, _in_time(link, words))]
    unanswered = nothing_to_wait_for = False

    def attempt() -> CompletedProcess[str]:
        nonlocal unanswered, nothing_to_wait_for
        # A busy controller still accepts a job whose sender has given up, maybe a moment later.
        for pause in (0, 3) if unanswered else ():
            time.sleep(pause)
            jobs = queries.live_jobs(ending)
            if jobs is None:
                return CompletedProcess(command, 1, "", "Unable to contact the controller")
            if accepted := [job.id for job in jobs if job.comment == comment]:
                return CompletedProcess(command, 0, f"{accepted[0]}\n", "")
        done = _run(*command, script=script)
        # If Ctrl-C came while sbatch ran, Snakemake cancelled its jobs before this one existed.
        if link.read("stopped"):
            queries.cancel(ending)
        unanswered = bool(re.search(_NO_ANSWER, done.stderr))
        if not done.returncode:
            done.stdout = _job_number(done.stdout, ending)
        # A job may end between the refusal and the question, so it takes two in a row to give up.
        limit, had_nothing = _SUBMIT_LIMIT.search(done.stderr), nothing_to_wait_for
        nothing_to_wait_for = bool(limit and not _could_be_freed(limit[0], words))
        if had_nothing and nothing_to_wait_for:
            sys.exit(
                f"{done.stderr}No job of yours holds this limit, so waiting would not help. "
                "Set an account and a QOS that may submit jobs in slurm/site.yaml."
            )
        return done

    return _patiently(link, attempt)


def _job_number(printed: str, ending: str) -> str:
    """The line of `sbatch --parsable` alone, without what a site's wrapper prints around it."""
    lines = re.findall(r"^\d+(?:;\S+)?$", printed, re.MULTILINE)
    if len(lines) != 1:
        ours = queries.states(ending)
        lines = sorted((n for n in re.findall(r"\d+", printed) if n in ours), key=int)
    return f"{lines[-1]}\n" if lines else printed


def _could_be_freed(limit: str, words: list[str]) -> bool:
    """Whether any job counts towards the submit limit of this name, or Slurm does not say."""
    is_shared = "Grp" in limit or "PerAccount" in limit
    scope = [] if is_shared else [f"--user={os.getuid()}"]
    if limit.startswith("Assoc") or "PerAccount" in limit:
        account = _option(words, "-A") or limits.default_account()
        if not account:
            return False
        scope.append(f"--account={account}")
    elif qos := _option(words, "--qos"):
        scope.append(f"--qos={qos}")
    return queries.table(2, "squeue", "--all", "--noheader", "--format=%i|%T", *scope) != []


def _in_time(link: Link, words: list[str]) -> list[str]:
    asked = _option(words, "-t")
    if not asked.isdecimal() or "--clusters" in words or os.environ.get("SBATCH_CLUSTERS"):
        return words
    place = [_option(words, flag) for flag in ("-p", "-A", "--qos")]
    note = f"limit-{'|'.join(place).encode().hex()[:200]}"
    if not link.read(note):
        shown = _patiently(link, lambda: _run("scontrol", "-a", "-o", "show", "partitions"))
        link.write(note, str(limits.max_minutes(place[0], place[1], place[2], shown.stdout)))
    limit = float(link.read(note))
    if int(asked) <= limit:
        return words
    link.write("news", f"Slurm allows {limit:.0f} minutes there, so longer jobs ask for that.")
    return _with(words, "-t", f"{limit:.0f}")


def _with(words: list[str], flag: str, value: str) -> list[str]:
    at = words.index(flag) + 1
    return [*words[:at], value, *words[at + 1 :]]


def _purpose(command: str) -> str:
    """Such as train_tree-find_rhs1_seed0, from the job that Snakemake's command line names."""
    target = re.search(r"--target-jobs\W+([\w-]+):([\w.,=-]*)", command)
    found = dict(re.findall(r"(\w+)=([^,]+)", target[2])) if target else {}
    labels = {"dataset": "", "model": "", "rhs": "rhs", "p0": "p0=", "seed": "seed"}
    words = [label + found[key] for key, label in labels.items() if key in found]
    return "_".join([target[1] if target else "job", *words])


def _with_gpu_model(link: Link, words: list[str]) -> list[str]:
    model = link.gpu_model
    typed = {"--gpus=1": f"--gpus={model}:1", "--gres=gpu:1": f"--gres=gpu:{model}:1"}
    return [typed.get(word, word) for word in words] if model else words


def _patiently(link: Link, attempt: Callable[[], CompletedProcess[str]]) -> CompletedProcess[str]:
    """Try until Slurm gives an answer that waiting would not change."""
    pause = 1
    while not link.is_stopped:
        done = attempt()
        if not done.returncode or not (cause := _PASSING.search(done.stderr)):
            return done
        link.write("news", f"Waiting until Slurm takes more jobs. It says: {cause[0]}")
        for _ in range(pause):
            time.sleep(0 if link.is_stopped else 1)
        pause = min(2 * pause, 30)
    sys.exit("The workflow was stopped.")


def _run(*command: str, script: str = "") -> CompletedProcess[str]:
    return subprocess.run(
        command,
        input=script,
        capture_output=True,
        text=True,
        errors="replace",
        env=queries.unfiltered(),
    )


def _option(words: list[str], flag: str) -> str:
    """The value of the last `flag VALUE` or `flag=VALUE`."""
    found = ""
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word == flag:
            found = following
        elif word.startswith(f"{flag}="):
            found = word.removeprefix(f"{flag}=")
    return found
