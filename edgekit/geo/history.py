"""The recent fixes of a live receiver, on the monotonic clock, which neither a wrong date nor its correction moves."""

import math
from collections import deque
from dataclasses import replace
from datetime import datetime, timedelta

from edgekit.geo.course import CourseKeeper
from edgekit.geo.decoders import Report
from edgekit.geo.fix import Fix
from edgekit.geo.geotag import RECEIVER_DELAY_S
from edgekit.geo.timeline import Timeline, fix_between

KEPT_FIXES = 6000
_BURST_S = 0.01
_AMENDED_WITHIN_S = 1.0


class History:
    """It has no lock and reads no clock: `Feed` does both."""

    def __init__(self, max_gap_s: float) -> None:
        self.count = 0
        self.newest: Fix | None = None
        """None once reception has stopped."""
        self.newest_s = -math.inf
        self._max_gap_s = max_gap_s
        self._timeline = Timeline[Fix](fix_between, keep=KEPT_FIXES)
        self._undrained: deque[Fix] = deque(maxlen=KEPT_FIXES)
        self._keeper = CourseKeeper()
        self._segment = 0
        self._clock: tuple[float, datetime] | None = None

    def add(self, report: Report, now_s: float) -> None:
        samples = self._timeline.samples
        amends = report.amends and self.newest is not None
        is_stored = False
        if amends:
            now_s, _ = samples.pop()
            is_stored = not self._undrained
            if self._undrained:
                self._undrained.pop()
            self.count -= 1
        if report.fix is None:
            self.interrupt()
            return
        if now_s - self.newest_s > self._max_gap_s:
            self.interrupt()
        if not amends and samples and now_s - samples[-1][0] < _BURST_S:
            samples.pop()  # of a backlog that arrives at once, only the last is from now
        self.newest, self.newest_s = replace(report.fix, segment=self._segment), now_s
        self.count += 1
        samples.append((now_s, self._keeper.steered(now_s, self.newest)))
        if not is_stored:
            self._undrained.append(self.newest)
        if self.newest.time_utc:
            self._clock = now_s, self.newest.time_utc

    def interrupt(self) -> None:
        self._segment += self.newest is not None
        self.newest = None

    def has_fix(self, now_s: float) -> bool:
        return self.newest is not None and now_s - self.newest_s <= self._max_gap_s

    def is_settled(self, capture_s: float, now_s: float) -> bool:
        return capture_s <= self.newest_s or not self.has_fix(now_s)

    def pose_at(self, capture_s: float) -> Fix | None:
        pose = self._timeline.at(capture_s, self._max_gap_s)
        return pose and pose.mistimed_by(RECEIVER_DELAY_S)

    def gps_time_at(self, capture_s: float) -> datetime | None:
        """Counted from the latest fix that had a time, so it outlasts reception."""
        return self._clock[1] + timedelta(seconds=capture_s - self._clock[0]) if self._clock else None

    def drain(self, now_s: float) -> list[Fix]:
        may_be_amended = self.newest is not None and now_s - self.newest_s < _AMENDED_WITHIN_S
        return [self._undrained.popleft() for _ in range(len(self._undrained) - may_be_amended)]
