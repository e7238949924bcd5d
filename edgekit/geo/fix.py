"""Where a vehicle was at one moment, and how it lay."""

import math
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import NamedTuple

GPS_EPOCH = datetime(1980, 1, 6, tzinfo=timezone.utc)
PLAIN, DIFFERENTIAL, RTK_FIXED, RTK_FLOAT = 1, 2, 4, 5

_TYPICAL_ACCURACY_M = {PLAIN: 3.0, DIFFERENTIAL: 1.0, RTK_FIXED: 0.02, RTK_FLOAT: 0.5}
_WGS84_RADIUS_M, _WGS84_ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3


class Position(NamedTuple):
    """Degrees, WGS 84."""

    lat: float
    lon: float


class Attitude(NamedTuple):
    """Yaw is clockwise from true north, then pitch lifts the nose, then roll lowers the right side."""

    roll_deg: float
    pitch_deg: float
    yaw_deg: float


@dataclass(frozen=True, slots=True)
class Fix:
    """As a receiver reported it, or interpolated for a frame. What is not known is None."""

    position: Position
    time_utc: datetime | None
    altitude_m: float | None = None
    """Absolute, in the device's own datum, which is usually sea level."""
    quality: int | None = None
    """As in NMEA's GGA: 1 plain, 2 differential, 4 RTK fixed, 5 RTK float."""
    segment: int = 0
    """Changes wherever the log says that reception or recording stopped."""
    accuracy_m: float | None = None
    """Root mean square of the horizontal error."""
    height_m: float | None = None
    """Above the take-off point."""
    attitude: Attitude | None = None
    """The vehicle's."""
    gimbal: Attitude | None = None
    """The camera's own, against the horizon and north. A pitch of -90 looks straight down."""
    heading_deg: float | None = None
    """From a compass or two antennas, where there is no full attitude."""
    course_deg: float | None = None
    """Over the ground. In an interpolated fix it is held from the last movement."""
    speed_m_s: float | None = None
    turned_about: bool = False
    """Whether the course has flipped on the spot an odd number of times, so that the vehicle may be reversing."""
    video_s: float | None = None
    """The moment in the video, for a fix from its subtitles."""
    logger_clock: datetime | None = None
    """What the drone's or ground station's own clock showed. Naive where it states no zone."""

    def mistimed_by(self, seconds: float) -> "Fix":
        """With the accuracy that is left if a frame's time is this unsure."""
        if self.accuracy_m is None or not self.speed_m_s:
            return self
        return replace(self, accuracy_m=math.hypot(self.accuracy_m, self.speed_m_s * seconds))


def valid_position(lat: float, lon: float) -> Position | None:
    """None for what is no place on Earth, and for 0,0, which devices write when they have no fix."""
    if abs(lat) <= 90 and abs(lon) <= 180 and (lat, lon) != (0, 0):
        return Position(lat, lon)
    return None


def valid_attitude(roll_deg: float | None, pitch_deg: float | None, yaw_deg: float | None) -> Attitude | None:
    if roll_deg is None or pitch_deg is None or yaw_deg is None or not math.isfinite(roll_deg + pitch_deg + yaw_deg):
        return None
    return Attitude(roll_deg, pitch_deg, yaw_deg)


def reading_of(value: str | float | None) -> float | None:
    """A sensor's number; None for a blank, NaN, or more than any sensor reads."""
    try:
        number = float("nan" if value is None else value)
    except ValueError:
        return None
    return number if abs(number) < 1e9 else None


def accuracy_of(quality: int, stated_m: float | None = None, hdop: float | None = None) -> float:
    """What the receiver states, or else what is typical of such a fix. Devices write 0 for unknown."""
    if stated_m and 0 < stated_m < math.inf:
        return stated_m
    return _TYPICAL_ACCURACY_M[quality] * (hdop if hdop and 1 < hdop < 100 else 1)


def is_believable(time: datetime) -> bool:
    """False for the factory date of a clock that was never set, and for one too late to calculate with."""
    return GPS_EPOCH.year < time.year < 3000


def metres_per_degree(lat: float) -> tuple[float, float]:
    """Northwards and eastwards, on the ellipsoid."""
    squash = 1 - _WGS84_ECCENTRICITY_SQUARED * math.sin(math.radians(lat)) ** 2
    across = math.radians(_WGS84_RADIUS_M) / math.sqrt(squash)
    return across * (1 - _WGS84_ECCENTRICITY_SQUARED) / squash, across * math.cos(math.radians(lat))


def wrapped(degrees: float) -> float:
    """The same angle within -180 to 180."""
    return math.remainder(degrees, 360)
