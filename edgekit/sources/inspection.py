"""What edgekit reads from an input file, without scoring it."""

from os import PathLike
from pathlib import Path
from typing import Any

from edgekit.errors import InputError
from edgekit.files import reading
from edgekit.geo.fix import Fix, Position
from edgekit.geo.logs import HEAD_BYTES, log_kind, read_track, subtitles_beside
from edgekit.geo.plots import is_plot_map, read_plots
from edgekit.records import utc_text
from edgekit.sources.clock import Clock
from edgekit.sources.live.spec import refuse_live
from edgekit.sources.photo_tags import read_photo_tags
from edgekit.sources.video import VIDEO_SUFFIXES, Video, is_video
from edgekit.vision.decode import PHOTO_SUFFIXES, RAW_SUFFIXES, PhotoFile, read_photo_bytes


class UnrecognisedFileError(InputError):
    """Of another kind, as opposed to damaged."""


def inspect_file(path: str | PathLike[str]) -> dict[str, Any]:
    """JSON values for a photo, video, position log or plot map. What the file does not say is None."""
    refuse_live(path, "a file")
    path = Path(path)
    with reading(path), path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    suffix = path.suffix.lower()
    if is_video(head):
        return _video(path)
    try:
        return _photo(path)
    except InputError:
        if log_kind(head):  # asked after the photo, whose tags can quote NMEA
            return _log(path)
        if is_plot_map(path):
            return {"kind": "plots", "plots": len(read_plots(path))}
        if suffix in VIDEO_SUFFIXES:
            return _video(path)
        if suffix in PHOTO_SUFFIXES | RAW_SUFFIXES:
            raise
    raise UnrecognisedFileError(f"{path}: not a photo, video, position log or plot map that edgekit reads")


def _photo(path: Path) -> dict[str, Any]:
    photo = PhotoFile(path, read_photo_bytes(path))
    tags = read_photo_tags(photo)
    capture = Clock().photo_capture(tags)
    width, height = photo.upright_size
    return {
        "kind": "photo",
        "width": width,
        "height": height,
        **_place(tags.position),
        "position_source": tags.position_source,
        "time_utc": utc_text(capture.start_utc),
        "time_source": capture.time_source,
        "camera_clock": tags.clock_text,
        **_readings(tags.fix),
        "focal_px": round(tags.camera.lens.fx_px * width / tags.camera.lens.width_px, 1) if tags.camera else None,
    }


def _video(path: Path) -> dict[str, Any]:
    video, subtitles = Video(path), subtitles_beside(path)
    return {
        "kind": "video",
        "width": video.width,
        "height": video.height,
        **_place(video.tags.position),
        "time_utc": utc_text(video.tags.start_utc),
        "time_source": video.tags.time_source,
        "frames": video.frame_count or None,
        "duration_s": round(video.duration_s, 3) or None,
        "subtitles": subtitles.name if subtitles else None,
    }


def _log(path: Path) -> dict[str, Any]:
    track = read_track(path)
    return {
        "kind": track.kind,
        "fixes": len(track.fixes),
        "timed_fixes": track.timed_count,
        "first": _fix(track.fixes[0]) if track.fixes else None,
        "last": _fix(track.fixes[-1]) if track.fixes else None,
    }


def _fix(fix: Fix) -> dict[str, Any]:
    clock = fix.logger_clock.isoformat(timespec="milliseconds") if fix.logger_clock else None
    times = {"time_utc": utc_text(fix.time_utc), "video_s": fix.video_s, "logger_clock": clock}
    return {**_place(fix.position), **times, **_readings(fix)}


def _readings(fix: Fix | None) -> dict[str, Any]:
    return {
        "fix_quality": fix and fix.quality,
        "accuracy_m": round(fix.accuracy_m, 3) if fix and fix.accuracy_m else None,
        "altitude_m": fix and fix.altitude_m,
        "height_m": fix and fix.height_m,
        "heading_deg": fix and (fix.attitude.yaw_deg % 360 if fix.attitude else fix.heading_deg),
        "attitude": fix and fix.attitude and fix.attitude._asdict(),
        "gimbal": fix and fix.gimbal and fix.gimbal._asdict(),
    }


def _place(position: Position | None) -> dict[str, float | None]:
    return {"lat": position.lat if position else None, "lon": position.lon if position else None}
