"""What to train, on what, and for how long. docs/training.md lists the keys."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from edgekit.datasets.roles import parse_roles
from edgekit.errors import TrainingError
from edgekit.manifest import NETWORKS, Card, Network, Preset
from edgekit.scoring.scales import OwnScale, as_scale
from edgekit.vision.crops import STRIDE

Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]
Width = Annotated[int, Meta(ge=8, le=512)]
Pixels = Annotated[int, Meta(ge=2 * STRIDE, le=2048, multiple_of=STRIDE)]


class Source(Struct, frozen=True, forbid_unknown_fields=True):
    """One folder of labelled photos."""

    path: str
    credit: str = ""
    finder: Weight | None = None
    """How often the finder sees this folder, relative to the others. By default, the root of its photo count."""
    assessor: Weight | None = None
    paste: Weight = 0
    """How often composites take their leaves from it."""
    backdrop: Weight = 0
    """How often composites take their background from it."""
    label: str | None = None
    """The class of every photo in it."""
    cutouts: str | None = None
    outline_by_model: bool = False
    """Each photo shows one main organ, which the run's assessor outlines for the finder to learn from."""
    unmarked_organs: bool = False
    """Many organs in it have no box, so the finder is hardly punished for finding more."""
    model_labelled: bool = False
    """A model drew its masks, so it only teaches: nothing is tuned or verified on it."""
    foreign: bool = False
    """Its plants are of other crops, which the model learns to call unfamiliar."""


class Schedule(Struct, frozen=True, forbid_unknown_fields=True):
    steps: Annotated[int, Meta(ge=0)] = 3000
    learning_rate: Annotated[float, Meta(gt=0)] = 2e-3
    composites: Share = 0
    """The share of examples that are leaves pasted on other backgrounds."""
    keep: Literal["best", "last"] = "best"
    """Which checkpoint export uses."""


class FinderSchedule(Schedule, frozen=True, forbid_unknown_fields=True):
    batch: Annotated[int, Meta(ge=2)] = 8
    size_px: Pixels = 640
    """The long side of a frame at the close look."""
    min_score: Annotated[float, Meta(gt=0, lt=1)] | None = None
    """From which a box counts. By default, export tunes it."""


class AssessorSchedule(Schedule, frozen=True, forbid_unknown_fields=True):
    batch: Annotated[int, Meta(ge=2)] = 16
    size_px: Pixels = 192


class PaperPreset(Struct, frozen=True, forbid_unknown_fields=True, tag_field="name"):
    """A paper's own network in place of the fast ones. The defaults are the paper's; see docs/papers.md."""

    network: ClassVar[Preset]
    scale: ClassVar[str]
    steps: Annotated[int, Meta(ge=0)] = 0
    """0 leaves the length of the run to `epochs`."""


class XplnetPreset(PaperPreset, frozen=True, tag="xplnet"):
    network: ClassVar[Preset] = "xplnet"
    scale: ClassVar[str] = "ghosal"
    epochs: Count = 30
    patience: Count | None = None
    """The epochs without a better validation score after which training stops."""
    batch: Annotated[int, Meta(ge=2)] = 32
    learning_rate: Annotated[float, Meta(gt=0)] = 1e-3
    size_px: Pixels = 64
    width: Width = 128


class UnetPreset(PaperPreset, frozen=True, tag="unet"):
    network: ClassVar[Preset] = "unet"
    scale: ClassVar[str] = "tusubira"
    epochs: Count = 100
    patience: Count | None = 20
    batch: Count = 4
    learning_rate: Annotated[float, Meta(gt=0)] = 3e-4
    size_px: Pixels = 256
    width: Width = 64


PRESETS: dict[Preset, XplnetPreset | UnetPreset] = {"xplnet": XplnetPreset(), "unet": UnetPreset()}


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    description: str = ""
    card: Card = Card()
    organ: str = "leaf"
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    width: Width = 32
    start: str | None = field(default=None, name="from")
    seed: Annotated[int, Meta(ge=0, lt=1 << 31)] = 0
    classes: tuple[str, ...] = ()
    healthy_class: str = "healthy"
    other_class: str | None = None
    """The class of every label that is not listed, and of any leaf with lesions and no label."""
    scale: str | OwnScale | None = None
    rendered: Share = 0
    """The share of pasted leaves that are rendered, or have rendered lesions."""
    finder: FinderSchedule = FinderSchedule()
    assessor: AssessorSchedule = AssessorSchedule()
    roles: dict[str, str] = {}
    """What the names and colours in the data's labels mark."""
    data: tuple[Source, ...] = ()
    preset: XplnetPreset | UnetPreset | None = None

    def __post_init__(self) -> None:
        as_scale(self.rating_scale)
        parse_roles(self.roles)
        if self.other_class and self.other_class not in self.classes:
            raise ValueError(f"other_class {self.other_class!r} is not among the classes")

    @property
    def knows_its_crop(self) -> bool:
        """Classes without a catch-all name one crop's diseases, and mean nothing on another plant.

        The papers' networks are never taught to tell.
        """
        return self.other_class is None and self.preset is None

    @property
    def rating_scale(self) -> str | OwnScale:
        if self.scale is not None:
            return self.scale
        return self.preset.scale if self.preset else "horsfall-barratt"

    @property
    def networks(self) -> tuple[Network, ...]:
        """Those that a run of this recipe holds."""
        return (self.preset.network,) if self.preset else NETWORKS

    def steps(self, network: Network) -> int:
        return (self.preset or (self.finder if network == "finder" else self.assessor)).steps

    def with_steps(self, steps: int) -> "Recipe":
        """For each network that it trains at all."""
        if self.preset:
            return replace(self, preset=replace(self.preset, steps=steps))
        finder = replace(self.finder, steps=self.finder.steps and steps)
        return replace(self, finder=finder, assessor=replace(self.assessor, steps=self.assessor.steps and steps))


def read_recipe(path: Path) -> Recipe:
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Recipe)
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise TrainingError(f"{path}: {error}") from error
