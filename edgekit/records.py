"""The values that every layer shares."""

from dataclasses import dataclass, field, fields
from datetime import datetime, timezone
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs return loosely typed arrays, so these aliases name the content and leave the dtype open.
Image = NDArray[Any]
"""Height x width x 3, uint8, upright, in OpenCV's blue-green-red order."""
Mask = NDArray[Any]
"""Height x width, uint8 or bool."""
Array = NDArray[Any]
Boxes = NDArray[np.float32]
"""N x 4: left, top, right, bottom, in pixels."""
Box = tuple[int, int, int, int]
"""Left, top, right, bottom, in pixels; right and bottom are exclusive."""

BACKGROUND, HEALTHY, LESION = 0, 1, 2

Status = Literal["measured", "unknown", "failed"]
SeverityMethod = Literal["lesion_area", "explanation"]


@dataclass(frozen=True, slots=True)
class Organ:
    """One leaf or root slice as the networks saw it. The three pictures all cover `window_xyxy`, stretched square."""

    box_xyxy: Box
    window_xyxy: Box
    finder_score: float
    label: str | None
    confidence: float | None
    severity_pct: float
    score: int
    lesion_count: int
    area_px: int
    crop: Image
    mask: Mask
    """BACKGROUND, HEALTHY or LESION for each pixel of the crop."""
    explanation: Mask
    """0 (like a healthy leaf) to 255, at the first layer's resolution, which may be lower than the crop's."""
    reason: str | None = None
    """Why there is no label: `unfamiliar`."""
    severity_method: SeverityMethod = "lesion_area"
    largest_lesion_pct: float | None = None
    central_lesion_pct: float | None = None
    sharpness: float = 1.0
    """Higher for a crisper view of the same organ."""


@dataclass(frozen=True, slots=True)
class Declined:
    """An organ that was found, but cannot be measured in this view."""

    box_xyxy: Box
    reason: str


@dataclass(frozen=True, slots=True)
class Findings:
    """All that one frame holds."""

    organs: list[Organ]
    """Largest first."""
    declined: list[Declined]
    capped: bool
    """Whether the finder reached its limit, so that more organs may be present."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """One row of a survey. What is not known is None, never 0; docs/survey-format.md explains each key."""

    run_id: str
    organ_id: str
    views: int = 0
    source: str
    frame: int | None = None
    frame_time_s: float | None = None
    time_utc: datetime | None = None
    time_source: str | None = None
    lat: float | None = None
    lon: float | None = None
    position_source: str | None = None
    position_kind: str | None = None
    fix_quality: int | None = None
    accuracy_m: float | None = None
    plot_id: str | None = None
    plot_source: str | None = None
    plant_id: str | None = None
    root_id: str | None = None
    slice_id: str | None = None
    status: Status
    reason: str | None = None
    label: str | None = None
    confidence: float | None = None
    severity_pct: float | None = None
    severity_method: str | None = None
    score: int | None = None
    lesion_count: int | None = None
    largest_lesion_pct: float | None = None
    central_lesion_pct: float | None = None
    area_px: int | None = None
    area_cm2: float | None = None
    box_xyxy: Box | None = None
    finder_score: float | None = None
    capped: bool = False
    organ: Organ | None = field(default=None, repr=False, compare=False)
    """The crop, mask and explanation, on measured rows from `Scout.assess`. A survey stores its own."""

    def to_dict(self) -> dict[str, Any]:
        """The row as JSON values, without its pictures."""
        row = {key: getattr(self, key) for key in OBSERVATION_KEYS}
        row["time_utc"] = utc_text(self.time_utc)
        row["box_xyxy"] = None if self.box_xyxy is None else list(self.box_xyxy)
        return row


OBSERVATION_KEYS = tuple(key.name for key in fields(Observation) if key.name != "organ")


def utc_text(time: datetime | None) -> str | None:
    """A time as GeoPackage spells it: 2026-03-18T13:28:19.600Z."""
    if time is None:
        return None
    return time.astimezone(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
