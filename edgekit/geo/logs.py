"""Position logs, recognised by their content whatever their suffix."""

import hashlib
from functools import lru_cache
from pathlib import Path

from edgekit.errors import InputError
from edgekit.files import read_whole
from edgekit.geo.autopilot import flight_extra
from edgekit.geo.dataflash import is_dataflash, read_dataflash
from edgekit.geo.gpx import is_gpx, read_gpx
from edgekit.geo.mavlink import is_tlog, read_tlog
from edgekit.geo.nmea import is_nmea, read_nmea
from edgekit.geo.srt import is_srt, read_srt
from edgekit.geo.track import Track
from edgekit.geo.ulog import is_ulog, read_ulog

MAX_LOG_BYTES = 500_000_000
HEAD_BYTES = 1 << 20

LOG_FORMATS = "NMEA with checksums, GPX or DJI SRT, saved as UTF-8; ArduPilot .bin or .tlog; PX4 .ulg"

# NMEA comes last, because any of the others can quote it.
_FORMATS = {
    "ulog": (is_ulog, read_ulog),
    "dataflash": (is_dataflash, read_dataflash),
    "tlog": (is_tlog, read_tlog),
    "gpx": (is_gpx, read_gpx),
    "srt": (is_srt, read_srt),
    "nmea": (is_nmea, read_nmea),
}


def log_kind(head: bytes) -> str | None:
    """The format of the log that starts with these bytes, if it is one."""
    return next((kind for kind, (recognises, _) in _FORMATS.items() if recognises(head)), None)


def read_track(path: Path) -> Track:
    content = read_whole(path, MAX_LOG_BYTES, "a position log")
    kind = log_kind(content[:HEAD_BYTES])
    if kind is None:
        raise InputError(f"{path}: not a position log ({LOG_FORMATS})")
    _, read = _FORMATS[kind]
    try:
        with flight_extra(path):
            fixes = read(content)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return Track(fixes, source=str(path), kind=kind, sha256=hashlib.sha256(content).hexdigest())


def subtitles_beside(video: Path) -> Path | None:
    """The SRT file of the same name that a DJI drone writes with each video, in any letter case."""
    try:
        listed = _subtitles_in(video.parent.absolute(), video.parent.stat().st_mtime_ns).get(video.stem.casefold())
        # The usual names are tried even if unlisted, since a memory card's folder times are too coarse to trust.
        names = filter(None, (listed, f"{video.stem}.SRT", f"{video.stem}.srt"))
        found = [path for path in map(video.with_name, names) if path.is_file()]
    except OSError:
        return None
    return min(found, key=lambda path: path.stem != video.stem, default=None)


@lru_cache(8)
def _subtitles_in(folder: Path, _changed_ns: int) -> dict[str, str]:
    """Listed once for all its videos, and again when it changes."""
    return {path.stem.casefold(): path.name for path in sorted(folder.iterdir()) if path.suffix.lower() == ".srt"}
