"""A model's card: what it learned from, how well it did, and where it should not be used."""

import math
from pathlib import Path

import msgspec

from edgekit.bundle import SHIPPED, Bundle
from edgekit.manifest import Limits

TEST_RESULTS = SHIPPED / "test-results.json"
"""Written by benchmarks/accuracy.py, and keyed by each bundle's hash, so that no other weights can claim them."""
LEAST_FINDABLE_PX = 16
"""An organ's length at the finder's input. Training shows it hardly any that are shorter."""
EXAMPLE_ORGAN_M = 0.08
EXAMPLE_FRAME_PX = 1920
EXAMPLE_VIEW_DEG = 70
CAPTIONS = {
    "accuracy": "share of labels right",
    "mean_iou": "mean IoU",
    "severity_ccc": "severity CCC",
    "severity_mae": "severity error, points",
    "mild_severity_mae": "error under 10% severity",
    "box_ap50": "box AP50",
}


class Figure(msgspec.Struct, frozen=True):
    data: str
    name: str
    value: float
    interval: tuple[float, float] | None = None


class ModelCard(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    sha256: str
    description: str
    organ: str
    classes: tuple[str, ...]
    scale: str
    caveat: str
    data: str
    credits: tuple[str, ...]
    not_for: tuple[str, ...]
    figures: list[Figure]
    figures_split: str
    """`test`, or else `val`, which also tuned the model and so flatters it."""
    limits: Limits
    min_organ_px: int
    min_organ_px_in_video: int | None
    """In 1080p, which the finder sees reduced."""
    max_height_m: float | None
    """Of a 1080p camera with a 70 degree view, above an organ 8 cm long. Both are None without a finder."""


def model_card(model: str | Path) -> ModelCard:
    """Of a shipped model by name, or a bundle by path."""
    bundle = Bundle.open(model)
    manifest = bundle.manifest
    tested = msgspec.json.decode(TEST_RESULTS.read_bytes(), type=dict[str, list[Figure]]).get(bundle.sha256)
    validation = manifest.validation.get("int8") or manifest.validation.get("float", {})
    has_finder = "finder" in manifest.networks
    if not has_finder:  # its one box is the whole photo
        validation = {name: value for name, value in validation.items() if name != "box_ap50"}
    least_px = manifest.assessor.min_organ_px
    in_video = max(least_px, math.ceil(LEAST_FINDABLE_PX * EXAMPLE_FRAME_PX / manifest.finder.size_px))
    focal_px = EXAMPLE_FRAME_PX / 2 / math.tan(math.radians(EXAMPLE_VIEW_DEG / 2))
    return ModelCard(
        name=manifest.name,
        sha256=bundle.sha256,
        description=manifest.description,
        organ=manifest.organ,
        classes=manifest.classes,
        scale=manifest.scale.name,
        caveat=manifest.card.caveat,
        data=manifest.card.data,
        credits=manifest.credits,
        not_for=manifest.card.not_for,
        figures=tested
        or [
            Figure("its own data", CAPTIONS.get(name, name), value)
            for name, value in validation.items()
            if value is not None
        ],
        figures_split="test" if tested else "val",
        limits=manifest.assessor.limits,
        min_organ_px=least_px,
        min_organ_px_in_video=in_video if has_finder else None,
        max_height_m=math.floor(10 * focal_px * EXAMPLE_ORGAN_M / in_video) / 10 if has_finder else None,
    )
