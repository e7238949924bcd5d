"""Recording the times when a live camera gave no pictures."""

import sqlite3
from collections.abc import Callable
from datetime import datetime, timedelta

from edgekit.records import utc_text
from edgekit.sources.live import Gap
from edgekit.survey.values import storable


def store_gap(sql: sqlite3.Connection, run_id: str, gap: Gap, utc_at: Callable[[float], datetime | None]) -> None:
    """Adds a gap, or gives a stored one its end. `utc_at` turns a `time.monotonic()` into a time, if it is known."""
    start = utc_at(gap.start)
    duration_s = None if gap.end is None else round(gap.end - gap.start, 3)
    end = None if start is None or duration_s is None else start + timedelta(seconds=duration_s)
    sql.execute(
        "INSERT INTO gaps (gap_id, run_id, source, start_utc, end_utc, duration_s, cause, detail) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (gap_id) DO UPDATE "
        "SET start_utc = excluded.start_utc, end_utc = excluded.end_utc, duration_s = excluded.duration_s",
        (gap.gap_id, run_id, storable(gap.source), utc_text(start), utc_text(end), duration_s, gap.cause, gap.detail),
    )
