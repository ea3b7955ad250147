"""The errors of rules that never compare X with Y, from the datasets' records."""

import math
import statistics
from collections.abc import Iterable
from pathlib import Path

from pandas import DataFrame

from sqoop.analysis.records import Records
from sqoop.data.shortcuts import DISTRACTORS, SHORTCUTS
from sqoop.study.axes import heading
from sqoop.study.fields import fields_of
from sqoop.study.settings import DataSettings


def best_shortcut(datasets: Iterable[DataSettings], records: Records) -> float | None:
    """The lowest error of any shortcut, in percent, averaged over the datasets with a record."""
    found = filter(None, map(records.dataset, set(datasets)))
    best = [max(record.shortcut_accuracy.values()) for record in found]
    return 100 - 100 * statistics.fmean(best) if best else None


def _differences(datasets: Iterable[DataSettings]) -> dict[str, str]:
    """For each dataset's name, its settings in words. Rhs and what all share are left out."""
    keys = [key for key in fields_of(DataSettings) if key != "rhs"]
    settings = {
        data.name: {key: getattr(data, key) for key in keys} | {"source": Path(data.source).name}
        for data in datasets
    }
    varying = DataFrame(settings.values()).nunique() > 1
    words = {key: heading(f"data.{key}") for key in varying.index[varying]}
    return {
        name: ", ".join(f"{word} {own[key]}" for key, word in words.items() if own[key] != "")
        for name, own in settings.items()
    }


def shortcuts_table(records: Records) -> DataFrame:
    """A row for each dataset, `distractors` mode and shortcut. The error is NaN if not run."""
    lines, settings = [], _differences(records.study.datasets.values())
    for data in sorted(records.study.datasets.values(), key=lambda data: data.rhs):
        only = "neighbours" if data.placement == "neighbours" else ""
        only = "as read" if data.source_digest else only
        record, own = records.dataset(data), only or data.distractors
        modes = record.other_distractors | {own: record.shortcut_accuracy} if record else {}
        for mode in [own] if only else DISTRACTORS:
            scores = modes.get(mode, {})
            best = max(scores, key=scores.__getitem__, default=None)
            lines += [
                {"rhs": data.rhs, "distractors": mode, "in_study": mode == own, "shortcut": name}
                | {"test_error_pct": 100 - 100 * scores.get(name, math.nan)}
                | {"best": best and name == best, "dataset": data.name}
                | {"settings": settings[data.name]}
                for name in SHORTCUTS
            ]
    return DataFrame(lines)
