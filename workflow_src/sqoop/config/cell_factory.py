"""Resolve a study's `data`, `training`, `every_model`, `models` and `variants` into cells.

Later wins: the frozen defaults, the study-wide sections, the section of the model that this one is
`like`, the model's own section, the variant, the axes. What is typed on the command line has been
laid over the sections by `precedence.py`.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from sqoop.config.model_section import read_models, read_value
from sqoop.config.split_section import SplitSection
from sqoop.config.training_section import read_training, resolve_training
from sqoop.errors import suggest
from sqoop.storage import Json
from sqoop.store.data_digest import digest_of_named_source
from sqoop.store.folders import Store
from sqoop.study.axes import column
from sqoop.study.catalogue import PAPERS_MODELS
from sqoop.study.fields import Field, fields_of, join, mapping, read_label, read_section, refuse
from sqoop.study.runs import Cell, ModelSettings
from sqoop.study.settings import DataSettings

DATA_FIELDS = fields_of(DataSettings) | {"source": Field("")}


@dataclass(frozen=True)
class Variant:
    options: Json
    training: Json
    data: Json

    @property
    def keys(self) -> frozenset[str]:
        """The dotted keys of the settings that it changes."""
        sections = {"model": self.options, "training": self.training, "data": self.data}
        return frozenset(f"{name}.{key}" for name, section in sections.items() for key in section)


class CellFactory:
    def __init__(self, raw: Json, store: Store) -> None:
        self._store = store
        self.data = DataSettings(**read_section(raw.get("data"), DATA_FIELDS, "data"))
        self.splits = SplitSection(raw.get("splits"))
        self.training = read_training(raw.get("training"), "training")
        self.models = read_models(raw)
        self.options = dict.fromkeys(k for each in self.models.values() for k in each.model.options)
        self.variants = dict.fromkeys(("", "default"), Variant({}, {}, {})) | {
            read_label(name, "variants"): _read_variant(section, self.options, f"variants.{name}")
            for name, section in mapping(raw.get("variants"), "variants").items()
        }
        self._datasets: dict[DataSettings, DataSettings] = {}

    @property
    def own_models(self) -> list[str]:
        return [name for name, entry in self.models.items() if entry.model.is_own]

    def cell(self, name: str, axes: Json, variant: str = "", path: str = "") -> Cell:
        """`axes` holds settings by dotted key, as they were typed under `path`."""
        entry, change = self.models[name], self.variants[variant]
        model, data = entry.model, replace(self.data, **change.data)
        training = self.training | entry.training | change.training
        options = {
            key: _read_option(model, key, value, f"variants.{variant}.{key}")
            for key, value in change.options.items()
        }
        for dotted, value in axes.items():
            (section, _, key), where = dotted.partition("."), join(path, column(dotted))
            if section == "model":
                options[key] = _read_option(model, key, value, where)
            elif section == "data":
                data = replace(data, **{key: fields_of(DataSettings)[key].read(value, where)})
            else:
                training |= read_training({key: value}, join(path, section))
        if not model.spec and "steps" not in training:
            self._refuse_unusual_steps(model)
        model = replace(model, options=model.options | options)
        data = self._dataset(data, path, "data.rhs" in axes)
        cell = Cell(data, model, resolve_training(model.default_training, training, data.rhs))
        channels, side = cell.input_shape
        model.check(side)
        model.arguments(channels)  # This refuses an option that the constructor would not get.
        return cell

    def _dataset(self, given: DataSettings, path: str, lists_rhs: bool) -> DataSettings:
        data = self.splits.apply(given)
        if lists_rhs and data.rhs != given.rhs:
            refuse(
                join(path, "rhs"),
                f"is {given.rhs}, but the split {data.split} lists its pairs, and their rhs is "
                f"{data.rhs}. Remove rhs from these cells.",
            )
        if data not in self._datasets:
            data.check(join(path, "rhs"))
            self._datasets[data] = _identify(data, self._store) if data.source else data
        return self._datasets[data]

    def _refuse_unusual_steps(self, model: ModelSettings) -> None:
        """Refuse the default steps in a study that sets steps for most of the paper's models."""
        timed = [name for name in PAPERS_MODELS if "steps" in self.models[name].training]
        if 2 * len(timed) > len(PAPERS_MODELS):
            refuse(
                f"models.{model.name}.training.steps",
                "is missing. This study gives each model its own steps, and yours would train for "
                f"{model.default_training.steps:,}. Set them, or say which model it is `like`.",
            )


def _read_option(model: ModelSettings, key: str, value: object, path: str) -> object:
    if key not in model.options:
        refuse(path, f"{model.name} has no such option. {suggest(key, model.options)}")
    return read_value(model, key, value, path)


def _read_variant(raw: object, options: Json, path: str) -> Variant:
    """Its options are checked when it meets a model, since their types are the model's."""
    section = mapping(raw, path)
    training = read_training(section.pop("training", None), f"{path}.training")
    # A user's model may have an option that is called `data`, and that is never a mapping.
    given = section.pop("data") if isinstance(section.get("data"), dict) else None
    data = read_section(given, fields_of(DataSettings), f"{path}.data")
    if any(key not in options for key in section):
        mapping(section, path, [*options, "training", "data"])
    return Variant(section, training, data)


def _identify(data: DataSettings, store: Store) -> DataSettings:
    for key in data.changes.keys() - {"rhs"}:
        refuse(
            f"data.{key.removesuffix('_rules')}",
            "has no effect on a dataset read from data.source. Remove one.",
        )
    source = Path(data.source.replace("{rhs}", str(data.rhs)))
    digest = digest_of_named_source(source, store, "data.source")
    return replace(data, source=str(source), source_digest=digest)
