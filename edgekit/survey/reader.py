"""Reading a survey."""

import json
from collections.abc import Iterator
from dataclasses import fields
from os import PathLike
from pathlib import Path

from edgekit.records import Observation
from edgekit.survey.database import Database
from edgekit.survey.pictures import EncodedPictures, Pictures
from edgekit.survey.runs import JSON_KEYS, Run
from edgekit.survey.values import from_columns

_PAGE_ROWS = 2000


class Survey:
    """`with Survey("survey.gpkg") as survey: ...`. Safe to use while a scout is writing to the file."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._database = Database(Path(path), writing=False)
        self._sql = self._database.sql

    def __enter__(self) -> "Survey":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sql.close()

    def runs(self) -> list[Run]:
        """Oldest first."""
        with self._database.explained():
            rows = [dict(row) for row in self._sql.execute("SELECT * FROM runs ORDER BY id")]
        runs = [{key.name: row[key.name] for key in fields(Run) if key.name in row} for row in rows]
        return [Run(**run | {key: json.loads(run[key]) for key in JSON_KEYS if run.get(key)}) for run in runs]

    def observations(self, run_id: str | None = None) -> Iterator[Observation]:
        """The rows of one run, or of all, in the order in which they were scored."""
        last_fid = 0
        while True:
            # Page by page, because an open cursor would keep a writer from committing.
            with self._database.explained():
                page = self._sql.execute(
                    "SELECT * FROM observations WHERE fid > ? AND run_id = coalesce(?, run_id) ORDER BY fid LIMIT ?",
                    (last_fid, run_id, _PAGE_ROWS),
                ).fetchall()
            if not page:
                return
            yield from (from_columns(dict(row)) for row in page)
            last_fid = page[-1]["fid"]

    def pictures(self, row: Observation) -> Pictures | None:
        """None for a row that was not measured, or was scouted without pictures."""
        with self._database.explained():
            stored = self._sql.execute(
                "SELECT window_xyxy, crop, mask, explanation FROM pictures JOIN observations USING (fid) "
                "WHERE run_id = ? AND organ_id = ?",
                (row.run_id, row.organ_id),
            ).fetchone()
        return EncodedPictures(*stored).decoded() if stored else None
