"""Reading a survey."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from edgekit.geo.plots import PlotMap
from edgekit.records import Observation
from edgekit.survey.database import Database
from edgekit.survey.plots import LayoutEntry, stored_plots
from edgekit.survey.reviewed import columns_of, original_rows, reviewed_rows
from edgekit.survey.runs import JSON_KEYS, Run
from edgekit.survey.values import from_columns

if TYPE_CHECKING:
    from edgekit.survey.pictures import Pictures

_PAGE_ROWS = 2000


class Survey:
    """`with Survey("survey.gpkg") as survey: ...`. Safe to use while a scout is writing to the file."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self._database = Database(self.path, writing=False)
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

    def pictures(self, row: Observation) -> "Pictures | None":
        """None for a row that was not measured, or was scouted without pictures."""
        from edgekit.survey.pictures import EncodedPictures  # OpenCV is slow to load, and a table needs none

        with self._database.explained():
            stored = self._sql.execute(
                "SELECT window_xyxy, crop, mask, explanation FROM pictures JOIN observations USING (fid) "
                "WHERE run_id = ? AND organ_id = ?",
                (row.run_id, row.organ_id),
            ).fetchone()
        return EncodedPictures(*stored).decoded() if stored else None

    def plots(self) -> PlotMap:
        """Empty if the survey has no map."""
        with self._database.explained():
            return stored_plots(self._sql) if self.columns("plots") else PlotMap([])

    def mapped_plot_ids(self) -> list[str]:
        """Without reading their outlines."""
        return [row[0] for row in self.query("SELECT DISTINCT plot_id FROM plots")] if self.columns("plots") else []

    def layout(self) -> list[LayoutEntry]:
        rows = self.query("SELECT plot_id, genotype, replicate FROM layout") if self.columns("layout") else []
        return [LayoutEntry(*row) for row in rows]

    def query(self, sql: str, values: Sequence[object] = ()) -> list[sqlite3.Row]:
        """As in `survey.query(f"SELECT label, count(*) FROM {survey.reviewed_rows()} GROUP BY 1")`."""
        with self._database.explained():
            return self._sql.execute(sql, values).fetchall()

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """Queries inside see the same rows. Be brief, since a scout cannot commit meanwhile."""
        with self._database.explained(), self._sql:
            self._sql.execute("BEGIN")
            yield

    def columns(self, table: str) -> set[str]:
        """Empty for a table that this survey is too old to have."""
        with self._database.explained():
            return columns_of(self._sql, table)

    def original_rows(self) -> str:
        """A subquery for the observations as the model gave them, which has every key even in an older survey."""
        with self._database.explained():
            return original_rows(self._sql)

    def reviewed_rows(self, *, only_corrected: bool = False) -> str:
        """A subquery for the observations with their corrections applied. See `edgekit.survey.reviewed`."""
        with self._database.explained():
            return reviewed_rows(self._sql, only_corrected=only_corrected)
