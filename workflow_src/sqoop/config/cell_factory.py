"""Resolve a study's `data`, `training`, `every_model`, `models` and `variants` into cells.

Later wins: the frozen defaults, the study-wide sections, the section of the model that this one is
`like`, the model's own section, the variant, the axes. What is typed on the command line has been
laid over the sections by `precedence.py`.
"""

from dataclasses import replace
from pathlib import Path

from sqoop.config.forms import ANYTHING, Form, Forms, named, read_later, section
from sqoop.config.model_section import MODEL_SECTIONS, OPTIONS, read_models, read_value
from sqoop.config.split_section import SPLIT, SplitSection
from sqoop.config.training_section import INNER_TRAINING, TRAINING, TRAINING_KEYS, resolve_training
from sqoop.errors import suggest
from sqoop.storage import Json
from sqoop.store.data_digest import digest_of_named_source
from sqoop.store.folders import Store
from sqoop.study.axes import column, dotted
from sqoop.study.catalogue import PAPERS_MODELS
from sqoop.study.fields import TEXT, fields_of, join, mapping, read_label, refuse
from sqoop.study.runs import Cell, ModelSettings
from sqoop.study.settings import DataSettings, TrainingSettings

_DATA_FIELDS = fields_of(DataSettings)
_DATA = section(_DATA_FIELDS)
AXES: Forms = dotted(data=_DATA_FIELDS, model=OPTIONS, training=TRAINING_KEYS)
# A variant's options are read when it meets a model, since their types are the model's.
_VARIANT_KEYS: dict[str, Form] = {key: read_later(form.schema) for key, form in OPTIONS.items()}
_VARIANT_KEYS |= {"training": INNER_TRAINING, "data": read_later(_DATA.schema)}
CELL_KEYS = {
    "data": section(_DATA_FIELDS | {"source": TEXT}),
    "training": TRAINING,
    "every_model": section(OPTIONS),
    "models": MODEL_SECTIONS,
    "variants": section({}, others=section(_VARIANT_KEYS, others=ANYTHING)),
    "splits": named(SPLIT),
}


class CellFactory:
    """Makes cells from the sections of a merged study that `CELL_KEYS` declares."""

    def __init__(self, raw: Json, store: Store) -> None:
        given = {key: form.read(raw.get(key), key) for key, form in CELL_KEYS.items()}
        self._store, self._training = store, given["training"]
        self.data = DataSettings(**given["data"])
        self.splits = SplitSection(given["splits"])
        self.models = read_models(given["models"], given["every_model"])
        options = dict.fromkeys(key for each in self.models.values() for key in each.model.options)
        self.axes = list(dotted(data=_DATA_FIELDS, model=options, training=TRAINING_KEYS))
        self.variants = {
            read_label(name, "variants"): _by_section(each, options, f"variants.{name}")
            for name, each in ({"": {}, "default": {}} | given["variants"]).items()
        }
        self._datasets: dict[DataSettings, DataSettings] = {}

    def cell(self, name: str, axes: Json, variant: str = "", path: str = "") -> Cell:
        """The cell of a model. `axes` holds settings by dotted key, as typed under `path`."""
        entry, change = self.models[name], self.variants[variant]
        model, data = entry.model, replace(self.data, **change["data"])
        training = self._training | entry.training | change["training"]
        options = {
            key: _read_option(model, key, value, f"variants.{variant}.{key}")
            for key, value in change["model"].items()
        }
        for axis, value in axes.items():
            (group, _, key), where = axis.partition("."), join(path, column(axis))
            if group == "model":
                options[key] = _read_option(model, key, value, where)
            elif group == "data":
                data = replace(data, **{key: _DATA_FIELDS[key].read(value, where)})
            else:
                training |= TRAINING.read({key: value}, join(path, group))
        if not model.spec and "steps" not in training:
            self._refuse_unusual_steps(model)
        model = replace(model, options=model.options | options)
        data = self._dataset(data, path, "data.rhs" in axes)
        cell = Cell(data, model, resolve_training(model.default_training, training, data.rhs))
        channels, side = cell.input_shape
        model.check(side)
        model.arguments(channels)  # This refuses an option that the constructor would not get.
        return cell

    def cell_made_elsewhere(self, name: str, axes: Json, path: str) -> Cell:
        """The cell of a file of predictions. Of the `axes`, only those of the data apply."""
        changes = {
            key: form.read(axes[f"data.{key}"], join(path, column(f"data.{key}")))
            for key, form in _DATA_FIELDS.items()
            if f"data.{key}" in axes
        }
        data = self._dataset(replace(self.data, **changes), path, "data.rhs" in axes)
        return Cell(data, ModelSettings(name, {}, 0, own_class="elsewhere"), TrainingSettings())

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


def _by_section(variant: Json, options: Json, path: str) -> dict[str, Json]:
    """A variant's changes to `model`, `training` and `data`."""
    own, data = {key: value for key, value in variant.items() if key != "training"}, {}
    # A user's model may have an option that is called `data`, and that is never a mapping.
    if isinstance(own.get("data"), dict):
        data = _DATA.read(own.pop("data"), f"{path}.data")
    mapping(own, path, [*options, "training", "data"])
    return {"model": own, "training": variant.get("training", {}), "data": data}


def _identify(data: DataSettings, store: Store) -> DataSettings:
    """The settings of a dataset that is read from disk, with the digest of its content."""
    for key in data.changes.keys() - {"rhs"}:
        refuse(
            f"data.{key.removesuffix('_rules')}",
            "has no effect on a dataset read from data.source. Remove one.",
        )
    source = Path(data.source.replace("{rhs}", str(data.rhs)))
    digest = digest_of_named_source(source, store, "data.source")
    return replace(data, source=str(source), source_digest=digest)
