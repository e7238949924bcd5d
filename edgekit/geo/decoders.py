"""From the bytes of a live link, in pieces of any size, to fixes."""

import math
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from typing import Any, NamedTuple, Protocol

import msgspec

from edgekit.geo.fix import (
    DIFFERENTIAL,
    PLAIN,
    RTK_FIXED,
    RTK_FLOAT,
    Fix,
    accuracy_of,
    is_believable,
    reading_of,
    valid_position,
)
from edgekit.geo.mavlink import MESSAGE_IDS, Telemetry, new_codec
from edgekit.geo.nmea import Epoch, read_epochs

Send = Callable[[bytes], object]

_MAX_LINE_BYTES = 1 << 16
_OTHER_RECEIVER_AFTER_S = 5.0
_ASK_AGAIN_S, _ASKED_INTERVAL_US = 2.0, 100_000
_HEARTBEAT, _NO_AUTOPILOT, _SET_MESSAGE_INTERVAL = 0, 8, 511
# The others are dead reckoning, a surveyed place or simulated.
_GPSD_QUALITIES = {0: PLAIN, 1: PLAIN, 2: DIFFERENTIAL, 3: RTK_FIXED, 4: RTK_FLOAT, 6: PLAIN, 9: PLAIN}


class Report(NamedTuple):
    fix: Fix | None
    """None where the receiver says that it has none."""
    amends: bool = False
    """Whether it is about the same moment as the report before, and so replaces that."""


class Decoder(Protocol):
    def decode(self, content: bytes, now_s: float) -> Iterator[Report]: ...


class _Lines:
    def __init__(self) -> None:
        self._rest = b""

    def completed_by(self, content: bytes) -> list[bytes]:
        *lines, rest = (self._rest + content).replace(b"\r", b"\n").split(b"\n")
        self._rest = rest[-_MAX_LINE_BYTES:]
        return lines


class NmeaDecoder:
    def __init__(self) -> None:
        self._lines = _Lines()
        self._epoch = Epoch()
        self._reported: Epoch | None = None
        self._dated: datetime | None = None

    def decode(self, content: bytes, now_s: float) -> Iterator[Report]:
        for epoch in read_epochs(b"\n".join(self._lines.completed_by(content)), self._epoch):
            self._epoch = epoch
            if not epoch.void:
                epoch.borrow_date(self._dated)
                self._dated = epoch.time_utc or self._dated
            if epoch.void or epoch.position:
                yield Report(epoch.fix(), amends=epoch is self._reported)
                self._reported = epoch


class _GpsdMessage(msgspec.Struct, rename={"kind": "class", "altitude": "altMSL"}):
    kind: str
    device: str = ""
    mode: int = 0
    status: int = 0
    time: datetime | None = None
    lat: float = math.nan
    lon: float = math.nan
    altitude: float | None = None
    eph: float | None = None
    track: float | None = None
    speed: float | None = None


class GpsdDecoder:
    """Of several receivers it follows one, for as long as that has a fix."""

    def __init__(self, send: Send) -> None:
        send(b'?WATCH={"enable":true,"json":true};\n')
        self._lines = _Lines()
        self._device, self._fixed_s = "", -math.inf
        self._time: datetime | None = None

    def decode(self, content: bytes, now_s: float) -> Iterator[Report]:
        for line in self._lines.completed_by(content):
            try:
                message = msgspec.json.decode(line, type=_GpsdMessage)
            except (msgspec.MsgspecError, ValueError, RecursionError):
                continue
            is_other = message.device != self._device and now_s - self._fixed_s < _OTHER_RECEIVER_AFTER_S
            if message.kind != "TPV" or is_other:
                continue
            if fix := _gpsd_fix(message):
                self._device, self._fixed_s = message.device, now_s
            yield Report(fix, amends=message.time is not None and message.time == self._time)
            self._time = message.time


def _gpsd_fix(tpv: _GpsdMessage) -> Fix | None:
    quality, position = _GPSD_QUALITIES.get(tpv.status), valid_position(tpv.lat, tpv.lon)
    if tpv.mode != 3 or quality is None or position is None:  # gpsd can pass off a void sentence as a 2D fix
        return None
    time = tpv.time.astimezone(timezone.utc) if tpv.time and tpv.time.tzinfo and is_believable(tpv.time) else None
    stated_m = None if quality in (RTK_FIXED, RTK_FLOAT) else reading_of(tpv.eph)  # its own estimate ignores RTK
    return Fix(
        position,
        time,
        reading_of(tpv.altitude),
        quality,
        accuracy_m=accuracy_of(quality, stated_m),
        course_deg=reading_of(tpv.track),
        speed_m_s=reading_of(tpv.speed),
    )


class MavlinkDecoder:
    def __init__(self, send: Send) -> None:
        self._send = send
        self._codec, self._telemetry = new_codec(), Telemetry()
        self._asked_s: float | None = None
        self._time_usec = 0

    def decode(self, content: bytes, now_s: float) -> Iterator[Report]:
        for message in self._codec.parse_buffer(content) or ():
            if message.get_msgId() == _HEARTBEAT and message.autopilot != _NO_AUTOPILOT:
                self._ask_for_missing(message, now_s)
            elif message.get_msgId() in MESSAGE_IDS and self._telemetry.take(message, now_s):
                # An autopilot repeats its last fix when asked for more than the receiver gives.
                repeats = message.time_usec == self._time_usec != 0
                self._time_usec = message.time_usec
                fix = self._telemetry.fix(message, now_s)
                if fix is None or not repeats:
                    yield Report(fix)

    def _ask_for_missing(self, heartbeat: Any, now_s: float) -> None:
        """ArduPilot sends nothing unasked. Rates that someone else has set are left alone."""
        sender = heartbeat.get_srcSystem(), heartbeat.get_srcComponent()
        if self._asked_s is None:
            self._asked_s = now_s - _ASK_AGAIN_S / 2  # first hear what comes anyway
        if now_s - self._asked_s < _ASK_AGAIN_S or self._telemetry.vehicle not in (None, sender):
            return
        self._asked_s = now_s
        for kind in MESSAGE_IDS:
            if not self._telemetry.latest(sender, kind, now_s, _ASK_AGAIN_S):
                values = kind, _ASKED_INTERVAL_US, 0, 0, 0, 0, 0
                self._send(
                    self._codec.command_long_encode(*sender, _SET_MESSAGE_INTERVAL, 0, *values).pack(self._codec)
                )
