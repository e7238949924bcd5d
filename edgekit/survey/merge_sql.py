"""The SQL that the steps of a merge share. In it, `o` is a row of ours (the output) and `t` one of theirs.

Every choice between two rows goes by their content, never by which came first, so that order does not matter.
"""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence


def quoted(name: str) -> str:
    """A column may have been named in a GIS."""
    return '"' + name.replace('"', '""') + '"'


def values(row: str, columns: Iterable[str]) -> list[str]:
    return [f"{row}.{quoted(column)}" for column in columns]


def ranked(terms: Iterable[str]) -> str:
    """A row value that can be compared, with null below everything."""
    return "(" + ", ".join(f"ifnull({term}, -9e999)" for term in terms) + ")"


def outranks(merits: Sequence[str], columns: Iterable[str]) -> str:
    """Whether theirs is the better row: by the merits, in which {0} is the row, and failing that by the values."""
    columns = list(columns)
    return " > ".join(ranked([*(merit.format(row) for merit in merits), *values(row, columns)]) for row in "to")


def same(columns: Iterable[str]) -> str:
    return "(" + " AND ".join(f"o.{name} IS t.{name}" for name in map(quoted, columns)) + ")"


def chosen(column: str, theirs_wins: str, fills: str = "1") -> str:
    """The winner's value or, if that is null and `fills` holds, the loser's."""
    ours, theirs = f"o.{quoted(column)}", f"t.{quoted(column)}"
    return (
        f"CASE WHEN {theirs_wins} THEN ifnull({theirs}, iif({fills}, {ours}, NULL)) "
        f"ELSE ifnull({ours}, iif({fills}, {theirs}, NULL)) END"
    )


class Join:
    """The survey attached as `other`, seen through a view `their_TABLE` with the very columns of each table of ours."""

    def __init__(self, sql: sqlite3.Connection, tables: Sequence[str], disputes: Counter[str]) -> None:
        self.run, self.disputes = sql.execute, disputes
        self.their_tables = {row[0] for row in self.run("SELECT name FROM other.sqlite_master WHERE type = 'table'")}
        for table in tables:
            theirs = {column["name"].lower(): column for column in self._table_info(table, "other")}
            for name in theirs.keys() - {column["name"].lower() for column in self._table_info(table, "main")}:
                kind = re.match(r"[A-Za-z]*(\(\d+\))?", theirs[name]["type"])
                self.run(f"ALTER TABLE main.{table} ADD COLUMN {quoted(theirs[name]['name'])} {kind and kind[0]}")
            columns = ", ".join(
                f"{quoted(name) if name.lower() in theirs else default or 'NULL'} AS {quoted(name)}"
                for _, name, _, _, default, _ in self._table_info(table, "main")
            )
            rows = f"FROM other.{table}" if theirs else "WHERE 0"
            self.run(f"CREATE TEMP VIEW their_{table} AS SELECT {columns} {rows}")

    def close(self) -> None:
        for kind, name in self.run("SELECT type, name FROM temp.sqlite_master WHERE type != 'index'").fetchall():
            self.run(f"DROP {kind} temp.{name}")

    def columns(self, table: str, *without: str) -> list[str]:
        """All but the row's number, by name, since surveys of different ages hold them in different orders."""
        return sorted(
            each["name"] for each in self._table_info(table, "main") if not each["pk"] and each["name"] not in without
        )

    def count(self, rows: str) -> int:
        return int(self.run(f"SELECT count(*) FROM {rows}").fetchone()[0])

    def insert(self, table: str, rest: str, **replacements: str) -> int:
        """Copies rows of theirs. `rest` follows the FROM, and `replacements` give some columns other values."""
        columns = {name: f"t.{quoted(name)}" for name in self.columns(table)} | replacements
        return self.run(
            f"INSERT INTO main.{table} ({', '.join(map(quoted, columns))}) "
            f"SELECT {', '.join(columns.values())} FROM their_{table} t {rest}"
        ).rowcount

    def update(self, table: str, changes: Mapping[str, str], rest: str) -> int:
        assignments = ", ".join(f"{quoted(column)} = {value}" for column, value in changes.items())
        return self.run(f"UPDATE main.{table} AS o SET {assignments} FROM {rest}").rowcount

    def unite(self, table: str, key: Sequence[str], merits: Sequence[str] = (), where: str = "1") -> int:
        """Adds the rows whose key we lack. Of two with one key the better stays, with its blanks filled."""
        columns, changed = self.columns(table, *key), 0
        if columns:
            changes = {column: chosen(column, outranks(merits, columns)) for column in columns}
            changed = self.update(table, changes, f"their_{table} t WHERE {same(key)} AND NOT {same(columns)}")
        known = f"SELECT 1 FROM main.{table} o WHERE {same(key)}"
        return changed + self.insert(table, f"WHERE {where} AND NOT EXISTS ({known}) ORDER BY t.id")

    def renumber(self, table: str, where: str, order: str) -> None:
        columns = ", ".join(map(quoted, self.columns(table)))
        self.run(f"CREATE TEMP TABLE moved AS SELECT {columns} FROM main.{table} WHERE {where}")
        self.run(f"DELETE FROM main.{table} WHERE {where}")
        self.run(f"INSERT INTO main.{table} ({columns}) SELECT * FROM moved ORDER BY {order}")
        self.run("DROP TABLE moved")

    def map_ids(self, table: str, key: str, identity: str) -> None:
        """Fills `TABLE_map (theirs, ours, is_new)`. In `identity`, {0} is what precedes the name of a table."""
        ours = f"SELECT {key} AS id, {identity.format('main.')} AS identity FROM main.{table} r"
        self.run(f"CREATE TEMP TABLE known AS {ours}")
        self.run("CREATE INDEX temp.known_identity ON known (identity, id)")
        self.run(f"CREATE TEMP TABLE {table}_map (theirs INTEGER PRIMARY KEY, ours INTEGER, is_new, verdict DEFAULT 0)")
        self.run(
            f"INSERT INTO {table}_map (theirs, ours, is_new) SELECT theirs, ifnull(ours, "
            f"(SELECT ifnull(max(seq), 0) FROM main.sqlite_sequence WHERE name = '{table}') + "
            "sum(ours ISNULL) OVER (ORDER BY theirs)), ours ISNULL FROM "
            f"(SELECT {key} AS theirs, (SELECT min(id) FROM known WHERE identity = {identity.format('their_')}) "
            f"AS ours FROM their_{table} r)"
        )
        self.run(f"CREATE INDEX temp.{table}_map_ours ON {table}_map (ours)")
        self.run("DROP TABLE known")

    def _table_info(self, table: str, schema: str) -> list[sqlite3.Row]:
        return self.run(f"PRAGMA {schema}.table_info({table})").fetchall()
