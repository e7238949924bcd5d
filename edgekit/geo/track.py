"""Where a receiver was, and when."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import NamedTuple

MAX_GAP_S = 5.0
GPS_EPOCH = datetime(1980, 1, 6, tzinfo=timezone.utc)
_SAME_MOMENT_S = 0.02


class Position(NamedTuple):
    """Degrees, WGS 84."""

    lat: float
    lon: float


def valid_position(lat: float, lon: float) -> Position | None:
    """None for what is no place on Earth, and for 0,0, which devices write when they have no fix."""
    if abs(lat) <= 90 and abs(lon) <= 180 and (lat, lon) != (0, 0):
        return Position(lat, lon)
    return None


def is_believable(time: datetime) -> bool:
    """False for the factory date of a clock that was never set, and for one too late to calculate with."""
    return GPS_EPOCH.year < time.year < 3000


@dataclass(frozen=True, slots=True)
class Fix:
    position: Position
    time_utc: datetime | None
    altitude_m: float | None = None
    quality: int | None = None
    """As in NMEA's GGA: 1 plain, 2 differential, 4 RTK fixed, 5 RTK float."""
    segment: int = 0
    """Changes wherever the log says that reception or recording stopped."""


class Track:
    """The fixes of one position log, in the order written."""

    def __init__(self, fixes: Sequence[Fix], *, source: str = "", kind: str = "", sha256: str = "") -> None:
        self.fixes = fixes
        self.source = source
        self.kind = kind
        self.sha256 = sha256
        timed = {fix.time_utc: fix for fix in fixes if fix.time_utc and fix.time_utc >= GPS_EPOCH}
        self._times = sorted(timed)
        self._timed = [timed[time] for time in self._times]
        self.timed_count = len(timed)

    @property
    def span(self) -> tuple[datetime, datetime] | None:
        """The first and last time, or None if no fix has a usable one."""
        return (self._times[0], self._times[-1]) if self._times else None

    def position_at(self, time: datetime, max_gap_s: float = MAX_GAP_S) -> Position | None:
        """Interpolated between the fixes on either side. Never extrapolated, and never carried across a gap."""
        after = bisect_left(self._times, time)
        if 0 < after < len(self._times):
            start, end = self._timed[after - 1], self._timed[after]
            gap = self._times[after] - self._times[after - 1]
            if start.segment == end.segment and gap.total_seconds() <= max_gap_s:
                return _between(start.position, end.position, (time - self._times[after - 1]) / gap)
        for index in (after, after - 1):
            if 0 <= index < len(self._times) and abs((self._times[index] - time).total_seconds()) <= _SAME_MOMENT_S:
                return self._timed[index].position
        return None


def _between(start: Position, end: Position, share: float) -> Position:
    lon = start.lon + share * _wrapped(end.lon - start.lon)  # the short way, also across the 180th meridian
    return Position(start.lat + share * (end.lat - start.lat), _wrapped(lon))


def _wrapped(degrees: float) -> float:
    return degrees - 360 * round(degrees / 360)
