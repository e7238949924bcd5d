"""Which organs to look at next."""

import heapq
import json
import sqlite3
from collections.abc import Iterator
from typing import Any

from edgekit.survey.corrections import standing_correction

Place = tuple[float, int]
"""An organ's rank and fid. Queues rise by both, so a place stays valid while rows and corrections are added."""
START: Place = (float("-inf"), 0)

HEALTHY_UP_TO_PCT = 5
_BATCH = 200
_SCAN_ROWS = 50_000  # at a time, because a scout cannot commit during a query

_CONTRADICTS = (
    "(severity_method = 'lesion_area' AND CASE o.label = healthy_class "
    f"WHEN 1 THEN o.severity_pct > {HEALTHY_UP_TO_PCT} WHEN 0 THEN o.severity_pct = 0 END)"
)
_RANK = (
    f"CASE WHEN reason = 'unfamiliar' THEN 0 WHEN {_CONTRADICTS} THEN 1 ELSE 2 END "
    "+ ifnull(confidence, 1) * ifnull(finder_score, 1)"
)
_REVIEWED = "corrections c CROSS JOIN observations o USING (run_id, organ_id) WHERE undone_utc ISNULL"
_CHOSEN = "status = 'measured' AND (:plot ISNULL OR plot_id = :plot)"


class ReviewQueue:
    """The measured organs of a survey, or of one plot in it."""

    def __init__(self, sql: sqlite3.Connection, plot: str | None) -> None:
        self._sql, self._plot = sql, plot

    def pending(self, after: Place) -> list[Place]:
        """The most doubtful of those without a verdict."""
        found: list[Place] = []
        for span in self._spans():
            worst = found[-1][0] if len(found) == _BATCH else float("inf")
            rows = self._sql.execute(
                f"SELECT {_RANK} AS rank, fid FROM observations o CROSS JOIN runs USING (run_id) "
                f"WHERE fid BETWEEN :first AND :last AND {_CHOSEN} AND rank < :worst AND (rank, fid) > (:rank, :fid) "
                "AND NOT EXISTS (SELECT 1 FROM corrections c WHERE c.run_id = o.run_id AND c.organ_id = o.organ_id "
                f"AND undone_utc ISNULL) ORDER BY rank, fid LIMIT {_BATCH}",
                {**span, "worst": worst, "rank": after[0], "fid": after[1]},
            )
            found = heapq.nsmallest(_BATCH, [*found, *map(tuple, rows)])
        return found

    def reviewed(self, after: Place) -> list[Place]:
        """The latest first."""
        rows = self._sql.execute(
            f"SELECT -max(c.id) AS rank, fid FROM {_REVIEWED} AND {_CHOSEN} GROUP BY fid HAVING rank > :rank "
            f"ORDER BY rank LIMIT {_BATCH}",
            {"plot": self._plot, "rank": after[0]},
        )
        return list(map(tuple, rows))

    def count_measured(self) -> int:
        query = f"SELECT count(*) FROM observations WHERE fid BETWEEN :first AND :last AND {_CHOSEN}"
        return sum(self._sql.execute(query, span).fetchall()[0][0] for span in self._spans())

    def count_reviewed(self) -> int:
        query = f"SELECT count(DISTINCT fid) FROM {_REVIEWED} AND {_CHOSEN}"
        return int(self._sql.execute(query, {"plot": self._plot}).fetchall()[0][0])

    def describe(self, fid: int) -> dict[str, Any] | None:
        """An organ's row, its standing correction, and the classes that it may be given."""
        rows = self._sql.execute(
            "SELECT fid, o.run_id, organ_id, o.source, frame, kind, plot_id, reason, label, confidence, "
            f"severity_pct, severity_method, finder_score, model, classes, {_CONTRADICTS} AS contradicts "
            "FROM observations o JOIN runs USING (run_id) LEFT JOIN inputs USING (input_id) WHERE fid = ?",
            (fid,),
        ).fetchall()
        if not rows:
            return None
        organ = dict(rows[0])
        added = self._sql.execute(
            "SELECT label FROM corrections WHERE label NOTNULL AND undone_utc ISNULL AND run_id = ? "
            "GROUP BY label ORDER BY min(id)",
            (organ["run_id"],),
        )
        organ["classes"] = list(dict.fromkeys([*json.loads(organ["classes"]), *(label for (label,) in added)]))
        return organ | {"correction": standing_correction(self._sql, organ["run_id"], organ["organ_id"])}

    def _spans(self) -> Iterator[dict[str, object]]:
        last_fid = self._sql.execute("SELECT max(fid) FROM observations").fetchall()[0][0] or 0
        for first in range(0, last_fid + 1, _SCAN_ROWS):
            yield {"first": first, "last": first + _SCAN_ROWS - 1, "plot": self._plot}
