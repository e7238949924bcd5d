"""Joining the surveys of many vehicles or days. docs/fleets.md says how each conflict is settled."""

import os
import sqlite3
import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from edgekit.errors import SurveyError
from edgekit.survey.database import Database, prepare_folder
from edgekit.survey.merge_inputs import NOT_MENDED, drop_mended_failures, merge_inputs, merge_tracks
from edgekit.survey.merge_rows import merge_rows
from edgekit.survey.merge_sql import Join
from edgekit.survey.merge_trial import merge_corrections, merge_layout, merge_plots

MERGED_TABLES = (
    *("runs", "tracks", "track", "inputs", "copies", "checkpoints", "observations", "pictures", "failures"),
    *("gaps", "plots", "layout", "corrections"),
)
# These describe the file that holds them, as do SQLite's and GeoPackage's own tables.
FILE_TABLES = ("edgekit_survey", "outbox")
_SYSTEM_PREFIXES = ("sqlite_", "gpkg_", "rtree_")
_CACHE_KB = 64_000


@dataclass(slots=True)
class Merged:
    rows: int = 0
    """In the output."""
    added: int = 0
    """How many more that is than before."""
    runs: int = 0
    disputes: Counter[str] = field(default_factory=Counter)
    """Organs on which two copies disagreed, by `measurement`, `position`, `plot` or `correction`."""
    left_out: list[tuple[Path, str]] = field(default_factory=list)
    """Tables that are not edgekit's, such as a layer added in a GIS."""


def merge_surveys(surveys: Iterable[str | PathLike[str]], output: str | PathLike[str]) -> Merged:
    """Adds the surveys to `output`, which need not exist. It gets all or nothing, and no other file changes."""
    output, merged = Path(output), Merged()
    sources = _distinct(surveys, output)
    prepare_folder(output.parent)
    if output.exists():
        Database(output, writing=False).sql.close()
    # SQLite can hold only ten files in one transaction, so several are first joined in a draft.
    draft = output.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        if len(sources) > 1 or not output.exists():
            _join_into(draft, sources, merged, output)
            sources = {draft: "the surveys"}
        if output.exists():
            _join_into(output, sources, merged, output)
        else:
            for leftover in ("-journal", "-wal", "-shm"):  # of a deleted survey; SQLite would play it into this one
                Path(f"{output}{leftover}").unlink(missing_ok=True)
            draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)
    return merged


def _distinct(surveys: Iterable[str | PathLike[str]], output: Path) -> dict[Path, str]:
    """Each file once with its name as given, in an order that does not depend on the order given."""
    found = {}
    for path in map(Path, surveys):
        Database(path, writing=False).sql.close()  # which also rolls back what a killed scout left half done
        if not (output.exists() and path.samefile(output)):
            found[path.resolve()] = str(path)
    return dict(sorted(found.items()))


def _join_into(path: Path, sources: dict[Path, str], merged: Merged, output: Path) -> None:
    database = Database(path, writing=True)
    with closing(database.sql) as sql, database.explained():
        sql.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
        if path != output:
            sql.execute("PRAGMA journal_mode = MEMORY")
        before = _count(sql, "observations")
        for source, name in sources.items():
            try:
                _join_one(sql, source, merged)
            except (sqlite3.Error, SurveyError) as error:
                raise SurveyError(f"cannot merge {name} into {output}: {error}. Nothing was changed") from error
        merged.rows, merged.runs = _count(sql, "observations"), _count(sql, "runs")
        merged.added = merged.rows - before


def _join_one(sql: sqlite3.Connection, source: Path, merged: Merged) -> None:
    sql.execute("ATTACH ? AS other", (os.fsencode(source.absolute()),))
    with sql:
        sql.execute("BEGIN")
        sql.execute("DELETE FROM main.edgekit_survey WHERE 0")  # BEGIN IMMEDIATE would lock the source for writing too
        join = Join(sql, MERGED_TABLES, merged.disputes)
        merge_plots(join)
        merge_layout(join)
        if join.unite("runs", ["run_id"], ["-julianday({0}.created_utc)"]):
            join.renumber("runs", "1", "created_utc, run_id")
        merge_tracks(join)
        drop_mended_failures(join)
        merge_inputs(join)
        merge_rows(join)
        join.unite("failures", ["run_id", "organ_id"], where=NOT_MENDED)
        join.unite("gaps", ["gap_id"], ["{0}.duration_s"])
        merge_corrections(join)
        join.close()
    foreign = join.their_tables.difference(MERGED_TABLES, FILE_TABLES)
    merged.left_out += [(source, table) for table in sorted(foreign) if not table.startswith(_SYSTEM_PREFIXES)]
    sql.execute("DETACH other")


def _count(sql: sqlite3.Connection, table: str) -> int:
    return int(sql.execute(f"SELECT count(*) FROM main.{table}").fetchone()[0])
