"""Python values to and from the forms in which a survey stores them."""

import json
import struct
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec

from edgekit.records import OBSERVATION_KEYS, Box, Observation


def point(lat: float | None, lon: float | None) -> bytes | None:
    """A GeoPackage geometry: its header (little-endian, no envelope, EPSG:4326), then a WKB point."""
    if lat is None or lon is None:
        return None
    return struct.pack("<2sBBiBIdd", b"GP", 0, 1, 4326, 1, 1, lon, lat)


def parse_point(geometry: bytes) -> tuple[float, float]:
    """Longitude and latitude. A GIS that moved the point may have put an envelope before it."""
    lon, lat = struct.unpack("<dd" if geometry[-21] else ">dd", geometry[-16:])
    return lon, lat


def storable(text: object) -> str:
    """Text that may hold a file name, with any bytes that are not Unicode spelled out."""
    return str(text).encode(errors="backslashreplace").decode()


def parse_time(text: str | None) -> datetime | None:
    return None if text is None else msgspec.convert(text, datetime)


def parse_box(text: str) -> Box:
    left, top, right, bottom = json.loads(text)
    return left, top, right, bottom


def to_columns(row: Observation) -> dict[str, Any]:
    columns = row.to_dict()
    columns["geom"] = point(row.lat, row.lon)
    columns["box_xyxy"] = None if row.box_xyxy is None else json.dumps(row.box_xyxy)
    return columns


def from_columns(columns: Mapping[str, Any]) -> Observation:
    values = {key: columns[key] for key in OBSERVATION_KEYS if key in columns}
    values["time_utc"] = parse_time(values["time_utc"])
    values["box_xyxy"] = None if values["box_xyxy"] is None else parse_box(values["box_xyxy"])
    values["capped"] = bool(values["capped"])
    return Observation(**values)
