"""The settings of data, training and execution.

The defaults are the paper's protocol, and they are frozen: a run's name hashes only what differs
from them, so changing one would silently give stored runs another meaning.
"""

from dataclasses import asdict, dataclass, field
from functools import cached_property

from sqoop.storage import Json, digest
from sqoop.study.fields import changed, refuse, setting

GENERATOR_REVISION = 1
ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ1234567890"
USUAL = "usual"  # the split that `rhs` alone describes
MAX_EXAMPLES = 20_000_000
RELATIONS = ("left_of", "right_of", "above", "below")
INPUTS = ("pixels", "objects")  # what a model is given of a scene
TILE = 10  # the side of a glyph's tile, in pixels


@dataclass(frozen=True)
class DataSettings:
    rhs: int = setting(1, 1)
    seed: int = setting(0, 0, 2**31)
    symbols: int = setting(36, 3, 36)
    objects: int = setting(5, 2, 16)
    image_size: int = setting(64, 16, 256)
    min_gap: int = setting(5, 1, 64)
    collision: str = setting("rotated", choices=("rotated", "tile"))
    distractors: str = setting("released", choices=("released", "appendix", "distinct"))
    placement: str = setting("released", choices=("released", "neighbours"))
    pairs: str = setting("released", choices=("released", "random"))
    held_out: str = setting("all", choices=("all", "half"))
    train_examples: int = setting(1_000_000, 2, MAX_EXAMPLES)
    test_per_question: int = setting(10, 1, 1000)
    val_examples: int = setting(1000, 2, 1_000_000)
    # A split of the user's own is known by its rules, as `Split.text` spells them, not by its name.
    split: str = setting(USUAL, compare=False)
    split_rules: str = ""
    # A dataset that is read, not generated, is known by its content. Its path is free to change.
    source: str = field(default="", compare=False)
    source_digest: str = ""
    revision: int = GENERATOR_REVISION

    @property
    def changes(self) -> dict[str, object]:
        return changed(self, DataSettings(revision=self.revision))

    @cached_property
    def name(self) -> str:
        return f"rhs{self.rhs}-{digest([self.revision, self.changes])[:10]}"

    def to_json(self) -> Json:
        """The split's keys are left out for the usual split, so its files keep their bytes."""
        unsaid = () if self.split_rules else ("split", "split_rules")
        return {key: value for key, value in asdict(self).items() if key not in unsaid}

    def input_shape(self, input: str) -> tuple[int, int]:
        """The channels and the side of what a model is given."""
        return (3, self.image_size) if input == "pixels" else (self.symbols + 2, self.objects)

    def check(self, rhs_path: str = "data.rhs") -> None:
        """Refuse settings that are each valid but impossible together."""
        if self.rhs >= self.symbols:
            refuse(
                rhs_path,
                f"{self.symbols} symbols give each X only {self.symbols - 1} partners, not "
                f"{self.rhs}. Lower rhs or raise data.symbols.",
            )
        self.check_scenes("data")
        if self.split_rules and self.held_out == "half":
            refuse(
                "data.held_out", f"must be all with the split {self.split}, which says what tests."
            )
        if self.val_examples % 2:
            refuse("data.val_examples", "must be even, so that exactly half the answers are yes.")
        if self.held_out == "half" and self.test_per_question % 2:
            refuse("data.test_per_question", "must be even when data.held_out is half.")
        least = 2 * len(RELATIONS) * self.symbols * self.rhs
        if self.train_examples < least:
            refuse(
                "data.train_examples",
                f"rhs {self.rhs} needs at least {least:,}: a yes and a no for every question.",
            )

    def check_scenes(self, path: str) -> None:
        if self.objects < 4 and self.placement == "released":
            refuse(
                f"{path}.objects",
                f"the released placement needs at least 4, not {self.objects}: X, Y and two near "
                "misses. For fewer, set placement to neighbours.",
            )


@dataclass(frozen=True)
class TrainingSettings:
    """`steps`, `batch_size` and `clip_norm` have a default per model, in the catalogue."""

    input: str = setting("pixels", choices=INPUTS)
    steps: int = setting(200_000, 1, 100_000_000)
    batch_size: int = setting(64, 2, 8192)
    optimizer: str = setting("adam", choices=("adam", "adamw"))
    lr: float = setting(1e-4, exclusive=True)
    schedule: str = setting("constant", choices=("constant", "cosine"))
    warmup_steps: int = setting(0, 0, 100_000_000)
    structure_lr: float = setting(1e-3)
    beta1: float = setting(0.9, 0, 1, exclusive=True)
    beta2: float = setting(0.999, 0, 1, exclusive=True)
    eps: float = setting(1e-10, exclusive=True)
    weight_decay: float = setting(0.0)
    clip_norm: float = setting(0.0)
    validate_every: int = setting(1000, 1, 100_000)
    select_from: int = setting(0, 0, 100_000_000)
    train_probe: int = setting(1024, 1, 1_000_000)


@dataclass(frozen=True)
class Execution:
    """How runs are carried out. Nothing here is part of a run's identity."""

    path: str = setting("auto", choices=("auto", "plain", "fast"))
    precision: str = setting("auto", choices=("auto", "fp32", "bf16"))
    device: str = setting("auto", choices=("auto", "cpu", "cuda"))
    threads: int = setting(0, 0, 256)  # 0 stands for the cores that the run is given
    checkpoint_seconds: float = setting(120.0)
    keep_checkpoints: bool = setting(False)
    allow_cpu: bool = setting(False)
    tensorboard: bool = setting(False)
