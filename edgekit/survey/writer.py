"""Writing one run into a survey."""

import copy
import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from edgekit.geo.geotag import Geotag
from edgekit.geo.plot_names import PlotKeys
from edgekit.records import Observation, utc_text
from edgekit.survey.database import Database, insert
from edgekit.survey.inputs import FailedFile, Input, Setup, StoredInput
from edgekit.survey.pictures import EncodedPictures
from edgekit.survey.runs import JSON_KEYS, Run
from edgekit.survey.values import from_columns, parse_time, to_columns

_PLACE_KEYS = (*Geotag._fields, *PlotKeys._fields, "geom", "area_cm2")


class SurveyWriter:
    """Creates the survey if need be. Call the methods inside `transaction()`."""

    def __init__(self, path: Path, run: Run) -> None:
        self.database = Database(path, writing=True)
        self.sql, self.transaction = self.database.sql, self.database.transaction
        self._insert = partial(insert, self.sql)
        self._run = run

    def close(self) -> None:
        self.sql.close()

    def for_run(self, run: Run) -> "SurveyWriter":
        """A writer of another run, within the same transactions."""
        other = copy.copy(self)
        other._run = run
        return other

    def run_ids(self) -> set[str]:
        return {row["run_id"] for row in self.sql.execute("SELECT run_id FROM runs")}

    def has_photos(self) -> bool:
        return bool(self._inputs("AND kind = 'photo' LIMIT 1"))

    def begin_run(self, edgekit_version: str) -> None:
        """Records the run unless it is there already."""
        if self._run.run_id not in self.run_ids():
            run = asdict(self._run)
            run |= {key: json.dumps(run[key], sort_keys=True) for key in JSON_KEYS}
            run |= {"edgekit_version": edgekit_version, "created_utc": utc_text(datetime.now(timezone.utc))}
            self._insert("runs", run)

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
        self.sql.execute("INSERT OR IGNORE INTO copies (input_id, path) VALUES (?, ?)", (input_id, path))

    def set_setup(self, stored: StoredInput, setup: Setup) -> StoredInput:
        """Gives the input as it now reads, with its time to the millisecond."""
        if replace(setup, start_utc=parse_time(utc_text(setup.start_utc))) == stored.setup:
            return stored
        self.sql.execute(
            "UPDATE inputs SET start_utc = ?, time_source = ?, track_id = ?, camera = ? WHERE input_id = ?",
            (*setup.columns(), stored.input_id),
        )
        return self._inputs("AND input_id = ?", stored.input_id)[0]

    def set_frames_done(self, input_id: int, frames: int) -> None:
        self.sql.execute("UPDATE inputs SET frames_done = ? WHERE input_id = ?", (frames, input_id))

    def add_row(self, input_id: int | None, row: Observation, pictures: EncodedPictures | None = None) -> bool:
        """False if the run has that organ already."""
        known = "SELECT 1 FROM observations WHERE run_id = ? AND organ_id = ?"
        if self.sql.execute(known, (row.run_id, row.organ_id)).fetchall():
            return False
        fid = self._insert("observations", {**to_columns(row), "input_id": input_id})
        if pictures:
            self._insert("pictures", {"fid": fid, **pictures._asdict()})
        return True

    def checkpoints(self) -> dict[int, bytes]:
        """Of the run's unfinished videos, by input_id."""
        query = "SELECT input_id, state FROM checkpoints JOIN inputs USING (input_id) WHERE run_id = ?"
        return dict(map(tuple, self.sql.execute(query, (self._run.run_id,))))

    def set_checkpoint(self, input_id: int, state: bytes) -> None:
        self.sql.execute("INSERT OR REPLACE INTO checkpoints (input_id, state) VALUES (?, ?)", (input_id, state))

    def has_rows(self, input_id: int) -> bool:
        return bool(self.sql.execute("SELECT 1 FROM observations WHERE input_id = ? LIMIT 1", (input_id,)).fetchall())

    def mark_complete(self, input_id: int) -> None:
        self.sql.execute("UPDATE inputs SET complete = 1 WHERE input_id = ? AND NOT complete", (input_id,))
        self.sql.execute("DELETE FROM checkpoints WHERE input_id = ?", (input_id,))

    def set_failure(self, row: Observation, file: FailedFile) -> bool:
        """Adds a failed row, or brings its reason and plot up to date. True if the row is new."""
        update = "UPDATE observations SET reason = ? WHERE run_id = ? AND organ_id = ?"
        if self.sql.execute(update, (row.reason, row.run_id, row.organ_id)).rowcount:
            self.set_place(row)
            return False
        self.clear_failure(row.organ_id)  # a user may have deleted the row alone
        self.add_row(None, row)
        self._insert("failures", {"run_id": row.run_id, **asdict(file)})
        return True

    def failures_like(self, file: FailedFile) -> list[FailedFile]:
        """Those of the same name and size, at other paths."""
        rows = self.sql.execute(
            "SELECT organ_id, path, name, size_bytes FROM failures "
            "WHERE name = ? AND size_bytes = ? AND path != ? AND run_id = ?",
            (file.name, file.size_bytes, file.path, self._run.run_id),
        )
        return [FailedFile(*row) for row in rows]

    def clear_failure(self, organ_id: str) -> None:
        for table in ("observations", "failures"):
            self.sql.execute(f"DELETE FROM {table} WHERE run_id = ? AND organ_id = ?", (self._run.run_id, organ_id))

    def find_row(self, organ_id: str) -> Observation | None:
        return next(iter(self._rows("run_id = ? AND organ_id = ?", self._run.run_id, organ_id)), None)

    def rows_by_frame(self, input_id: int, *, only_unplaced: bool = False) -> Iterator[list[Observation]]:
        frames = "SELECT DISTINCT frame FROM observations WHERE input_id = ? AND (lat ISNULL OR NOT ?)"
        for (frame,) in self.sql.execute(frames, (input_id, only_unplaced)).fetchall():
            yield self._rows("input_id = ? AND frame IS ?", input_id, frame)

    def is_placed_by_track(self, input_id: int) -> bool:
        placed = "SELECT 1 FROM observations WHERE input_id = ? AND position_source = 'track' LIMIT 1"
        return bool(self.sql.execute(placed, (input_id,)).fetchall())

    def set_place(self, row: Observation) -> None:
        """Gives a stored row this one's time, position, area and plot."""
        columns, changes = to_columns(row), ", ".join(f"{key} = :{key}" for key in _PLACE_KEYS)
        self.sql.execute(f"UPDATE observations SET {changes} WHERE run_id = :run_id AND organ_id = :organ_id", columns)

    def _rows(self, condition: str, *values: object) -> list[Observation]:
        rows = self.sql.execute(f"SELECT * FROM observations WHERE {condition} ORDER BY fid", values)
        return [from_columns(dict(row)) for row in rows]

    def _inputs(self, condition: str, *values: object) -> list[StoredInput]:
        rows = self.sql.execute(f"SELECT * FROM inputs WHERE run_id = ? {condition}", (self._run.run_id, *values))
        return [StoredInput.of(row) for row in rows]
