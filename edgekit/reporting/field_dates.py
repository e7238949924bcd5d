"""The date in the field on which each row was seen."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta, tzinfo

import numpy as np

from edgekit.geo.plot_names import field_book_date
from edgekit.records import Array

UNDATED = 0
"""In place of a date's ordinal."""
_EPOCH = date(1970, 1, 1).toordinal()
_DAY_MIN = 1440
_WIDEST_ZONE_MIN = 14 * 60
_PAUSE_MIN, _LONGEST_VISIT_MIN = 3 * 60, 12 * 60


_MINUTES = "CAST((julianday({}) - 2440587.5) * 1440 + 1e-5 AS INT)"
TIME_COLUMNS = {
    "utc": _MINUTES.format("time_utc"),
    "clock": _MINUTES.format("substr(camera_clock, 1, 19)"),
    "clock_utc": _MINUTES.format("camera_clock"),
    "lon": "CAST(lon AS INT)",
}
"""SQL for a row joined to its input. Times are in minutes since 1970."""


def field_days(rows: Mapping[str, Array], names: Sequence[str | None], zone: tzinfo | None) -> Array:
    """Ordinals, from the rows' TIME_COLUMNS and their `name`, which indexes the files' `names`."""
    utc, clock = rows["utc"], rows["clock"]
    if zone:
        offset = _zone_offsets(utc, zone)
    else:
        offset = clock - rows["clock_utc"]
        offset[offset == 0] = np.nan  # cameras are left on UTC all over the world
        offset = _filled(offset, rows["lon"] * 4)
        offset = _filled(offset, np.where(np.abs(clock - utc) <= _WIDEST_ZONE_MIN, clock - utc, np.nan))
        if (unknown := np.isnan(offset)).all():
            utc, offset = _visit_starts(utc), np.zeros(len(utc))
        elif unknown.any():
            offset[unknown] = np.median(offset[~unknown])
    days = np.floor(_filled(utc + offset, clock) / _DAY_MIN) + _EPOCH
    if (undated := np.isnan(days)).any():
        named = [day.toordinal() if name and (day := field_book_date(name)) else UNDATED for name in names]
        days[undated] = np.array(named)[rows["name"][undated]]
    return np.asarray(days, np.int32)


def _filled(values: Array, others: Array) -> Array:
    return np.where(np.isnan(values), others, values)


def _zone_offsets(utc: Array, zone: tzinfo) -> Array:
    quarters, of_row = np.unique(np.nan_to_num(utc) // 15, return_inverse=True)
    offsets = [datetime.fromtimestamp(quarter * 900, zone).utcoffset() or timedelta() for quarter in quarters.tolist()]
    return np.asarray(np.array([offset.total_seconds() / 60 for offset in offsets])[of_row])


def _visit_starts(utc: Array) -> Array:
    """With nothing to tell the zone by, a visit keeps the date on which it began."""
    minutes = np.unique(utc[~np.isnan(utc)])
    if not len(minutes):
        return utc
    starts = minutes[np.diff(minutes, prepend=-np.inf) > _PAUSE_MIN]
    start = starts[np.searchsorted(starts, utc, "right") - 1]
    return np.where(utc - start < _LONGEST_VISIT_MIN, start, utc)
