"""Position logs, recognised by their content whatever their suffix."""

import hashlib
from pathlib import Path

from edgekit.errors import InputError
from edgekit.geo.gpx import is_gpx, read_gpx
from edgekit.geo.nmea import is_nmea, read_nmea
from edgekit.geo.track import Track
from edgekit.vision.decode import reading

MAX_LOG_BYTES = 500_000_000
HEAD_BYTES = 1 << 20

_FORMATS = {"gpx": (is_gpx, read_gpx), "nmea": (is_nmea, read_nmea)}


def log_kind(head: bytes) -> str | None:
    """The format of the log that starts with these bytes, if it is one."""
    return next((kind for kind, (recognises, _) in _FORMATS.items() if recognises(head)), None)


def read_track(path: Path) -> Track:
    with reading(path) as size:
        if size > MAX_LOG_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_LOG_BYTES // 10**6} MB for a position log")
        content = path.read_bytes()
    kind = log_kind(content[:HEAD_BYTES])
    if kind is None:
        raise InputError(f"{path}: not a position log (GPX, or NMEA sentences with checksums, saved as UTF-8)")
    _, read = _FORMATS[kind]
    try:
        fixes = read(content)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return Track(fixes, source=str(path), kind=kind, sha256=hashlib.sha256(content).hexdigest())
