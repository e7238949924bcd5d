"""Position logs in a survey, whole enough to place and project rows again. Write inside a transaction."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime

from edgekit.geo.fix import Attitude, Fix, Position, valid_attitude
from edgekit.geo.track import Track
from edgekit.records import utc_text
from edgekit.survey.database import insert
from edgekit.survey.values import parse_time, point, storable

_NUMBERS = (
    *("altitude_m", "quality", "segment", "accuracy_m", "speed_m_s", "video_s"),
    *("height_m", "heading_deg", "course_deg"),
)
_ATTITUDE = Attitude._fields
_GIMBAL = tuple(f"gimbal_{angle}" for angle in _ATTITUDE)
_COLUMNS = ("track_id", "geom", "lat", "lon", "time_utc", "logger_clock", *_NUMBERS, *_ATTITUDE, *_GIMBAL)


def store_track(sql: sqlite3.Connection, track: Track) -> int:
    """Gives its ID. A log is stored once, unless an earlier release kept less of it."""
    known = sql.execute("SELECT track_id, has_poses FROM tracks WHERE sha256 = ?", (track.sha256,)).fetchone()
    if known is None:
        names = {"source": storable(track.source), "kind": track.kind, "sha256": track.sha256}
        track_id = insert(sql, "tracks", {**names, "has_poses": True})
    elif known["has_poses"]:
        return int(known["track_id"])
    else:
        track_id = known["track_id"]
        sql.execute("DELETE FROM track WHERE track_id = ?", (track_id,))
        sql.execute("UPDATE tracks SET has_poses = 1 WHERE track_id = ?", (track_id,))
    add_fixes(sql, track_id, track.fixes)
    return track_id


def add_fixes(sql: sqlite3.Connection, track_id: int, fixes: Iterable[Fix]) -> None:
    statement = f"INSERT INTO track ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
    sql.executemany(statement, ((track_id, *_values(fix)) for fix in fixes))


def stored_track(sql: sqlite3.Connection, track_id: int) -> Track:
    return Track([_fix(row) for row in sql.execute("SELECT * FROM track WHERE track_id = ? ORDER BY fid", (track_id,))])


def _values(fix: Fix) -> tuple[object, ...]:
    times = utc_text(fix.time_utc), fix.logger_clock and fix.logger_clock.isoformat()
    angles = (angle for attitude in (fix.attitude, fix.gimbal) for angle in attitude or (None,) * 3)
    return point(*fix.position), *fix.position, *times, *(getattr(fix, key) for key in _NUMBERS), *angles


def _fix(row: sqlite3.Row) -> Fix:
    return Fix(
        Position(row["lat"], row["lon"]),
        parse_time(row["time_utc"]),
        attitude=valid_attitude(*(row[key] for key in _ATTITUDE)),
        gimbal=valid_attitude(*(row[key] for key in _GIMBAL)),
        logger_clock=row["logger_clock"] and datetime.fromisoformat(row["logger_clock"]),
        **{key: row[key] for key in _NUMBERS},
    )
