"""PX4's .ulg logs."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

from edgekit.geo.autopilot import joined, quality_of, unix_time
from edgekit.geo.fix import Attitude, Fix, accuracy_of, reading_of, valid_attitude, valid_position

_RECEIVERS = ("vehicle_gps_position", "sensor_gps")
_TOPICS = [*_RECEIVERS, "vehicle_attitude", "vehicle_local_position", "home_position"]
_EXTRAPOLATED = 8
_HUGE_ARRAY = re.compile(rb"[:;]\w{1,64}\[\d{5,}\]")

_Record = dict[str, Any]


class _Log(io.BytesIO):
    """After damage pyulog steps back by what it asked for, and so loops for ever if a read ended short of that."""

    def read(self, size: int | None = -1) -> bytes:
        content = super().read(size)
        self.seek(max((size or 0) - len(content), 0), io.SEEK_CUR)
        return content


def is_ulog(head: bytes) -> bool:
    return head.startswith(b"ULog\x01\x12\x35")


def read_ulog(content: bytes) -> list[Fix]:
    from pyulog import ULog  # type: ignore[import-untyped]

    if _HUGE_ARRAY.search(content):  # pyulog would make an object for each element
        raise ValueError("the PX4 log is damaged (a field is longer than any record)")
    try:
        with redirect_stdout(io.StringIO()):  # it prints its warnings among our data
            log = ULog(_Log(content), _TOPICS)
        topics = {topic.name: topic.data for topic in log.data_list if topic.multi_id == 0}
        receiver: dict[str, Any] = next((topics[name] for name in _RECEIVERS if name in topics), {})
        return joined(
            ((boot_s, _fix(record)) for boot_s, record in _records(receiver)),
            ((boot_s, _attitude(record)) for boot_s, record in _records(topics.get("vehicle_attitude", {}))),
            _heights_m(topics.get("vehicle_local_position", {}), topics.get("home_position", {})),
        )
    except Exception as error:  # pyulog raises nearly every type on a damaged log
        raise ValueError(f"the PX4 log is damaged ({error!r})") from error


def _records(topic: dict[str, Any]) -> Iterator[tuple[float, _Record]]:
    for values in zip(*(column.tolist() for column in topic.values()), strict=True):
        record = dict(zip(topic, values, strict=True))
        yield record["timestamp"] / 1e6, record


def _fix(record: _Record) -> Fix | None:
    if "latitude_deg" in record:  # since PX4 1.15
        lat, lon, altitude_m = record["latitude_deg"], record["longitude_deg"], record["altitude_msl_m"]
    else:
        lat, lon, altitude_m = record["lat"] / 1e7, record["lon"] / 1e7, record["alt"] / 1e3
    quality, position = quality_of(record["fix_type"]), valid_position(lat, lon)
    if quality is None or position is None or record["fix_type"] == _EXTRAPOLATED:
        return None
    return Fix(
        position,
        unix_time(record["time_utc_usec"]),
        reading_of(altitude_m),
        quality,
        accuracy_m=accuracy_of(quality, record.get("eph")),
        course_deg=reading_of(math.degrees(record.get("cog_rad", math.nan))),
        speed_m_s=reading_of(record.get("vel_m_s")),
    )


def _attitude(record: _Record) -> Attitude | None:
    w, x, y, z = (record[f"q[{index}]"] for index in range(4))
    roll = math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    pitch = math.asin(max(min(2 * (w * y - z * x), 1), -1))
    yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return valid_attitude(*map(math.degrees, (roll, pitch, yaw)))


def _heights_m(local: dict[str, Any], home: dict[str, Any]) -> Iterator[tuple[float, float | None]]:
    """Local positions count downwards, from where the estimator started, which need not be the take-off point."""
    homes = list(_records(home))[::-1]
    home_down_m = math.nan
    for boot_s, record in _records(local):
        while homes and homes[-1][0] <= boot_s:
            home_down_m = homes.pop()[1]["z"]
        yield boot_s, reading_of(home_down_m - record["z"]) if record.get("z_valid", True) else None
