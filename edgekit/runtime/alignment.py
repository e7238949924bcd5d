"""Telling the user why a track placed nothing, and which option would put that right."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from edgekit.geo.geotag import Capture
from edgekit.geo.track import Track
from edgekit.records import utc_text

_EDGE_S = 1.0
_CUE_EDGE_S = 2.5
_AGAIN = "Running again with it adds the positions without scoring anything twice."
_VIDEO_OPTIONS = "Give --video-start TIME (or '--video-start track' if both began together) or --clock-offset SECONDS."


def track_warning(track: Track) -> str | None:
    if track.span or track.video_span_s:
        return None
    empty = "no subtitle in it holds a position" if track.kind == "srt" else "the receiver never had a fix"
    lack = "no fix in it has a usable date and time" if track.fixes else empty
    return f"{track.source}: {lack}, so it gives no positions."


def video_warning(source: str, capture: Capture, duration_s: float, track: Track) -> str | None:
    if track.video_span_s:
        return _subtitle_warning(source, duration_s, track.source, *track.video_span_s)
    if track.span is None:
        return None
    first, last = track.span
    covers = f"{track.source} covers {_range(first, last)}"
    if capture.start_utc is None:
        return (
            f"{source} lasts {duration_s:.2f} s but has no start time, so its rows get no position; {covers}. "
            f"Give --video-start TIME, or '--video-start track' if both began together. {_AGAIN}"
        )
    start, end = capture.start_utc, capture.start_utc + timedelta(seconds=duration_s)
    both = f"The video covers {_range(start, end)} ({capture.time_source}); {covers}."
    if end < first or start > last:
        return f"{source} does not overlap the track, which gives it no position. {both} {_VIDEO_OPTIONS} {_AGAIN}"
    if max(first - start, end - last).total_seconds() > _EDGE_S:
        return f"{source} is only partly within the track. {both} If its clock is wrong: {_VIDEO_OPTIONS}"
    return None


def unused_log_note(source: str, capture: Capture, duration_s: float, track: Track) -> str | None:
    """For a video that takes its subtitles, though the user gave a log."""
    if track.span is None:
        return None
    start = capture.start_utc
    own = f"covers {_range(start, start + timedelta(seconds=duration_s))}" if start else "has no start time"
    return f"{track.source} is not used: it covers {_range(*track.span)}, and {source} {own}. {_VIDEO_OPTIONS}"


def _subtitle_warning(source: str, duration_s: float, subtitles: str, first_s: float, last_s: float) -> str | None:
    if max(first_s, abs(duration_s - last_s)) <= _CUE_EDGE_S or not duration_s:
        return None
    return (
        f"{source} lasts {duration_s:.1f} s, but {subtitles} has positions from {first_s:.1f} to {last_s:.1f} s. "
        "Subtitles fit only the video that they were recorded with, uncut."
    )


@dataclass(slots=True)
class Unplaced:
    """Gathers the frames to which a track gave no position, so that each cause is told once."""

    track: Track
    untimed_photos: int = 0
    outside_photos: int = 0
    outside_span: tuple[datetime, datetime] | None = None
    frames_in_gaps: int = 0
    photos_with_subtitles: int = 0

    def note(self, time: datetime | None, *, is_photo: bool) -> None:
        if self.track.video_span_s:
            self.photos_with_subtitles += is_photo
        if self.track.span is None:
            return
        if time is None:
            self.untimed_photos += is_photo
        elif self.track.span[0] <= time <= self.track.span[1]:
            self.frames_in_gaps += 1
        elif is_photo:
            self.outside_photos += 1
            times = (time, *(self.outside_span or ()))
            self.outside_span = min(times), max(times)

    def warnings(self) -> list[str]:
        warnings = []
        if self.untimed_photos:
            warnings.append(
                f"{self.untimed_photos} photo(s) have no time, or no time zone, so the track cannot place them. "
                f"For a camera that states no zone, give --time-zone, such as +03:00 or Africa/Kampala. {_AGAIN}"
            )
        if self.outside_span and self.track.span:
            warnings.append(
                f"{self.outside_photos} photo(s) from {_range(*self.outside_span)} get no position, because "
                f"{self.track.source} covers {_range(*self.track.span)}. "
                f"If the camera's clock is wrong, give --clock-offset SECONDS or --time-zone. {_AGAIN}"
            )
        if self.frames_in_gaps:
            warnings.append(
                f"{self.frames_in_gaps} photo(s) or frame(s) get no position, because they fall in gaps of "
                f"{self.track.source}. For a logger that merely writes seldom, raise --max-gap."
            )
        if self.photos_with_subtitles:
            warnings.append(
                f"{self.photos_with_subtitles} photo(s) get no position, because {self.track.source} holds subtitles, "
                "which place only the frames of their own video."
            )
        return warnings


def _range(first: datetime, last: datetime) -> str:
    return f"{utc_text(first)} to {utc_text(last)}"
