"""Where a receiver was, and when."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property

from edgekit.geo.course import CourseKeeper
from edgekit.geo.fix import GPS_EPOCH, Fix
from edgekit.geo.timeline import Timeline, fix_between

MAX_GAP_S = 5.0


class Track:
    """The fixes of one position log, in the order written."""

    def __init__(self, fixes: Sequence[Fix], *, source: str = "", kind: str = "", sha256: str = "") -> None:
        self.fixes = fixes
        self.source = source
        self.kind = kind
        self.sha256 = sha256
        self._timed = {fix.time_utc: fix for fix in fixes if fix.time_utc and fix.time_utc >= GPS_EPOCH}
        self._cued = {fix.video_s: fix for fix in fixes if fix.video_s is not None}
        self.timed_count = len(self._timed)
        self.span = (min(self._timed), max(self._timed)) if self._timed else None
        """The first and last time, or None if no fix has a usable one."""
        self.video_span_s = (min(self._cued), max(self._cued)) if self._cued else None
        """The first and last moment of a video's subtitles; None for any other log."""

    def pose_at(self, time: datetime, max_gap_s: float = MAX_GAP_S) -> Fix | None:
        """Interpolated between the fixes on either side. Never extrapolated, and never carried across a gap."""
        return self._by_time.at(time.timestamp(), max_gap_s)

    def pose_in_video(self, frame_time_s: float, max_gap_s: float = MAX_GAP_S) -> Fix | None:
        """The same for subtitles, which count from their video's first frame and so need no clock."""
        return self._by_cue.at(frame_time_s, max_gap_s)

    @cached_property
    def _by_time(self) -> Timeline[Fix]:
        return _steered((time.timestamp(), fix) for time, fix in self._timed.items())

    @cached_property
    def _by_cue(self) -> Timeline[Fix]:
        return _steered(self._cued.items())


def _steered(samples: Iterable[tuple[float, Fix]]) -> Timeline[Fix]:
    keeper = CourseKeeper()
    ordered = sorted(samples, key=lambda sample: sample[0])
    return Timeline(fix_between, ((time_s, keeper.steered(time_s, fix)) for time_s, fix in ordered))
