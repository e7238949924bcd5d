"""A rover that drives along a rendered field with its camera pointing down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

import cv2

from edgekit.geo.camera import CameraProfile, Lens, Mount
from edgekit.records import Box, Image
from edgekit.scenes.field import PIXELS_PER_M, STRIP_HEIGHT_PX, Field, LeafView, lat_lon_at

FRAME_WH = 1920, STRIP_HEIGHT_PX
CAMERA = CameraProfile(
    Lens(*FRAME_WH, PIXELS_PER_M, PIXELS_PER_M, (FRAME_WH[0] - 1) / 2, (FRAME_WH[1] - 1) / 2),
    Mount("rover", height_m=1, yaw_deg=-90, about_turn="reverses"),
)
_SHAKE_HZ = (1.3, 7.1), (1.9, 5.3)


@dataclass(frozen=True, slots=True)
class Pose:
    """Where the rover is at one moment. Its antenna is above the centre of the frame."""

    time_utc: datetime
    lat: float
    lon: float
    course_deg: float
    """Clockwise from north. The rover reverses without turning, so north is always at the top of the frame."""
    window_xyxy: Box
    """What the camera sees, in the field's pixels."""


@dataclass(frozen=True, slots=True)
class RoverPass:
    """Drives east, and then back and forth for as long as there are frames. Iterating gives the frames' pictures.

    >>> from edgekit.scenes.field import render_field
    >>> drive = RoverPass(render_field(seed=0), frame_count=100, speed_m_s=0.2)
    >>> drive.image(7).shape
    (1080, 1920, 3)
    """

    field: Field
    frame_count: int | None = None
    """None for one trip from end to end."""
    speed_m_s: float = 0.5
    fps: float = 30.0
    start_utc: datetime = datetime(2025, 7, 15, 15, 30, tzinfo=timezone.utc)
    stops: tuple[tuple[float, float], ...] = ()
    """When it stops to hover, in seconds since the start, and for how long. They must not overlap."""
    shake_px: float = 0.0
    """How far the camera sways each way, a few times a second."""

    def __post_init__(self) -> None:
        if self._travel_px <= 0:
            raise ValueError("The field is shorter than one frame: give it at least three plants.")
        if self.fps <= 0 or self.speed_m_s < 0:
            raise ValueError("The frame rate must be positive, and the speed not negative.")
        if self.speed_m_s == 0 and self.frame_count is None:
            raise ValueError("A rover that stands still never reaches the end: give it a frame_count.")

    def __len__(self) -> int:
        if self.frame_count is not None:
            return self.frame_count
        hovering_s = sum(length_s for _, length_s in self.stops)
        return int((self._travel_px / (self.speed_m_s * PIXELS_PER_M) + hovering_s) * self.fps) + 1

    def __iter__(self) -> Iterator[Image]:
        return map(self.image, range(len(self)))

    def image(self, frame: int) -> Image:
        """The frame's picture, which the caller owns."""
        left, top, right, bottom = self.pose(frame).window_xyxy
        height, width = self.field.image.shape[:2]
        above, below, before, after = (max(each, 0) for each in (-top, bottom - height, -left, right - width))
        inside = self.field.image[max(top, 0) : bottom, max(left, 0) : right]
        return cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE)

    def truth(self, frame: int) -> list[LeafView]:
        """Every leaf that the frame shows, even by one pixel."""
        return self.field.leaves_in(self.pose(frame).window_xyxy)

    def pose(self, frame: int) -> Pose:
        """The time and position at which the frame is taken."""
        return self.pose_at(frame / self.fps)

    def pose_at(self, elapsed_s: float) -> Pose:
        """The pose at any time after the start, also between frames."""
        driven_s = elapsed_s - sum(min(max(elapsed_s - start_s, 0), length_s) for start_s, length_s in self.stops)
        lap_px = driven_s * self.speed_m_s * PIXELS_PER_M % (2 * self._travel_px)
        sway_x, sway_y = (
            self.shake_px * (0.7 * math.sin(slow * math.tau * elapsed_s) + 0.3 * math.sin(quick * math.tau * elapsed_s))
            for slow, quick in _SHAKE_HZ
        )
        left, top = round(self._travel_px - abs(lap_px - self._travel_px) + sway_x), round(sway_y)
        width, height = FRAME_WH
        lat, lon = lat_lon_at(left + width / 2, top + height / 2)
        course_deg = 90.0 if lap_px < self._travel_px else 270.0
        window = left, top, left + width, top + height
        return Pose(self.start_utc + timedelta(seconds=elapsed_s), lat, lon, course_deg, window)

    @property
    def _travel_px(self) -> int:
        return int(self.field.image.shape[1]) - FRAME_WH[0]
