"""The time and place of one frame."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from edgekit.geo.track import MAX_GAP_S, Position, Track


class Geotag(NamedTuple):
    """The keys of an observation that say when and where."""

    time_utc: datetime | None = None
    time_source: str | None = None
    lat: float | None = None
    lon: float | None = None
    position_source: str | None = None


@dataclass(frozen=True, slots=True)
class Capture:
    """When a photo was taken or a video began, and where if the photo says."""

    start_utc: datetime | None = None
    time_source: str | None = None
    position: Position | None = None
    position_source: str | None = None
    by_option: bool = False
    """Whether the user's clock options decided the time."""

    def geotag(
        self, frame_time_s: float | None = 0, track: Track | None = None, max_gap_s: float = MAX_GAP_S
    ) -> Geotag:
        """A photo's own position comes before the track's, because it depends on no clock."""
        time = None
        if self.start_utc and frame_time_s is not None:
            time = self.start_utc + timedelta(seconds=frame_time_s, microseconds=500)
            time -= timedelta(microseconds=time.microsecond % 1000)  # to the millisecond, as a survey stores it
        time_source = self.time_source if time else None
        if self.position:
            return Geotag(time, time_source, *self.position, self.position_source)
        if time and track and (position := track.position_at(time, max_gap_s)):
            return Geotag(time, time_source, *position, "track")
        return Geotag(time, time_source)
