"""What a photo's EXIF and XMP say about where and when it was taken. A damaged tag counts as absent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

import msgspec
from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag

from edgekit.geo.camera import CameraProfile, Mount
from edgekit.geo.fix import Fix, Position, is_believable, valid_position
from edgekit.sources.drone_tags import photo_fix, photo_lens
from edgekit.sources.xmp import Xmp
from edgekit.vision.decode import PhotoFile

_BAD_TAG = (KeyError, TypeError, ValueError, ZeroDivisionError, OverflowError, msgspec.ValidationError)
_XMP_ANGLE = re.compile(r"(\d+(?:\.\d+)?(?:,\d+(?:\.\d+)?){0,2})([NSEW])")


@dataclass(frozen=True, slots=True)
class PhotoTags:
    position: Position | None
    position_source: str | None
    camera_time: datetime | None
    """Naive unless the camera wrote its zone."""
    gps_time: datetime | None
    fix: Fix | None = None
    """The position, with whatever is known of its accuracy and of the camera's height and attitude."""
    camera: CameraProfile | None = None
    """For a drone's photo that states its lens and its gimbal's angles."""

    @property
    def clock_text(self) -> str | None:
        return self.camera_time.isoformat() if self.camera_time else None


def read_photo_tags(photo: PhotoFile) -> PhotoTags:
    gps = _directory(photo, IFD.GPSInfo)
    xmp = Xmp(photo.header.info.get("xmp"))
    position, position_source = None, None
    if _text(gps.get(GPS.GPSStatus)) == "V":  # the camera says that it repeats an old fix
        gps = {}
    elif position := _exif_position(gps):
        position_source = "exif"
    elif position := _xmp_position(xmp):
        position_source = "xmp"
    exif = _directory(photo, IFD.Exif)
    fix = photo_fix(position, gps, xmp, is_turned=_is_turned(photo)) if position else None
    lens = photo_lens(photo.upright_size, exif, xmp) if fix and fix.gimbal else None
    camera = CameraProfile(lens, Mount("drone")) if lens else None
    return PhotoTags(position, position_source, _camera_time(exif), _gps_time(gps) or _autopilot_time(xmp), fix, camera)


def _is_turned(photo: PhotoFile) -> bool:
    try:
        return photo.exif().get(Tag.Orientation) in range(2, 9)
    except Exception:  # as below
        return False


def _directory(photo: PhotoFile, directory: IFD) -> Mapping[int, Any]:
    try:
        return photo.exif().get_ifd(directory)
    except Exception:  # Pillow raises nearly every type on damaged tags
        return {}


def _text(value: object) -> str:
    return value.strip("\0 ") if isinstance(value, str) else ""


def _sexagesimal(parts: Any) -> float:
    """Degrees or hours, from their whole part, minutes and seconds."""
    return sum(float(part) / 60**place for place, part in enumerate(parts))


def _signed_position(lat: Any, north_south: str, lon: Any, east_west: str) -> Position | None:
    return valid_position(
        {"N": 1, "S": -1}[north_south.upper()] * abs(_sexagesimal(lat)),
        {"E": 1, "W": -1}[east_west.upper()] * abs(_sexagesimal(lon)),
    )


def _exif_position(gps: Mapping[int, Any]) -> Position | None:
    try:
        north_south, east_west = _text(gps[GPS.GPSLatitudeRef]), _text(gps[GPS.GPSLongitudeRef])
        return _signed_position(gps[GPS.GPSLatitude], north_south, gps[GPS.GPSLongitude], east_west)
    except _BAD_TAG:
        return None


def _xmp_position(xmp: Xmp) -> Position | None:
    lat, lon = (_XMP_ANGLE.fullmatch(xmp.text(f"exif:GPS{name}")) for name in ("Latitude", "Longitude"))
    try:
        if lat and lon:
            return _signed_position(lat[1].split(","), lat[2], lon[1].split(","), lon[2])
        dji_lat, dji_lon = (xmp.text(f"drone-dji:Gps{name}") for name in ("Latitude", "Longt?itude"))
        return valid_position(float(dji_lat), float(dji_lon))
    except _BAD_TAG:
        return None


def _parse_time(text: str) -> datetime | None:
    """EXIF's 2026:03:18 13:28:19 or ISO 8601. None for the blanks and factory dates of a clock that was never set."""
    try:
        time = msgspec.convert(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text).replace(" ", "T"), datetime)
    except msgspec.ValidationError:
        return None
    return time if is_believable(time) else None


def _camera_time(exif: Mapping[int, Any]) -> datetime | None:
    clock, fraction = _text(exif.get(Tag.DateTimeOriginal)), _text(exif.get(Tag.SubsecTimeOriginal))
    exact = f"{clock}.{fraction}" if fraction.isdecimal() else clock
    return _parse_time(exact + _text(exif.get(Tag.OffsetTimeOriginal))) or _parse_time(exact) or _parse_time(clock)


def _gps_time(gps: Mapping[int, Any]) -> datetime | None:
    try:
        midnight = _parse_time(_text(gps[GPS.GPSDateStamp]) + " 00:00:00Z")
        hours = _sexagesimal(gps[GPS.GPSTimeStamp])
    except _BAD_TAG:
        return None
    return midnight + timedelta(hours=hours) if midnight and 0 <= hours < 24 else None


def _autopilot_time(xmp: Xmp) -> datetime | None:
    time = _parse_time(xmp.text("sensefly:UTCTime"))
    return time.replace(tzinfo=time.tzinfo or timezone.utc) if time else None
