"""ArduPilot's onboard .bin logs. Field names vary with the firmware's age."""

import struct
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from typing import Any

from edgekit.geo.autopilot import joined, quality_of
from edgekit.geo.fix import GPS_EPOCH, Fix, accuracy_of, reading_of, valid_attitude, valid_position

_MARK, _FORMAT_TYPE = b"\xa3\x95", 0x80
_FORMAT = struct.Struct("<3xBB4s16s64s")
_WANTED = ("GPS", "GPA", "ATT", "POS")
_LEAP_SECONDS = ((2017, 1, 18), (2015, 7, 17), (2012, 7, 16))
_WEEK_MS = 604_800_000

_Record = dict[str, float]


def is_dataflash(head: bytes) -> bool:
    return head.startswith(_MARK + bytes([_FORMAT_TYPE]))


def read_dataflash(content: bytes) -> list[Fix]:
    receivers, attitudes, heights_m = [], [], []
    errors_m = {}
    for name, record in _records(content):
        boot_s = record["TimeUS"] / 1e6 if "TimeUS" in record else record.get("T", record.get("TimeMS", 0)) / 1e3
        if name == "ATT":
            attitudes.append((boot_s, valid_attitude(record.get("Roll"), record.get("Pitch"), record.get("Yaw"))))
        elif name == "GPA":
            errors_m[boot_s, record.get("I")] = record.get("HAcc")
        elif name == "GPS" and ("I" not in record or record.get("U", 1)):  # of several receivers, the one in use
            receivers.append((boot_s, record))
        if (height_m := reading_of(record.get("RelHomeAlt", record.get("RelAlt")))) is not None:
            heights_m.append((boot_s, height_m))
    fixes = ((boot_s, _fix(record, errors_m.get((boot_s, record.get("I"))))) for boot_s, record in receivers)
    return joined(fixes, attitudes, heights_m)


def _records(content: bytes) -> Iterator[tuple[str, _Record]]:
    """pymavlink knows the field types. Its own reader is not used, because it prints to stdout on a damaged log."""
    from pymavlink.DFReader import FORMAT_TO_STRUCT  # type: ignore[import-untyped]

    lengths = {_FORMAT_TYPE: _FORMAT.size}
    layouts: dict[int, tuple[str, struct.Struct, list[str], list[Any]]] = {}
    end = 0
    while 0 <= (start := content.find(_MARK, end)) < len(content) - 2:
        kind = content[start + 2]
        end = start + lengths.get(kind, 0)
        if end == start or content[end : end + 2] != _MARK[: max(len(content) - end, 0)] or end > len(content):
            end = start + 1  # with no checksum, only the next record's mark shows that this one is whole
        elif kind == _FORMAT_TYPE:
            new_kind, length, *texts = _FORMAT.unpack_from(content, start)
            name, codes, columns = (text.partition(b"\0")[0].decode("latin-1") for text in texts)
            lengths.setdefault(new_kind, length)
            if name in _WANTED and set(codes) <= FORMAT_TO_STRUCT.keys():
                types = [FORMAT_TO_STRUCT[code] for code in codes]
                layout = struct.Struct("<3x" + "".join(code for code, _, _ in types))
                if layout.size == lengths[new_kind]:
                    layouts[new_kind] = name, layout, columns.split(","), [scale or 1 for _, scale, _ in types]
        elif kind in layouts:
            name, layout, names, scales = layouts[kind]
            fields = zip(names, layout.unpack_from(content, start), scales, strict=False)
            yield name, {key: value * scale for key, value, scale in fields if not isinstance(value, bytes)}


def _fix(record: _Record, error_m: float | None) -> Fix | None:
    quality = quality_of(int(reading_of(record.get("Status")) or 0))
    position = valid_position(record.get("Lat", 0), record.get("Lng", 0))
    if quality is None or position is None:
        return None
    return Fix(
        position,
        _utc(record.get("GWk", record.get("Week", 0)), record.get("GMS", record.get("TimeMS", 0))),
        reading_of(record.get("Alt")),
        quality,
        accuracy_m=accuracy_of(quality, error_m, record.get("HDop")),
        course_deg=reading_of(record.get("GCrs")),
        speed_m_s=reading_of(record.get("Spd")),
    )


def _utc(week: float, milliseconds: float) -> datetime | None:
    if not (1000 < week < 10_000 and 0 <= milliseconds <= _WEEK_MS):
        return None
    gps_time = GPS_EPOCH + timedelta(weeks=week, milliseconds=milliseconds)
    for year, month, leap_s in _LEAP_SECONDS:
        if (time := gps_time - timedelta(seconds=leap_s)) >= datetime(year, month, 1, tzinfo=timezone.utc):
            return time
    return gps_time - timedelta(seconds=15)
