"""From a camera's own clock to UTC."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Literal

from edgekit.errors import InputError
from edgekit.geo.fix import is_believable
from edgekit.geo.geotag import Capture
from edgekit.geo.track import Track
from edgekit.sources.mp4 import VideoTags
from edgekit.sources.photo_tags import PhotoTags


@dataclass(frozen=True, slots=True, kw_only=True)
class Clock:
    """What the user knows about the camera's clock. The computer's own time zone is never used."""

    zone: tzinfo | None = None
    """For photos and subtitles that do not state theirs."""
    offset_s: float | None = None
    """Added to the camera's clock: 30 for a camera that is 30 seconds slow."""
    video_start: datetime | Literal["track"] | None = None
    """The true time of the video's first frame, or "track" if it began with the track's first fix."""

    def __post_init__(self) -> None:
        if not isinstance(self.zone, tzinfo | None):
            raise InputError(f"the zone must be a tzinfo, such as ZoneInfo('Africa/Kampala'), not {self.zone!r}")
        if isinstance(self.video_start, datetime):
            if not is_believable(self.video_start):
                raise InputError(f"the video cannot have started in the year {self.video_start.year}")
            if self._zoned(self.video_start) is None:
                raise InputError("the video's start needs its time zone, as in 2026-03-18T13:28:19Z or ...+03:00")
        elif self.video_start not in ("track", None):
            raise InputError(f"the video's start must be a datetime or 'track', not {self.video_start!r}")
        if not abs(self.offset_s or 0) < 50 * 365 * 86400:
            raise InputError("the clock offset must be a number of seconds, under 50 years")

    def photo_capture(self, tags: PhotoTags) -> Capture:
        place = Capture(position=tags.position, position_source=tags.position_source, fix=tags.fix, camera=tags.camera)
        states_zone = tags.camera_time is not None and tags.camera_time.tzinfo is not None
        if tags.gps_time and not states_zone:
            return replace(place, start_utc=tags.gps_time, time_source="gps")
        if tags.camera_time and (time := self._zoned(tags.camera_time)):
            by_option = self.offset_s is not None or not states_zone
            return replace(place, start_utc=self._corrected(time), time_source="camera_clock", by_option=by_option)
        return place

    def video_capture(self, tags: VideoTags, track: Track | None) -> Capture:
        return replace(self._video_start(tags, track), is_video=True)

    def _video_start(self, tags: VideoTags, track: Track | None) -> Capture:
        if isinstance(self.video_start, datetime):
            return Capture(self._zoned(self.video_start), "given", by_option=True)
        if self.video_start == "track":
            if track is None or track.span is None:
                return Capture()
            return Capture(self._corrected(track.span[0]), "track_start", by_option=True)
        first = track.fixes[0] if track and track.video_span_s else None
        if first and first.logger_clock and (time := self._zoned(first.logger_clock)):
            return Capture(
                self._corrected(time - timedelta(seconds=first.video_s or 0)), "camera_clock", by_option=True
            )
        if tags.start_utc:
            return Capture(self._corrected(tags.start_utc), tags.time_source, by_option=self.offset_s is not None)
        return Capture()

    def _corrected(self, time: datetime) -> datetime:
        return time + timedelta(seconds=self.offset_s or 0)

    def _zoned(self, time: datetime) -> datetime | None:
        """In UTC; None without a zone, or in the hour that a change of daylight saving repeats or skips."""
        if time.tzinfo is None:
            time = time.replace(tzinfo=self.zone)
            if self.zone is None or time.utcoffset() != time.replace(fold=1).utcoffset():
                return None
        return time.astimezone(timezone.utc)
