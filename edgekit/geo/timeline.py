"""Values at known moments, and what they were in between."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from edgekit.geo.fix import Attitude, Fix, Position, wrapped

T = TypeVar("T")

_SAME_MOMENT_S = 0.02


class Timeline(Generic[T]):
    """`between` blends two values, given the share of the way, or gives None where they must not be joined."""

    def __init__(
        self,
        between: Callable[[T, T, float], T | None],
        samples: Iterable[tuple[float, T]] = (),
        *,
        keep: int | None = None,
    ) -> None:
        self._between = between
        ordered = sorted(dict(samples).items())
        self.samples: list[tuple[float, T]] | deque[tuple[float, T]] = deque(ordered, keep) if keep else ordered

    def at(self, time_s: float, max_gap_s: float) -> T | None:
        """Interpolated between the samples on either side. Never extrapolated, and never carried across a gap."""
        after = bisect_left(self.samples, time_s, key=lambda sample: sample[0])
        near = [self.samples[index] for index in (after - 1, after) if 0 <= index < len(self.samples)]
        if len(near) == 2:
            (start_s, start), (end_s, end) = near
            if time_s < end_s and round(end_s - start_s, 6) <= max_gap_s:
                value = self._between(start, end, (time_s - start_s) / (end_s - start_s))
                if value is not None:
                    return value
        return next((value for sample_s, value in near[::-1] if abs(sample_s - time_s) <= _SAME_MOMENT_S), None)


def fix_between(start: Fix, end: Fix, share: float) -> Fix | None:
    if start.segment != end.segment:
        return None
    nearer = start if share < 0.5 else end
    worse = max(start, end, key=lambda fix: fix.accuracy_m or 0)
    (lat, lon), (end_lat, end_lon) = start.position, end.position
    turns_about = start.turned_about != end.turned_about
    return Fix(
        Position(lat + share * (end_lat - lat), wrapped(lon + share * wrapped(end_lon - lon))),
        start.time_utc + share * (end.time_utc - start.time_utc) if start.time_utc and end.time_utc else None,
        altitude_m=number_between(start.altitude_m, end.altitude_m, share),
        quality=worse.quality,
        segment=start.segment,
        accuracy_m=worse.accuracy_m,
        height_m=number_between(start.height_m, end.height_m, share),
        attitude=attitude_between(start.attitude, end.attitude, share),
        gimbal=attitude_between(start.gimbal, end.gimbal, share),
        heading_deg=_bearing_between(start.heading_deg, end.heading_deg, share),
        course_deg=nearer.course_deg if turns_about else _bearing_between(start.course_deg, end.course_deg, share),
        speed_m_s=number_between(start.speed_m_s, end.speed_m_s, share),
        turned_about=nearer.turned_about,
    )


def number_between(start: float | None, end: float | None, share: float) -> float | None:
    return None if start is None or end is None else start + share * (end - start)


def attitude_between(start: Attitude | None, end: Attitude | None, share: float) -> Attitude | None:
    if start is None or end is None:
        return None
    if abs(wrapped(end.roll_deg - start.roll_deg)) > 90:
        # A gimbal that passes straight down flips its roll and yaw. This spells the same attitude without the flip.
        end = Attitude(end.roll_deg + 180, 180 - end.pitch_deg, end.yaw_deg + 180)
    return Attitude(*(wrapped(first + share * wrapped(last - first)) for first, last in zip(start, end, strict=True)))


def _bearing_between(start: float | None, end: float | None, share: float) -> float | None:
    return None if start is None or end is None else (start + share * wrapped(end - start)) % 360
