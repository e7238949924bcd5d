"""What a bundle says about its model. docs/model-format.md describes each key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from edgekit.records import SeverityMethod

FORMAT_VERSION = 2
"""The newest. Only the papers' bundles need it; all others are written as format 1, which older releases open."""

Preset = Literal["xplnet", "unet"]
Network = Literal["finder", "assessor", Preset]
NETWORKS: tuple[Network, ...] = ("finder", "assessor")
"""The fast networks."""
EXPLAINED: tuple[Network, ...] = ("assessor", "xplnet")
"""The networks whose first layer's maps are an output too."""
Precision = Literal["int8", "float"]
PrecisionChoice = Literal["auto", Precision]
Pixels = Annotated[int, Meta(ge=32, le=2048, multiple_of=32)]


class Grade(Struct, frozen=True):
    score: int
    up_to_pct: float
    inclusive: bool = True


class Scale(Struct, frozen=True):
    """A severity gets the first grade whose limit it does not pass."""

    name: str
    grades: tuple[Grade, ...]

    def __post_init__(self) -> None:
        if not self.grades or self.grades[-1].up_to_pct != 100 or not self.grades[-1].inclusive:
            raise ValueError("a scale's last grade must include 100%")


class Explanation(Struct, frozen=True):
    """One value per map of the assessor's first layer."""

    thresholds: tuple[float, ...]
    """Mean + 3 sigma over healthy tissue."""
    gains: tuple[tuple[float, ...], ...]
    """For each class: what a unit of activation above the threshold is worth."""
    top_k: Annotated[int, Meta(ge=1)] = 3


class FinderSpec(Struct, frozen=True):
    size_px: Pixels
    min_score: Annotated[float, Meta(gt=0, lt=1)]


class Limits(Struct, frozen=True):
    """Beyond these, as `vision.quality` gauges them, the model declines to answer. The defaults decline nothing."""

    min_sharpness: float = 0
    min_brightness: float = 0
    max_brightness: float = 255
    min_familiarity: float | None = None
    """None for a model of any crop."""


class AssessorSpec(Struct, frozen=True):
    size_px: Pixels
    lesion_threshold: float
    """On the lesion logit."""
    min_organ_px: int
    """The least long side of a box, in source pixels, that is measured."""
    explanation: Explanation
    limits: Limits = Limits()
    temperature: Annotated[float, Meta(gt=0)] = 1
    """Divides the class logits, so that a confidence is the chance of being right."""


class XplnetSpec(Struct, frozen=True):
    size_px: Pixels
    threshold: float
    """The stress activation threshold: one for all maps of the first layer."""
    full_scale: Annotated[float, Meta(gt=0)]
    """The level of the explanation map that counts as white."""
    top_k: Annotated[int, Meta(ge=1)] = 3


class Card(Struct, frozen=True, forbid_unknown_fields=True):
    """What a user must know before trusting the model."""

    data: str = ""
    not_for: tuple[str, ...] = ()
    caveat: str = ""
    """Repeated by every run."""


class Architecture(Struct, frozen=True):
    """Enough to rebuild the PyTorch networks for fine-tuning."""

    backbone: str
    width: int


class Manifest(Struct, frozen=True, kw_only=True):
    format_version: int = 1
    name: str
    description: str
    organ: str
    classes: tuple[str, ...]
    healthy_class: str | None
    other_class: str | None
    scale: Scale
    architecture: Architecture
    finder: FinderSpec
    assessor: AssessorSpec
    preset: Preset | None = None
    xplnet: XplnetSpec | None = None
    severity_method: SeverityMethod = "lesion_area"
    credits: tuple[str, ...] = ()
    card: Card = Card()
    validation: dict[str, dict[str, float | None]] = {}
    """What export measured on validation data, by precision."""
    sha256: dict[str, str] = {}
    """Of every other file in the bundle."""

    def __post_init__(self) -> None:
        if (self.preset == "xplnet") != (self.xplnet is not None):
            raise ValueError("the xplnet preset and its settings go together")
        if (self.preset == "unet") == bool(self.classes):
            raise ValueError("every model but a UNet needs classes, and a UNet has none")
        explanation = self.assessor.explanation
        # The assessor that outlines leaves for xPLNet has classes of its own.
        classes = len(explanation.gains if self.xplnet else self.classes)
        if [len(row) for row in explanation.gains] != [len(explanation.thresholds)] * classes:
            raise ValueError("the explanation needs one gain per class and threshold")

    @property
    def networks(self) -> tuple[Network, ...]:
        """All that the bundle holds."""
        if self.preset == "unet":
            return ("unet",)
        return (*NETWORKS, "xplnet") if self.xplnet else NETWORKS

    def crop_px(self, network: Network) -> int:
        """The side of the square that any network but the finder takes."""
        return self.xplnet.size_px if self.xplnet and network == "xplnet" else self.assessor.size_px
