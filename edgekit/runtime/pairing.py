"""Which position log goes with a video, and when the video began."""

import logging
from datetime import timedelta
from pathlib import Path

from edgekit.errors import InputError
from edgekit.geo.geotag import Capture
from edgekit.geo.logs import read_track, subtitles_beside
from edgekit.geo.track import Track
from edgekit.records import utc_text
from edgekit.runtime.alignment import unused_log_note, video_warning
from edgekit.runtime.siting import settled
from edgekit.sources.clock import Clock
from edgekit.sources.video import Video
from edgekit.survey.inputs import StoredInput

log = logging.getLogger(__name__)


def pair_video(
    video: Video, source: str, stored: StoredInput | None, clock: Clock, given: Track | None
) -> tuple[Capture, Track | None, str | None]:
    """Its start as stated; the subtitles beside it, unless the given track covers it; and why positions may lack."""
    stated = clock.video_capture(video.tags, given)
    is_covered = given is not None and _overlap(settled(stated, stored), video.duration_s, given)
    subtitles = None if is_covered else _subtitles(video.path)
    if subtitles:
        if given and (note := unused_log_note(source, settled(stated, stored), video.duration_s, given)):
            log.warning("Warning: %s", note)
        stated = clock.video_capture(video.tags, subtitles)
        log.info("%s has subtitles with positions: %s.", source, subtitles.source)
    capture, track = settled(stated, stored), subtitles or given
    if track and capture.start_utc:
        log.info("%s starts at %s (%s).", source, utc_text(capture.start_utc), capture.time_source)
    return stated, subtitles, video_warning(source, capture, video.duration_s, track) if track else None


def _overlap(capture: Capture, duration_s: float, track: Track) -> bool:
    if track.span is None or capture.start_utc is None:
        return track.video_span_s is not None
    return track.span[0] - timedelta(seconds=duration_s) <= capture.start_utc <= track.span[1]


def _subtitles(video: Path) -> Track | None:
    """None for ordinary subtitles, which hold no position."""
    try:
        track = read_track(path) if (path := subtitles_beside(video)) else None
    except InputError as error:
        log.warning("Warning: %s. It gives %s no positions.", error, video.name)
        return None
    return track if track and track.video_span_s else None
