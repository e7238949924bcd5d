"""GPX 1.0 and 1.1 tracks. Waypoints and routes are plans, not places that the camera has been."""

import re
from datetime import datetime, timezone
from xml.etree import ElementTree

import msgspec

from edgekit.geo.fix import DIFFERENTIAL, PLAIN, Fix, accuracy_of, reading_of, valid_position

_ROOT = re.compile(rb"<(\w+:)?gpx[\s>]")
_QUALITIES = {"2d": PLAIN, "3d": PLAIN, "pps": PLAIN, "dgps": DIFFERENTIAL}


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
            altitude_m = reading_of(_number("ele", height)) if (height := _text(point, "ele")) else None
            quality, hdop = _QUALITIES.get(_text(point, "fix")), reading_of(_text(point, "hdop"))
            accuracy_m = accuracy_of(quality or PLAIN, hdop=hdop) if quality or hdop else None
            fixes.append(Fix(position, _time(_text(point, "time")), altitude_m, quality, segment, accuracy_m))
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
