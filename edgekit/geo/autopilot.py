"""What the logs and links of ArduPilot and PX4 have in common."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from edgekit.errors import InputError
from edgekit.geo.fix import DIFFERENTIAL, PLAIN, RTK_FIXED, RTK_FLOAT, Attitude, Fix, is_believable
from edgekit.geo.timeline import Timeline, attitude_between, number_between

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MAX_SENSOR_GAP_S = 1.5


@contextmanager
def flight_extra(source: object) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'{source}: this needs an extra: pip install "edgekit-scout[flight]"') from error


def quality_of(fix_type: int) -> int | None:
    """None below a 3D fix: such records hold 0,0 or a stale place."""
    return {4: DIFFERENTIAL, 5: RTK_FLOAT, 6: RTK_FIXED}.get(fix_type, PLAIN) if fix_type >= 3 else None


def unix_time(microseconds: float) -> datetime | None:
    """None for a count that began at boot, or is unset."""
    if not 0 < microseconds < 1e17:
        return None
    time = _UNIX_EPOCH + timedelta(microseconds=microseconds)
    return time if is_believable(time) else None


def joined(
    records: Iterable[tuple[float, Fix | None]],
    attitudes: Iterable[tuple[float, Attitude | None]] = (),
    heights_m: Iterable[tuple[float, float | None]] = (),
) -> list[Fix]:
    """The fixes, each with the attitude and height of its moment. A record without a fix ends a segment."""
    attitude, height = Timeline(attitude_between, attitudes), Timeline(number_between, heights_m)
    fixes = []
    segment = 0
    for time_s, fix in records:
        if fix is None:
            segment += 1
            continue
        height_m = height.at(time_s, _MAX_SENSOR_GAP_S)
        fixes.append(replace(fix, segment=segment, attitude=attitude.at(time_s, _MAX_SENSOR_GAP_S), height_m=height_m))
    return fixes
