"""A cell is resolved settings; a run is a cell and a seed. Equal settings mean the same name."""

import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from sqoop.storage import Json, digest
from sqoop.study.axes import dotted
from sqoop.study.catalogue import MODELS
from sqoop.study.fields import changed, fields_of, pick, read_section, refuse, with_tuples
from sqoop.study.model_spec import ModelSpec
from sqoop.study.settings import DataSettings, TrainingSettings

FIRST_REPLICATION_SEED = 10_000  # a study's own seeds lie below it
_IN_NAMES = ("model.cells", "model.dim", "model.control", "training.weight_decay")  # if changed


@dataclass(frozen=True)
class ModelSettings:
    """A built-in model, one that is `like` a built-in one, or a user's class that is like none."""

    name: str
    options: dict[str, Any]
    revision: int
    own_class: str = ""  # module:Class, if the code is the user's
    folder: str = field(default="", compare=False)  # where to look for that module first
    # Digests of code that the user vouches for as computing the same.
    same_code: tuple[str, ...] = field(default=(), compare=False)
    like: str = ""  # the built-in model that it inherits from
    like_revision: int = 0  # of that model

    @classmethod
    def of(cls, name: str, options: object = None, path: str = "model") -> "ModelSettings":
        """A built-in model, with `options` checked and laid over its defaults."""
        name = pick(name, MODELS, path)
        spec = MODELS[name]
        return cls(name, spec.defaults | read_section(options, spec.options, path), spec.revision)

    @classmethod
    def from_json(cls, content: Json) -> "ModelSettings":
        model = cls(**with_tuples(content))
        return replace(model, options=model.defaults | model.options)

    def to_json(self) -> Json:
        unsaid = () if self.like else ("like", "like_revision")
        return {key: value for key, value in asdict(self).items() if key not in unsaid}

    @property
    def is_own(self) -> bool:
        """Whether the study defines it."""
        return bool(self.own_class or self.like)

    @property
    def built_in(self) -> str:
        """The name of the built-in model that it is, or is like. Empty if there is none."""
        return self.like if self.is_own else self.name

    @property
    def spec(self) -> ModelSpec | None:
        return MODELS[self.built_in] if self.built_in else None

    @property
    def target(self) -> str:
        return self.own_class or MODELS[self.built_in].target

    @property
    def label(self) -> str:
        return self.name if self.is_own else MODELS[self.name].label

    @property
    def defaults(self) -> dict[str, object]:
        return self.spec.defaults if self.spec else {}

    @property
    def default_training(self) -> TrainingSettings:
        return self.spec.training if self.spec else TrainingSettings()

    @property
    def changes(self) -> dict[str, Any]:
        defaults = self.defaults.items()
        return {key: value for key, value in self.options.items() if (key, value) not in defaults}

    @property
    def has_modules(self) -> bool:
        """Whether it is an NMN or MAC, or like one, and so can be looked inside."""
        return bool(self.spec and self.spec.has_modules)

    def require_modules(self, path: str) -> None:
        if not self.has_modules:
            refuse(
                path,
                f"{self.name} has no modules to look inside. Name an NMN, MAC, or a model that is "
                "`like` one of them.",
            )

    def arguments(self, channels: int) -> dict[str, Any]:
        """What the constructor is given, besides `words` and `image_size`.

        An option is refused if it contradicts the built-in model's name or the input's channels.
        """
        implied: dict[str, Any] = dict(self.spec.fixed) if self.spec else {}
        if self.spec or channels != 3:
            implied["channels"] = channels
        for key, value in implied.items():
            if self.options.get(key, value) != value:
                cause = "its input" if key == "channels" else f"`like: {self.like}`"
                refuse(
                    f"models.{self.name}.{key}",
                    f"is {self.options[key]}, but {cause} sets it to {value}. Change {cause}, or "
                    "give your option another name and pass it on in your constructor.",
                )
        return self.options | implied

    def check(self, image_size: int) -> None:
        """Refuse options that are each valid but impossible together."""
        if not self.spec:
            return
        options, path = self.options, f"models.{self.name}"
        pools, layers = options["stem_pools"], options["stem_layers"]
        if pools and max(pools) > layers:
            refuse(f"{path}.stem_pools", f"names layer {max(pools)}, but stem_layers is {layers}.")
        if image_size >> len(pools) < 1:
            refuse(f"{path}.stem_pools", f"pools a side of {image_size} away. Pool less often.")
        for key, problem in self.spec.conflicts(options).items():
            refuse(f"{path}.{key}", problem)


@dataclass(frozen=True)
class Cell:
    data: DataSettings
    model: ModelSettings
    training: TrainingSettings

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Every setting, by dotted key."""
        data = {key: getattr(self.data, key) for key in fields_of(DataSettings)}
        return dotted(data=data, model=self.model.options, training=vars(self.training))

    @cached_property
    def changes(self) -> dict[str, Any]:
        """Every setting that is not at its frozen default, by dotted key."""
        training = changed(self.training, self.model.default_training)
        return dotted(data=self.data.changes, model=self.model.changes, training=training)

    @cached_property
    def name(self) -> str:
        model = self.model
        identity = [model.name, model.own_class, model.revision, self.data.revision, self.changes]
        identity += [model.like, model.like_revision] if model.like else []
        hints = {"p0": self.settings.get("model.p0")}
        hints |= {key.partition(".")[2]: self.changes.get(key) for key in _IN_NAMES}
        words = [model.name, f"rhs{self.data.rhs}"]
        words += [f"{key}_{value}"[:24] for key, value in hints.items() if value is not None]
        name = re.sub(r"[^\w.-]", "", "-".join([*words, digest(identity)[:10]]), flags=re.ASCII)
        return name.lstrip("-.")  # else it would pass for an option or a hidden folder

    @property
    def input_shape(self) -> tuple[int, int]:
        return self.data.input_shape(self.training.input)

    def to_json(self, paths: bool = False) -> Json:
        """The settings in full. `paths` adds what only holds on this machine."""
        content = asdict(self) | {"data": self.data.to_json(), "model": self.model.to_json()}
        if not paths:
            del content["data"]["source"], content["model"]["folder"], content["model"]["same_code"]
        return content

    @classmethod
    def from_json(cls, content: Json) -> "Cell":
        return cls(
            DataSettings(**content["data"]),
            ModelSettings.from_json(content["model"]),
            TrainingSettings(**content["training"]),
        )


@dataclass(frozen=True)
class Run:
    cell: Cell
    seed: int

    @property
    def name(self) -> str:
        return f"{self.cell.name}/seed{self.seed}"
