"""The time and place of one frame."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from edgekit.geo.camera import CameraProfile
from edgekit.geo.fix import Fix, Position
from edgekit.geo.track import MAX_GAP_S, Track

RECEIVER_DELAY_S = 0.2
"""How late a fix may reach whatever stamps it on arrival."""
_TAG_RESOLUTION_S = 1.0
_EXACT_TIME_SOURCES = ("given", "track_start")


class Geotag(NamedTuple):
    """The keys of an observation that say when and where."""

    time_utc: datetime | None = None
    time_source: str | None = None
    lat: float | None = None
    lon: float | None = None
    position_source: str | None = None
    position_kind: str | None = None
    """`vehicle`, or `organ` once it is projected to the ground."""
    fix_quality: int | None = None
    accuracy_m: float | None = None

    @classmethod
    def of(
        cls, time: datetime | None, time_source: str | None, pose: Fix | None, position_source: str | None
    ) -> "Geotag":
        if time:
            time += timedelta(microseconds=500)
            time -= timedelta(microseconds=time.microsecond % 1000)  # to the millisecond, as a survey stores it
        when = time, time_source if time else None
        if pose is None:
            return cls(*when)
        accuracy_m = None if pose.accuracy_m is None else round(pose.accuracy_m, 3)
        return cls(*when, *pose.position, position_source, "vehicle", pose.quality, accuracy_m)


@dataclass(frozen=True, slots=True)
class Capture:
    """When a photo was taken or a video began, and where if the photo says."""

    start_utc: datetime | None = None
    time_source: str | None = None
    position: Position | None = None
    position_source: str | None = None
    by_option: bool = False
    """Whether the user's clock options decided the time."""
    fix: Fix | None = None
    """All that the photo says along with its position."""
    camera: CameraProfile | None = None
    """From a drone photo's own tags, where they are enough to project it."""
    is_video: bool = False

    def geotag(
        self, frame_time_s: float | None = 0, track: Track | None = None, max_gap_s: float = MAX_GAP_S
    ) -> Geotag:
        source = self.position_source if self.position else "track"
        return Geotag.of(self._time(frame_time_s), self.time_source, self.pose(frame_time_s, track, max_gap_s), source)

    def pose(
        self, frame_time_s: float | None = 0, track: Track | None = None, max_gap_s: float = MAX_GAP_S
    ) -> Fix | None:
        """A photo's own position comes before the track's, because it depends on no clock."""
        if self.position:
            return self.fix or Fix(self.position, None)
        if track is None or frame_time_s is None:
            return None
        if track.video_span_s and self.is_video:
            pose = track.pose_in_video(frame_time_s, max_gap_s)
            return pose and pose.mistimed_by(RECEIVER_DELAY_S)
        time = self._time(frame_time_s)
        pose = track.pose_at(time, max_gap_s) if time else None
        return pose and pose.mistimed_by(0 if self.time_source in _EXACT_TIME_SOURCES else _TAG_RESOLUTION_S)

    def _time(self, frame_time_s: float | None) -> datetime | None:
        if self.start_utc is None or frame_time_s is None:
            return None
        return self.start_utc + timedelta(seconds=frame_time_s)
