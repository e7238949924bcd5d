"""What live scouting tells whoever watches it, such as `edgekit.reporting.live.LiveView`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from edgekit.geo.feed import FeedStatus
from edgekit.geo.fix import DIFFERENTIAL, RTK_FIXED, RTK_FLOAT
from edgekit.records import Array, Box, Declined, Image, Observation, Organ

Result = Organ | Declined | Observation | None

_FIXES: dict[int | None, str] = {DIFFERENTIAL: "differential fix", RTK_FIXED: "RTK fixed", RTK_FLOAT: "RTK float"}


@dataclass(frozen=True, slots=True, kw_only=True)
class LiveState:
    frames_per_s: float | None = None
    dropped_frames: int = 0
    delay_s: float | None = None
    """From the arrival of the frame that was just dealt with to its result."""
    gps: str = "no receiver"
    """In a few words, such as `RTK fixed` or `no fix for 12 s`."""
    has_position: bool = False
    """Whether rows now get a position. If not, the page marks `gps` as a warning."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Shown in this order under these names, such as `measured`, `unknown` and `failed`."""


class Monitor(Protocol):
    """Called on the path of the frames, so each method must return at once."""

    def show(self, camera: str, image: Image, boxes: Sequence[Box] | Array, results: Sequence[Result]) -> None:
        """After each frame in which the finder looked."""

    def update(self, state: LiveState) -> None:
        """After each frame, and several times a second without one."""


def gps_words(status: FeedStatus | None) -> str:
    if status is None:
        return "no receiver"
    if status.fix:
        return _FIXES.get(status.fix.quality, "plain fix")
    words = "no fix" if status.state == "no_fix" else "receiver not heard"
    return words if status.fix_age_s is None else f"{words} for {status.fix_age_s:.0f} s"
