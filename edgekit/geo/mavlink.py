"""MAVLink telemetry as fixes, and the .tlog files in which ground stations record it."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from edgekit.geo.autopilot import quality_of, unix_time
from edgekit.geo.fix import Fix, accuracy_of, valid_attitude, valid_position

SYSTEM_TIME, GPS_RAW_INT, ATTITUDE, GLOBAL_POSITION_INT = MESSAGE_IDS = 2, 24, 30, 33

_UNKNOWN = 0xFFFF
_FRESH_S = {SYSTEM_TIME: 60.0, ATTITUDE: 0.6, GLOBAL_POSITION_INT: 1.1}
_STAMP_BYTES = 8
_STAMPED_PACKET = re.compile(rb"\x00[\x00-\x0f].{6}(?:\xfe.{5}|\xfd.{9})", re.DOTALL)


def new_codec() -> Any:
    from pymavlink.dialects.v20.common import MAVLink  # type: ignore[import-untyped]

    codec = MAVLink(None, srcSystem=254, srcComponent=191)  # an onboard computer, and no vehicle's ground station
    codec.robust_parsing = True
    return codec


class Telemetry:
    """Follows the first vehicle that reports a receiver. Other vehicles and ground stations may share the link."""

    def __init__(self) -> None:
        self.vehicle: tuple[int, int] | None = None
        self._latest: dict[tuple[tuple[int, int], int], tuple[float, Any]] = {}

    def take(self, message: Any, time_s: float) -> bool:
        """Whether this is the vehicle's GPS_RAW_INT, of which `fix` makes a fix."""
        sender, kind = (message.get_srcSystem(), message.get_srcComponent()), message.get_msgId()
        if kind == GPS_RAW_INT:
            self.vehicle = self.vehicle or sender
        if kind in MESSAGE_IDS and self.vehicle in (None, sender):
            self._latest[sender, kind] = time_s, message
        return kind == GPS_RAW_INT and sender == self.vehicle

    def latest(self, sender: tuple[int, int], kind: int, now_s: float, within_s: float) -> Any:
        time_s, message = self._latest.get((sender, kind), (-math.inf, None))
        return message if abs(now_s - time_s) <= within_s else None

    def fix(self, gps: Any, now_s: float) -> Fix | None:
        quality, position = quality_of(gps.fix_type), valid_position(gps.lat / 1e7, gps.lon / 1e7)
        if quality is None or position is None or self.vehicle is None:
            return None
        clock, lie, estimate = (self.latest(self.vehicle, kind, now_s, _FRESH_S[kind]) for kind in _FRESH_S)
        return Fix(
            position,
            unix_time(gps.time_usec) or _since_boot(gps.time_usec, clock),
            gps.alt / 1e3,
            quality,
            accuracy_m=accuracy_of(quality, gps.h_acc / 1e3, gps.eph / 100),
            height_m=estimate.relative_alt / 1e3 if estimate else None,
            attitude=valid_attitude(*map(math.degrees, (lie.roll, lie.pitch, lie.yaw))) if lie else None,
            heading_deg=estimate.hdg / 100 if estimate and estimate.hdg != _UNKNOWN else None,
            course_deg=None if gps.cog == _UNKNOWN else gps.cog / 100,
            speed_m_s=None if gps.vel == _UNKNOWN else gps.vel / 100,
        )


def _since_boot(microseconds: int, clock: Any) -> datetime | None:
    if not clock or not microseconds or not (time := unix_time(clock.time_unix_usec)):
        return None
    later_s = microseconds / 1e6 - clock.time_boot_ms / 1e3
    return time + timedelta(seconds=later_s) if abs(later_s) <= _FRESH_S[SYSTEM_TIME] else None  # or it has rebooted


def is_tlog(head: bytes) -> bool:
    """It has no signature, but three packets in a row are no accident."""
    spans = [(start, end) for start, end, _ in islice(_packets(head), 3)]
    return len(spans) == 3 and [start for start, _ in spans] == [0, spans[0][1], spans[1][1]]


def read_tlog(content: bytes) -> list[Fix]:
    """Times are the vehicle's, which come from its GPS. The ground station's clock serves only where it has none."""
    from pymavlink.dialects.v20.common import MAVError

    codec, telemetry = new_codec(), Telemetry()
    fixes = []
    segment = 0
    for start, end, kind in _packets(content):
        if kind not in MESSAGE_IDS:
            continue
        try:
            message = codec.decode(bytearray(content[start + _STAMP_BYTES : end]))
        except MAVError:
            continue
        stamp_us = int.from_bytes(content[start : start + _STAMP_BYTES], "big")
        if telemetry.take(message, stamp_us / 1e6):
            if fix := telemetry.fix(message, stamp_us / 1e6):
                fixes.append(replace(fix, segment=segment, logger_clock=unix_time(stamp_us)))
            else:
                segment += 1
    return list(_all_timed(fixes))


def _all_timed(fixes: list[Fix]) -> Iterator[Fix]:
    skew = next((fix.time_utc - fix.logger_clock for fix in fixes if fix.time_utc and fix.logger_clock), timedelta())
    for fix in fixes:
        if fix.time_utc and fix.logger_clock:
            skew = fix.time_utc - fix.logger_clock
        yield replace(fix, time_utc=fix.logger_clock + skew) if fix.logger_clock else fix


def _packets(content: bytes) -> Iterator[tuple[int, int, int]]:
    """The span of each packet with its time stamp, and its message id. Most need no decoding, which is slow."""
    end = 0
    while match := _STAMPED_PACKET.search(content, end):
        header = match[0][_STAMP_BYTES:]
        is_version_2 = header[0] == 0xFD
        signature_bytes = 13 if is_version_2 and header[2] & 1 else 0
        end = match.end() + header[1] + 2 + signature_bytes
        if end <= len(content):
            yield match.start(), end, int.from_bytes(header[7:], "little") if is_version_2 else header[5]
