"""What a photo's tags say about the camera's height, attitude and lens, and about the quality of its fix."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec
from PIL.ExifTags import GPS
from PIL.ExifTags import Base as Tag

from edgekit.geo.camera import Lens
from edgekit.geo.fix import (
    PLAIN,
    RTK_FIXED,
    RTK_FLOAT,
    Attitude,
    Fix,
    Position,
    accuracy_of,
    reading_of,
    valid_attitude,
    wrapped,
)
from edgekit.sources.xmp import Xmp

_DJI_QUALITIES: dict[float | None, int] = {16: PLAIN, 34: RTK_FLOAT, 50: RTK_FIXED}
_VEHICLE_ANGLES = (
    ("drone-dji:FlightRollDegree", "sensefly:RollAngle", "Camera:Roll"),
    ("drone-dji:FlightPitchDegree", "sensefly:PitchAngle", "Camera:Pitch"),
    ("drone-dji:FlightYawDegree", "sensefly:Heading", "Camera:Yaw"),
)
_UNIT_MM = {2: 25.4, 3: 10.0, 4: 1.0}
_FILM_DIAGONAL_MM = math.hypot(36, 24)


def photo_fix(position: Position, gps: Mapping[int, Any], xmp: Xmp, *, is_turned: bool) -> Fix:
    """`is_turned` is for a photo that is shown rotated, whose upright pixels no longer match the recorded angles."""
    altitude_m = _number(gps.get(GPS.GPSAltitude))
    if altitude_m and gps.get(GPS.GPSAltitudeRef) in (1, b"\1"):
        altitude_m = -abs(altitude_m)
    attitude = valid_attitude(*(xmp.number(*names) for names in _VEHICLE_ANGLES))
    quality = _DJI_QUALITIES.get(xmp.number("drone-dji:RtkFlag"))
    return Fix(
        position,
        None,
        altitude_m,
        quality,
        accuracy_m=_accuracy_m(gps, xmp, quality),
        height_m=xmp.number("drone-dji:RelativeAltitude", "sensefly:Height", "Camera:AboveGroundAltitude"),
        attitude=None if is_turned else attitude,
        gimbal=None if is_turned else _gimbal(xmp, attitude),
    )


def photo_lens(size: tuple[int, int], exif: Mapping[int, Any], xmp: Xmp) -> Lens | None:
    """The maker's calibration, or else a perfect lens of the stated focal length. None if cropped or zoomed."""
    full_width, full_height = _number(exif.get(Tag.ExifImageWidth)), _number(exif.get(Tag.ExifImageHeight))
    width, height = (full_width, full_height) if full_width and full_height else size
    calibration = [reading_of(value) for value in xmp.text("drone-dji:DewarpData").partition(";")[2].split(",", 9)]
    focal_mm, density = _number(exif.get(Tag.FocalLength)), _number(exif.get(Tag.FocalPlaneXResolution))
    unit_mm = _UNIT_MM.get(int(_number(exif.get(Tag.FocalPlaneResolutionUnit)) or 2))
    # The 35 mm equivalent is for the whole sensor, of which a 16:9 photo is a strip.
    diagonal_px = math.hypot(width, height if width < 1.6 * height else width * 3 / 4)
    focal_px = (_number(exif.get(Tag.FocalLengthIn35mmFilm)) or 0) * diagonal_px / _FILM_DIAGONAL_MM
    if full_width and focal_mm and density and unit_mm:
        focal_px = focal_mm * density / unit_mm
    if not (full_width and len(calibration) == 9 and None not in calibration):
        calibration = [focal_px, focal_px, 0, 0, 0, 0, 0, 0, 0]
    fx, fy, right, down, *distortion = (value or 0 for value in calibration)
    if xmp.number("drone-dji:DewarpFlag"):  # the camera has straightened the picture
        distortion = [0] * 5
    values = width, height, fx, fy, (width - 1) / 2 + right, (height - 1) / 2 + down, distortion
    try:
        lens = msgspec.convert(dict(zip(Lens.__struct_fields__, values, strict=True)), Lens, strict=False)
    except msgspec.ValidationError:
        return None
    is_zoomed = (_number(exif.get(Tag.DigitalZoomRatio)) or 1) > 1
    return lens if lens.fits(*size) and not is_zoomed else None


def _gimbal(xmp: Xmp, vehicle: Attitude | None) -> Attitude | None:
    gimbal = valid_attitude(*(xmp.number(f"drone-dji:Gimbal{angle}Degree") for angle in ("Roll", "Pitch", "Yaw")))
    if gimbal is None or not any(gimbal):  # zeros stand in for what a model does not measure
        return None
    is_yaw_unmeasured = gimbal.yaw_deg == gimbal.roll_deg == 0 and vehicle and abs(wrapped(vehicle.yaw_deg)) > 10
    return None if is_yaw_unmeasured else gimbal


def _accuracy_m(gps: Mapping[int, Any], xmp: Xmp, quality: int | None) -> float | None:
    north_m, east_m = xmp.number("drone-dji:RtkStdLat"), xmp.number("drone-dji:RtkStdLon")
    if quality and north_m and east_m:
        return math.hypot(north_m, east_m)
    stated_m = xmp.number("Camera:GPSXYAccuracy") or _number(gps.get(GPS.GPSHPositioningError))
    is_dji = xmp.number("drone-dji:RelativeAltitude") is not None
    return accuracy_of(quality or PLAIN, stated_m) if stated_m or quality or is_dji else None


def _number(value: Any) -> float | None:
    try:
        return reading_of(value)
    except (TypeError, ZeroDivisionError):
        return None
