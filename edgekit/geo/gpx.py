"""GPX 1.0 and 1.1 tracks. Waypoints and routes are plans, not places that the camera has been."""

import re
from datetime import datetime, timezone
from xml.etree import ElementTree

import msgspec

from edgekit.geo.track import Fix, valid_position

_ROOT = re.compile(rb"<(\w+:)?gpx[\s>]")


def is_gpx(content: bytes) -> bool:
    return _ROOT.search(content) is not None


def read_gpx(content: bytes) -> list[Fix]:
    """Raises ValueError, with the cause, for a file that is not sound GPX."""
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"the GPX file is damaged or cut short ({error})") from error
    fixes = []
    segment = 0
    for points in root.iterfind("{*}trk/{*}trkseg"):
        for point in points.iterfind("{*}trkpt"):
            position = valid_position(_number("lat", point.get("lat", "")), _number("lon", point.get("lon", "")))
            if position is None or _text(point, "fix") == "none":
                segment += 1
                continue
            altitude_m = _number("ele", height) if (height := _text(point, "ele")) else None
            fixes.append(Fix(position, _time(_text(point, "time")), altitude_m, segment=segment))
        segment += 1
    return fixes


def _text(point: ElementTree.Element, name: str) -> str:
    return point.findtext(f"{{*}}{name}", "").strip()


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"a track point has {name}={text!r}, where GPX needs a number such as 45.27") from None


def _time(text: str) -> datetime | None:
    if not text:
        return None
    try:
        time = msgspec.convert(text, datetime)
        return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)  # as GPX defines
    except (msgspec.ValidationError, OverflowError):
        raise ValueError(f"a track point has time={text!r}, where GPX needs one like 2026-03-18T13:28:19Z") from None
