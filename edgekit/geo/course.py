"""The course over the ground, which stands in for the heading of a vehicle that reports none."""

import math
from dataclasses import replace

from edgekit.geo.fix import RTK_FIXED, Fix, metres_per_degree, wrapped

# Below these, a receiver's noise decides the direction.
MOVING_M_S, _RTK_MOVING_M_S = 0.5, 0.1
_BASELINE_M, _RTK_BASELINE_M = 2.0, 0.1
_STANDING_AFTER_S = 5.0
_ABOUT_TURN_DEG = 120


class CourseKeeper:
    """Takes fixes in order of time, and gives each the course of the latest real movement."""

    def __init__(self) -> None:
        self._anchor: tuple[float, Fix] | None = None
        self._course_deg: float | None = None
        self._is_current = False
        self._turned_about = False
        self._speed_m_s: float | None = None

    def steered(self, time_s: float, fix: Fix) -> Fix:
        if self._anchor is None or self._anchor[1].segment != fix.segment:
            self._anchor, self._is_current, self._speed_m_s = (time_s, fix), False, None
        is_rtk = fix.quality == RTK_FIXED
        if fix.course_deg is not None and (fix.speed_m_s or 0) >= (_RTK_MOVING_M_S if is_rtk else MOVING_M_S):
            self._turn(fix.course_deg)
            self._anchor = time_s, fix
        elif fix.quality != self._anchor[1].quality:  # the position jumps, though the vehicle does not
            self._anchor = time_s, fix
        elif time_s > self._anchor[0]:
            baseline_m = _RTK_BASELINE_M if is_rtk else max(_BASELINE_M, 2 * (fix.accuracy_m or 0))
            self._follow(*self._anchor, time_s, fix, baseline_m)
        return replace(
            fix,
            course_deg=self._course_deg if self._is_current else None,
            speed_m_s=self._speed_m_s if fix.speed_m_s is None else fix.speed_m_s,
            turned_about=self._turned_about,
        )

    def _follow(self, start_s: float, start: Fix, end_s: float, end: Fix, baseline_m: float) -> None:
        per_lat_m, per_lon_m = metres_per_degree(end.position.lat)
        north_m = (end.position.lat - start.position.lat) * per_lat_m
        east_m = wrapped(end.position.lon - start.position.lon) * per_lon_m
        distance_m = math.hypot(north_m, east_m)
        if distance_m >= baseline_m:
            self._turn(math.degrees(math.atan2(east_m, north_m)))
        elif end_s - start_s < _STANDING_AFTER_S:
            return
        self._anchor, self._speed_m_s = (end_s, end), distance_m / (end_s - start_s)

    def _turn(self, course_deg: float) -> None:
        if self._course_deg is not None and abs(wrapped(course_deg - self._course_deg)) > _ABOUT_TURN_DEG:
            self._turned_about = not self._turned_about
        self._course_deg, self._is_current = course_deg % 360, True
