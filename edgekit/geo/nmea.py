"""NMEA 0183 sentences: GGA, RMC, ZDA, GST and HDT from any talker, among any other bytes."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import reduce
from operator import xor

from edgekit.geo.fix import (
    DIFFERENTIAL,
    PLAIN,
    RTK_FIXED,
    RTK_FLOAT,
    Fix,
    Position,
    accuracy_of,
    is_believable,
    reading_of,
    valid_position,
)

# Searching for sentences, rather than splitting lines, finds those that follow a binary message.
_SENTENCE = re.compile(rb"\$([A-Z]{5},[^$*\x00-\x1f\x7f-\xff]{0,200})\*([0-9A-Fa-f]{2})")
_TIME_OF_DAY = re.compile(r"([01]\d|2[0-3])([0-5]\d)([0-5]\d(?:\.\d+)?)")
_DEGREES_MINUTES = re.compile(r"(\d{1,3})([0-5]\d(?:\.\d+)?)")
# The other qualities are no fix, dead reckoning, typed in or simulated.
_SATELLITE_QUALITIES = {"1": PLAIN, "2": DIFFERENTIAL, "3": PLAIN, "4": RTK_FIXED, "5": RTK_FLOAT}
_MODE_QUALITIES = {"A": PLAIN, "D": DIFFERENTIAL, "R": RTK_FIXED, "F": RTK_FLOAT}
_OPEN_AN_EPOCH = (b"GGA", b"RMC", b"ZDA")
_KNOT_M_S = 1852 / 3600
_VOID_MODES = ("N", "E", "M", "S")
_DAY = timedelta(days=1)
_DATE_REACH = timedelta(minutes=10)


@dataclass(slots=True)
class Epoch:
    """What the sentences with one time of day say together."""

    time_of_day: timedelta | None = None
    void: bool = False
    position: Position | None = None
    altitude_m: float | None = None
    quality: int | None = None
    hdop: float | None = None
    error_m: float | None = None
    heading_deg: float | None = None
    course_deg: float | None = None
    speed_m_s: float | None = None
    states_date: bool = False
    time_utc: datetime | None = None

    def fix(self, segment: int = 0) -> Fix | None:
        if self.void or self.position is None:
            return None
        return Fix(
            self.position,
            self.time_utc,
            self.altitude_m,
            self.quality,
            segment,
            accuracy_m=accuracy_of(self.quality or PLAIN, self.error_m, self.hdop),
            heading_deg=self.heading_deg,
            course_deg=self.course_deg,
            speed_m_s=self.speed_m_s,
        )

    def borrow_date(self, neighbour: datetime | None) -> None:
        """GGA has no date, so it takes that of a close neighbour, which may lie on the other side of midnight."""
        if neighbour and not self.time_utc and not self.states_date and self.time_of_day is not None:
            since_midnight = neighbour - neighbour.replace(hour=0, minute=0, second=0, microsecond=0)
            step = (self.time_of_day - since_midnight + _DAY / 2) % _DAY - _DAY / 2
            if abs(step) <= _DATE_REACH:
                self.time_utc = neighbour + step


def is_nmea(content: bytes) -> bool:
    return _SENTENCE.search(content) is not None


def read_nmea(content: bytes) -> list[Fix]:
    epochs = list(read_epochs(content, Epoch()))
    trusted = [epoch for epoch in epochs if not epoch.void]  # a cold receiver reports a date in 1980
    for ordered in (trusted, trusted[::-1]):
        neighbour = None
        for epoch in ordered:
            epoch.borrow_date(neighbour)
            neighbour = epoch.time_utc or neighbour
    fixes = []
    segment = 0
    for epoch in epochs:
        segment += epoch.void
        if fix := epoch.fix(segment):
            fixes.append(fix)
    return fixes


def read_epochs(content: bytes, epoch: Epoch) -> Iterator[Epoch]:
    """The epochs that these bytes add to, starting with the one that earlier bytes left open."""
    is_changed = False
    for body, checksum in (match.groups() for match in _SENTENCE.finditer(content)):
        kind = body[2:5]
        read = _READERS.get(kind)
        if read is None or body.startswith(b"P") or reduce(xor, body) != int(checksum, 16):  # P is proprietary
            continue
        fields = body.decode("ascii").split(",") + [""] * 12
        if kind in _OPEN_AN_EPOCH and (time_of_day := _time_of_day(fields[1])) != epoch.time_of_day:
            if is_changed:
                yield epoch
            epoch = Epoch(time_of_day)
        read(epoch, fields)
        is_changed = True
    if is_changed:
        yield epoch


def _read_gga(epoch: Epoch, fields: list[str]) -> None:
    epoch.position = _position(*fields[2:6])
    if epoch.position is None or fields[6] not in _SATELLITE_QUALITIES:
        epoch.void = True
        return
    epoch.quality = _SATELLITE_QUALITIES[fields[6]]
    epoch.hdop, epoch.altitude_m = reading_of(fields[8]), reading_of(fields[9])


def _read_rmc(epoch: Epoch, fields: list[str]) -> None:
    epoch.position = epoch.position or _position(*fields[3:7])
    if epoch.position is None or fields[2] != "A" or fields[12] in _VOID_MODES:
        epoch.void = True
    epoch.quality = epoch.quality or _MODE_QUALITIES.get(fields[12])
    if (knots := reading_of(fields[7])) is not None:
        epoch.speed_m_s, epoch.course_deg = knots * _KNOT_M_S, reading_of(fields[8])
    date = fields[9]
    _set_date(epoch, date[:2], date[2:4], ("19" if date[4:] >= "80" else "20") + date[4:])


def _read_zda(epoch: Epoch, fields: list[str]) -> None:
    _set_date(epoch, *fields[2:5])


def _read_gst(epoch: Epoch, fields: list[str]) -> None:
    north_m, east_m = reading_of(fields[6]), reading_of(fields[7])
    if north_m is not None and east_m is not None and _time_of_day(fields[1]) == epoch.time_of_day:
        epoch.error_m = math.hypot(north_m, east_m)


def _read_hdt(epoch: Epoch, fields: list[str]) -> None:
    if epoch.heading_deg is None:  # it states no time, so the first after a position is the closest
        epoch.heading_deg = reading_of(fields[1])


_READERS = {b"GGA": _read_gga, b"RMC": _read_rmc, b"ZDA": _read_zda, b"GST": _read_gst, b"HDT": _read_hdt}


def _set_date(epoch: Epoch, day: str, month: str, year: str) -> None:
    epoch.states_date |= bool(day)
    if epoch.time_of_day is not None and re.fullmatch(r"(19|20)\d\d", year):
        with suppress(ValueError, OverflowError):
            time = datetime(int(year), int(month), int(day), tzinfo=timezone.utc) + epoch.time_of_day
            epoch.time_utc = time if is_believable(time) else None


def _time_of_day(text: str) -> timedelta | None:
    match = _TIME_OF_DAY.fullmatch(text)
    return timedelta(hours=int(match[1]), minutes=int(match[2]), seconds=float(match[3])) if match else None


def _position(lat: str, north_south: str, lon: str, east_west: str) -> Position | None:
    lat_match, lon_match = _DEGREES_MINUTES.fullmatch(lat), _DEGREES_MINUTES.fullmatch(lon)
    if not lat_match or not lon_match or north_south not in ("N", "S") or east_west not in ("E", "W"):
        return None
    north, east = (int(match[1]) + float(match[2]) / 60 for match in (lat_match, lon_match))
    return valid_position(north if north_south == "N" else -north, east if east_west == "E" else -east)
