"""Live position sources, from the text that names them."""

import os
import re
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from edgekit.errors import InputError
from edgekit.geo.autopilot import flight_extra
from edgekit.geo.decoders import GpsdDecoder, MavlinkDecoder, NmeaDecoder
from edgekit.geo.feed import Feed
from edgekit.geo.links import SerialLink, TcpLink, UdpLink
from edgekit.geo.mavlink import new_codec
from edgekit.geo.track import MAX_GAP_S

_FORMS = "/dev/ttyUSB0, COM3?baud=38400, gpsd://HOST:PORT, mavlink://ADDRESS:PORT or mavlink:///dev/ttyTHS1?baud=921600"
_SCHEME = re.compile(r"(gpsd|mavlink|udpin|udp):(?://)?(.*)", re.IGNORECASE | re.DOTALL)
_NMEA_BAUDS = (9600, 115200, 38400, 4800, 57600, 19200, 230400, 460800)
_MAVLINK_BAUDS = (57600, 115200, 921600)
_GPSD_PORT, _MAVLINK_PORT = 2947, 14550


def is_feed(spec: str) -> bool:
    """Whether this names a live receiver, not a log file."""
    return _SCHEME.fullmatch(spec) is not None or _is_serial(spec)


def open_feed(spec: str, max_gap_s: float = MAX_GAP_S) -> Feed:
    """Returns at once. A receiver that is not there yet is tried until it is; only a wrong `spec` raises InputError."""
    match = _SCHEME.fullmatch(spec)
    if match is None:
        return Feed(spec, "nmea", _ports(spec, spec, _NMEA_BAUDS), lambda _: NmeaDecoder(), max_gap_s)
    scheme, place = match[1].lower(), match[2]
    if scheme == "gpsd":
        return Feed(spec, "gpsd", [partial(TcpLink, *_address(spec, place, _GPSD_PORT))], GpsdDecoder, max_gap_s)
    with flight_extra(spec):
        new_codec()
    if _is_serial(place):
        return Feed(spec, "mavlink", _ports(spec, place, _MAVLINK_BAUDS), MavlinkDecoder, max_gap_s)
    return Feed(spec, "mavlink", [partial(UdpLink, *_address(spec, place, _MAVLINK_PORT))], MavlinkDecoder, max_gap_s)


def _is_serial(spec: str) -> bool:
    device = spec.partition("?")[0]
    if re.fullmatch(r"COM\d+", device, re.IGNORECASE):
        return True
    if os.path.exists(device):  # noqa: PTH110 (Path.exists raises where permission is lacking)
        return Path(device).is_char_device()
    return device.startswith("/dev/") and not device.startswith("/dev/shm/")  # not plugged in yet


def _ports(spec: str, place: str, usual_bauds: tuple[int, ...]) -> list[partial[SerialLink]]:
    device, _, option = place.partition("?")
    baud = re.fullmatch(r"baud=([1-9]\d{2,6})", option, re.IGNORECASE)
    if not _is_serial(device) or (option and not baud):
        raise _wrong(spec)
    return [partial(SerialLink, device, rate) for rate in ([int(baud[1])] if baud else usual_bauds)]


def _address(spec: str, place: str, usual_port: int) -> tuple[str, int]:
    try:
        url = urlsplit(f"//{place}")
        host, port = url.hostname or "127.0.0.1", url.port or usual_port
        host.encode("idna")
    except ValueError:
        raise _wrong(spec) from None
    if url.path.strip("/") or url.query or url.username or host.isdigit():
        raise _wrong(spec)
    return host, port


def _wrong(spec: str) -> InputError:
    shown = re.sub(r"(?s)(?<=:)(//)?.*@", r"\1***@", spec)  # a receiver takes no credentials
    return InputError(f"{shown}: not a live position source, such as {_FORMS}")
