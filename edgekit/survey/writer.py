"""Writing one run into a survey."""

import copy
import json
import sqlite3
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from edgekit.geo.fix import Fix, Position
from edgekit.geo.geotag import Capture, Geotag
from edgekit.geo.track import Track
from edgekit.records import Observation, utc_text
from edgekit.survey.database import Database
from edgekit.survey.pictures import EncodedPictures
from edgekit.survey.runs import JSON_KEYS, Run
from edgekit.survey.values import parse_time, point, storable, to_columns

_FIX_KEYS = ("altitude_m", "quality", "segment", "accuracy_m", "speed_m_s", "video_s")


@dataclass(frozen=True, slots=True)
class Input:
    """A photo or video, known by its content."""

    kind: str
    source: str
    """Its name as the user gave it."""
    path: str
    """Its full path, which tells a file scouted again from a copy."""
    sha256: str
    width: int
    height: int
    camera_clock: str | None = None
    """What a photo's clock showed. Without a zone it gives no UTC time, but still the day of the visit."""


@dataclass(frozen=True, slots=True)
class FailedFile:
    """What tells a failed file that was moved from another one."""

    organ_id: str
    path: str
    name: str
    size_bytes: int | None


@dataclass(frozen=True, slots=True)
class StoredInput:
    input_id: int
    kind: str
    source: str
    path: str
    sha256: str
    start_utc: datetime | None
    time_source: str | None
    track_id: int | None
    frames_done: int
    complete: bool


class StoredFrame(NamedTuple):
    frame: int
    time_s: float | None
    geotag: Geotag


class SurveyWriter:
    """Creates the survey if need be. Call the methods inside `transaction()`."""

    def __init__(self, path: Path, run: Run) -> None:
        self._database = Database(path, writing=True)
        self._sql = self._database.sql
        self._run = run
        self.transaction = self._database.transaction

    def close(self) -> None:
        self._sql.close()

    def for_run(self, run: Run) -> "SurveyWriter":
        """A writer of another run, within the same transactions."""
        other = copy.copy(self)
        other._run = run
        return other

    def run_ids(self) -> set[str]:
        return {row["run_id"] for row in self._sql.execute("SELECT run_id FROM runs")}

    def has_photos(self) -> bool:
        return bool(self._inputs("AND kind = 'photo' LIMIT 1"))

    def begin_run(self, edgekit_version: str) -> None:
        """Records the run unless it is there already."""
        if self._run.run_id not in self.run_ids():
            run = asdict(self._run)
            run |= {key: json.dumps(run[key], sort_keys=True) for key in JSON_KEYS}
            run |= {"edgekit_version": edgekit_version, "created_utc": utc_text(datetime.now(timezone.utc))}
            self._insert("runs", run)

    def add_track(self, track: Track) -> int:
        known = self._sql.execute("SELECT track_id FROM tracks WHERE sha256 = ?", (track.sha256,)).fetchone()
        if known:
            return int(known["track_id"])
        track_id = self._insert(
            "tracks", {"source": storable(track.source), "kind": track.kind, "sha256": track.sha256}
        )
        for fix in track.fixes:
            place = {"geom": point(*fix.position), **fix.position._asdict()}
            moment = {"track_id": track_id, "time_utc": utc_text(fix.time_utc)}
            self._insert("track", {**place, **moment, **{key: getattr(fix, key) for key in _FIX_KEYS}})
        return track_id

    def track(self, track_id: int) -> Track:
        rows = self._sql.execute("SELECT * FROM track WHERE track_id = ? ORDER BY fid", (track_id,))
        return Track(
            [
                Fix(Position(row["lat"], row["lon"]), parse_time(row["time_utc"]), **{k: row[k] for k in _FIX_KEYS})
                for row in rows
            ]
        )

    def inputs(self) -> list[StoredInput]:
        return self._inputs("")

    def find_input(self, sha256: str) -> StoredInput | None:
        return next(iter(self._inputs("AND sha256 = ?", sha256)), None)

    def has_input_at(self, path: str) -> bool:
        return bool(self._inputs("AND path = ?", path))

    def add_input(self, new: Input) -> StoredInput:
        input_id = self._insert("inputs", {"run_id": self._run.run_id, **asdict(new)})
        return self._inputs("AND input_id = ?", input_id)[0]

    def add_copy(self, input_id: int, path: str) -> None:
        self._sql.execute("INSERT OR IGNORE INTO copies (input_id, path) VALUES (?, ?)", (input_id, path))

    def set_capture(self, input_id: int, capture: Capture, track_id: int | None) -> None:
        self._sql.execute(
            "UPDATE inputs SET start_utc = ?, time_source = ?, track_id = ? WHERE input_id = ?",
            (utc_text(capture.start_utc), capture.time_source, track_id, input_id),
        )

    def set_frames_done(self, input_id: int, frames: int) -> None:
        self._sql.execute("UPDATE inputs SET frames_done = ? WHERE input_id = ?", (frames, input_id))

    def add_row(self, input_id: int | None, row: Observation, pictures: EncodedPictures | None = None) -> bool:
        """False if the run has that organ already."""
        known = "SELECT 1 FROM observations WHERE run_id = ? AND organ_id = ?"
        if self._sql.execute(known, (row.run_id, row.organ_id)).fetchall():
            return False
        fid = self._insert("observations", {**to_columns(row), "input_id": input_id})
        if pictures:
            self._insert("pictures", {"fid": fid, **pictures._asdict()})
        return True

    def checkpoints(self) -> dict[int, bytes]:
        """Of the run's unfinished videos, by input_id."""
        query = "SELECT input_id, state FROM checkpoints JOIN inputs USING (input_id) WHERE run_id = ?"
        return dict(map(tuple, self._sql.execute(query, (self._run.run_id,))))

    def set_checkpoint(self, input_id: int, state: bytes) -> None:
        self._sql.execute("INSERT OR REPLACE INTO checkpoints (input_id, state) VALUES (?, ?)", (input_id, state))

    def has_rows(self, input_id: int) -> bool:
        return bool(self._sql.execute("SELECT 1 FROM observations WHERE input_id = ? LIMIT 1", (input_id,)).fetchall())

    def mark_complete(self, input_id: int) -> None:
        self._sql.execute("UPDATE inputs SET complete = 1 WHERE input_id = ? AND NOT complete", (input_id,))
        self._sql.execute("DELETE FROM checkpoints WHERE input_id = ?", (input_id,))

    def set_failure(self, row: Observation, file: FailedFile) -> bool:
        """Adds a failed row, or brings its reason up to date. True if the row is new."""
        update = "UPDATE observations SET reason = ? WHERE run_id = ? AND organ_id = ?"
        if self._sql.execute(update, (row.reason, row.run_id, row.organ_id)).rowcount:
            return False
        self.clear_failure(row.organ_id)  # a user may have deleted the row alone
        self.add_row(None, row)
        self._insert("failures", {"run_id": row.run_id, **asdict(file)})
        return True

    def failures_like(self, file: FailedFile) -> list[FailedFile]:
        """Those of the same name and size, at other paths."""
        rows = self._sql.execute(
            "SELECT organ_id, path, name, size_bytes FROM failures "
            "WHERE name = ? AND size_bytes = ? AND path != ? AND run_id = ?",
            (file.name, file.size_bytes, file.path, self._run.run_id),
        )
        return [FailedFile(*row) for row in rows]

    def clear_failure(self, organ_id: str) -> None:
        for table in ("observations", "failures"):
            self._sql.execute(f"DELETE FROM {table} WHERE run_id = ? AND organ_id = ?", (self._run.run_id, organ_id))

    def frames(self, input_id: int) -> list[StoredFrame]:
        rows = self._sql.execute(
            f"SELECT frame, frame_time_s, {', '.join(Geotag._fields)} FROM observations "
            "WHERE input_id = ? GROUP BY frame",
            (input_id,),
        )
        return [StoredFrame(frame, time_s, Geotag(parse_time(time), *rest)) for frame, time_s, time, *rest in rows]

    def set_geotag(self, input_id: int, frame: int, geotag: Geotag) -> int:
        """Returns the number of rows changed."""
        columns = geotag._asdict() | {"geom": point(geotag.lat, geotag.lon), "time_utc": utc_text(geotag.time_utc)}
        return self._sql.execute(
            f"UPDATE observations SET {', '.join(f'{name} = ?' for name in columns)} WHERE input_id = ? AND frame = ?",
            (*columns.values(), input_id, frame),
        ).rowcount

    def _inputs(self, condition: str, *values: object) -> list[StoredInput]:
        rows = self._sql.execute(f"SELECT * FROM inputs WHERE run_id = ? {condition}", (self._run.run_id, *values))
        return [_stored_input(row) for row in rows]

    def _insert(self, table: str, columns: Mapping[str, Any]) -> int:
        """The table and column names are ours; only the values can come from a user."""
        marks = ", ".join("?" * len(columns))
        cursor = self._sql.execute(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", (*columns.values(),))
        return cursor.lastrowid or 0


def _stored_input(row: sqlite3.Row) -> StoredInput:
    values = {key.name: row[key.name] for key in fields(StoredInput)}
    values |= {"start_utc": parse_time(row["start_utc"]), "complete": bool(row["complete"])}
    return StoredInput(**values)
