"""NMEA 0183 logs: GGA, RMC and ZDA sentences from any talker, among any other bytes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import reduce
from operator import xor

from edgekit.geo.track import Fix, Position, valid_position

# Searching for sentences, rather than splitting lines, finds those that follow a binary message.
_SENTENCE = re.compile(rb"\$([A-Z]{5},[^$*\x00-\x1f\x7f-\xff]{0,200})\*([0-9A-Fa-f]{2})")
_TIME_OF_DAY = re.compile(r"([01]\d|2[0-3])([0-5]\d)([0-5]\d(?:\.\d+)?)")
_DEGREES_MINUTES = re.compile(r"(\d{1,3})([0-5]\d(?:\.\d+)?)")
_SATELLITE_QUALITIES = ("1", "2", "3", "4", "5")  # the others are no fix, dead reckoning, typed in or simulated
_VOID_MODES = ("N", "E", "M", "S")
_DAY = timedelta(days=1)
_DATE_REACH = timedelta(minutes=10)


@dataclass(slots=True)
class _Epoch:
    """What the sentences with one time of day say together."""

    time_of_day: timedelta | None
    void: bool = False
    position: Position | None = None
    altitude_m: float | None = None
    quality: int | None = None
    states_date: bool = False
    time_utc: datetime | None = None


def is_nmea(content: bytes) -> bool:
    return _SENTENCE.search(content) is not None


def read_nmea(content: bytes) -> list[Fix]:
    epochs = list(_epochs(content))
    trusted = [epoch for epoch in epochs if not epoch.void]  # a cold receiver reports a date in 1980
    _lend_dates(trusted)
    _lend_dates(trusted[::-1])
    fixes = []
    segment = 0
    for epoch in epochs:
        if epoch.void:
            segment += 1
        elif epoch.position:
            fixes.append(Fix(epoch.position, epoch.time_utc, epoch.altitude_m, epoch.quality, segment))
    return fixes


def _epochs(content: bytes) -> Iterator[_Epoch]:
    epoch = _Epoch(None)
    for body, checksum in (match.groups() for match in _SENTENCE.finditer(content)):
        read = _READERS.get(body[2:5])
        if read is None or body.startswith(b"P") or reduce(xor, body) != int(checksum, 16):  # P is proprietary
            continue
        fields = body.decode("ascii").split(",") + [""] * 12
        time_of_day = _time_of_day(fields[1])
        if time_of_day != epoch.time_of_day:
            yield epoch
            epoch = _Epoch(time_of_day)
        read(epoch, fields)
    yield epoch


def _read_gga(epoch: _Epoch, fields: list[str]) -> None:
    epoch.position = _position(*fields[2:6])
    if epoch.position is None or fields[6] not in _SATELLITE_QUALITIES:
        epoch.void = True
        return
    epoch.quality = int(fields[6])
    with suppress(ValueError):
        epoch.altitude_m = float(fields[9])


def _read_rmc(epoch: _Epoch, fields: list[str]) -> None:
    epoch.position = epoch.position or _position(*fields[3:7])
    if epoch.position is None or fields[2] != "A" or fields[12] in _VOID_MODES:
        epoch.void = True
    date = fields[9]
    _set_date(epoch, date[:2], date[2:4], ("19" if date[4:] >= "80" else "20") + date[4:])


def _read_zda(epoch: _Epoch, fields: list[str]) -> None:
    _set_date(epoch, *fields[2:5])


_READERS = {b"GGA": _read_gga, b"RMC": _read_rmc, b"ZDA": _read_zda}


def _set_date(epoch: _Epoch, day: str, month: str, year: str) -> None:
    epoch.states_date |= bool(day)
    if epoch.time_of_day is not None and re.fullmatch(r"(19|20)\d\d", year):
        with suppress(ValueError, OverflowError):
            epoch.time_utc = datetime(int(year), int(month), int(day), tzinfo=timezone.utc) + epoch.time_of_day


def _lend_dates(epochs: list[_Epoch]) -> None:
    """GGA has no date, so it takes that of a close neighbour, which may lie on the other side of midnight."""
    neighbour = None
    for epoch in epochs:
        if neighbour and not epoch.time_utc and not epoch.states_date and epoch.time_of_day is not None:
            since_midnight = neighbour - neighbour.replace(hour=0, minute=0, second=0, microsecond=0)
            step = (epoch.time_of_day - since_midnight + _DAY / 2) % _DAY - _DAY / 2
            if abs(step) <= _DATE_REACH:
                epoch.time_utc = neighbour + step
        neighbour = epoch.time_utc or neighbour


def _time_of_day(text: str) -> timedelta | None:
    match = _TIME_OF_DAY.fullmatch(text)
    return timedelta(hours=int(match[1]), minutes=int(match[2]), seconds=float(match[3])) if match else None


def _position(lat: str, north_south: str, lon: str, east_west: str) -> Position | None:
    lat_match, lon_match = _DEGREES_MINUTES.fullmatch(lat), _DEGREES_MINUTES.fullmatch(lon)
    if not lat_match or not lon_match or north_south not in ("N", "S") or east_west not in ("E", "W"):
        return None
    north, east = (int(match[1]) + float(match[2]) / 60 for match in (lat_match, lon_match))
    return valid_position(north if north_south == "N" else -north, east if east_west == "E" else -east)
