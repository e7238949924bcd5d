"""SQL for a survey's observations, with and without what people decided about them."""

import sqlite3

from edgekit.records import OBSERVATION_KEYS

_KEYS = ("fid", "input_id", *OBSERVATION_KEYS)
_CORRECTED = {
    "status": "CASE WHEN c.verdict = 'rejected' THEN 'rejected' WHEN c.severity_pct NOTNULL THEN 'measured' "
    "ELSE o.status END",
    "reason": "CASE WHEN c.verdict = 'accepted' AND (o.status = 'measured' OR c.severity_pct NOTNULL) THEN NULL "
    "ELSE o.reason END",
    "label": "coalesce(c.label, o.label)",
    "severity_pct": "coalesce(c.severity_pct, o.severity_pct)",
    "score": "CASE WHEN c.severity_pct ISNULL THEN o.score END",
}
_LATEST = (
    "SELECT * FROM corrections WHERE id IN "
    "(SELECT max(id) FROM corrections WHERE undone_utc ISNULL GROUP BY run_id, organ_id)"
)
_NO_CORRECTIONS = "SELECT NULL run_id, NULL organ_id, NULL verdict, NULL label, NULL severity_pct WHERE 0"


def columns_of(sql: sqlite3.Connection, table: str) -> set[str]:
    """Empty for a table that the survey lacks."""
    return {row[0] for row in sql.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def original_rows(sql: sqlite3.Connection) -> str:
    """A subquery with `fid`, `input_id` and every key of an observation, null where an older survey lacks it."""
    present = columns_of(sql, "observations")
    return f"(SELECT {', '.join(key if key in present else f'NULL AS {key}' for key in _KEYS)} FROM observations)"


def reviewed_rows(sql: sqlite3.Connection, *, only_corrected: bool = False) -> str:
    """`original_rows` with each organ's latest correction applied: `f"SELECT ... FROM {reviewed_rows(sql)}"`.

    A rejected organ has the `status` "rejected". One that was given a severity is "measured", and has no `score`. An
    accepted one is no longer unfamiliar. It adds `verdict`, `model_label` and `model_severity_pct`.
    """
    columns = ", ".join(f"{_CORRECTED.get(key, f'o.{key}')} AS {key}" for key in _KEYS)
    rows = f"{original_rows(sql)} o"
    latest = f"({_LATEST if columns_of(sql, 'corrections') else _NO_CORRECTIONS}) c"
    joined = f"{latest} CROSS JOIN {rows}" if only_corrected else f"{rows} LEFT JOIN {latest}"
    return (
        f"(SELECT {columns}, c.verdict AS verdict, o.label AS model_label, o.severity_pct AS model_severity_pct "
        f"FROM {joined} ON c.run_id = o.run_id AND c.organ_id = o.organ_id)"
    )
