"""Slurm's limits on a job's time, and on the number of jobs that may be submitted."""

import getpass
import math
import os
import re
from typing import NamedTuple

from sqoop.pipeline.slurm.queries import ask, table

Row = dict[str, str]


class Place(NamedTuple):
    """Where a job is submitted. Empty names stand for the defaults."""

    partitions: str
    account: str
    qos: str


def max_minutes(partitions: str, account: str, qos: str, listing: str) -> float:
    """The longest job that Slurm will start. It accepts a longer one, and leaves it pending.

    `listing` is what `scontrol` shows of the partitions.
    """
    found = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in listing.splitlines()]
    chosen = [
        partition
        for partition in found
        if partition.get("PartitionName") in partitions.split(",")
        or (not partitions and partition.get("Default") == "YES")
    ]
    whose = [f"user={getpass.getuser()}", f"account={account or _default_account()}"]
    columns = "Partition,MaxWall,DefaultQOS,QOS"
    associations = _accounts(columns, "association", *whose, *_on_this_cluster())
    every_qos = {row["Name"]: row for row in _accounts("Name,MaxWall,Flags", "qos")}
    limits = [_limit(partition, associations, every_qos, qos) for partition in chosen] or [math.inf]
    # A job has to fit only one of its partitions, unless the site demands that it fits them all.
    return min(limits) if _setting("EnforcePartLimits") == "ALL" else max(limits)


def could_be_freed(limit: str, place: Place) -> bool:
    """Whether any job counts towards the submit limit of this name, or Slurm does not say."""
    is_shared = "Grp" in limit or "PerAccount" in limit
    scope = [] if is_shared else [f"--user={os.getuid()}"]
    if limit.startswith("Assoc") or "PerAccount" in limit:
        if not (account := place.account or _default_account()):
            return False
        scope.append(f"--account={account}")
    elif place.qos:
        scope.append(f"--qos={place.qos}")
    return table(2, "squeue", "--all", "--noheader", "--format=%i|%T", *scope) != []


def _default_account() -> str:
    """The user's default account on this cluster. Empty if there is none."""
    whose = ["onlydefaults", f"user={getpass.getuser()}", *_on_this_cluster()]
    return next((row["Account"] for row in _accounts("Account", "association", *whose)), "")


def _on_this_cluster() -> list[str]:
    """A condition for sacctmgr, which otherwise answers for every cluster of its database."""
    name = _setting("ClusterName")
    return [f"cluster={name}"] if name else []


def _setting(key: str) -> str:
    """A value of the cluster's configuration. Empty if Slurm does not answer."""
    found = re.search(rf"^{key}\s*= (\S+)", ask("scontrol", "show", "config") or "", re.M)
    return found[1] if found else ""


def _limit(partition: Row, associations: list[Row], every_qos: dict[str, Row], qos: str) -> float:
    """Of the limits in the accounts, Slurm takes the first that is set, and not the least."""
    own = [row for row in associations if row["Partition"] in (partition["PartitionName"], "")]
    association = max(own, key=lambda row: row["Partition"], default={})
    allowed = association.get("QOS", "")
    name = qos or association.get("DefaultQOS") or ("normal" if "," in allowed else allowed)
    of_job, of_partition = every_qos.get(name, {}), every_qos.get(partition.get("QoS", ""), {})
    flags = of_job.get("Flags", "")
    order = [of_job, of_partition] if "OverPartQOS" in flags else [of_partition, of_job]
    wall = next((row["MaxWall"] for row in [*order, association] if row.get("MaxWall")), "")
    ceiling = "" if "PartitionTimeLimit" in flags else partition.get("MaxTime", "")
    return min(_minutes(wall), _minutes(ceiling))


def _accounts(columns: str, *what: str) -> list[Row]:
    """The rows that `sacctmgr show` gives. A cluster that keeps no accounts has none."""
    names = columns.split(",")
    words = ["--noheader", "--parsable2", "show", *what, f"format={columns}"]
    return [dict(zip(names, r, strict=True)) for r in table(len(names), "sacctmgr", *words) or []]


def _minutes(text: str) -> float:
    match = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):\d+", text)
    if not match:
        return math.inf
    days, hours, minutes = (int(number or 0) for number in match.groups())
    return (days * 24 + hours) * 60 + minutes or math.inf
