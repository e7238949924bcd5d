"""The report shows one view at a time: one model and severity method, on one date."""

import datetime
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from edgekit.geo.plot_names import WHY_UNASSIGNED
from edgekit.records import Array
from edgekit.reporting.field_dates import UNDATED
from edgekit.reporting.organs import Organs, Series
from edgekit.reporting.report_entries import Entries, read_numbers
from edgekit.reporting.report_map import Spots
from edgekit.reporting.table_rows import PlotTable
from edgekit.scoring.aggregation import RULES
from edgekit.survey import Survey

_MAX_SPOTS, _LEAST_SPOTS_IN_VIEW, _MAX_SPOTS_IN_VIEW = 20_000, 200, 3000
_MAX_FAILURES_LISTED = 200


def describe_series(
    survey: Survey, organs: Organs, table: PlotTable, entries: Entries, outlined: Collection[str]
) -> list[dict[str, Any]]:
    views = _Views(survey, organs, entries, table.by == "plot", outlined)
    settings = {row.series.name: row for row in table.rows}
    return [
        {
            "model": series.model,
            "sha256": series.model_sha256,
            "method": series.severity_method,
            "caveat": series.caveat,
            "organ": series.organ,
            "scale": series.scale,
            "rule": row and RULES[row.rule],
            "diseased_above_pct": row and row.diseased_above_pct,
            "runs": _runs(survey, series),
            "gaps": _gaps(survey, series),
            "views": views.of_series(number),
        }
        for number, series in enumerate(organs.series)
        for row in [settings.get(series.name)]
    ]


def _runs(survey: Survey, series: Series) -> list[dict[str, str]]:
    rows = survey.query("SELECT run_id, edgekit_version FROM runs ORDER BY id")
    return [dict(row) for row in rows if row["run_id"] in series.run_ids]


def _gaps(survey: Survey, series: Series) -> int:
    rows = survey.query("SELECT run_id, count(*) FROM gaps GROUP BY 1") if survey.columns("gaps") else []
    return sum(count for run_id, count in rows if run_id in series.run_ids)


class _Views:
    def __init__(self, survey: Survey, organs: Organs, entries: Entries, by_plot: bool, outlined: Collection[str]):
        self._organs, self._entries, self._by_plot = organs, entries, by_plot
        self._status = {each: organs.having("status", each) for each in ("measured", "unknown", "failed", "rejected")}
        self._day = entries.days[entries.of_organ]
        stored = read_numbers(survey, "observations", "lat", "lon", "capped")
        own = np.searchsorted(stored["fid"], organs["fid"]).clip(max=len(stored["fid"]) - 1)
        self._capped = stored["capped"][own] > 0
        places = np.column_stack([stored["lat"][own], stored["lon"][own]])
        self._placed = np.isfinite(places).all(axis=1)
        self._spots = Spots(places, organs["severity"], entries, by_plot, outlined)
        visits = {(each.series, each.date) for each in entries.listed}
        self._spot_limit = int(np.clip(_MAX_SPOTS // (len(visits) or 1), _LEAST_SPOTS_IN_VIEW, _MAX_SPOTS_IN_VIEW))
        self._tracks = dict(map(tuple, survey.query("SELECT input_id, track_id FROM inputs WHERE track_id NOTNULL")))
        reviewed = survey.query(f"SELECT fid FROM {survey.reviewed_rows(only_corrected=True)}")
        self._reviewed = np.isin(organs["fid"], [row[0] for row in reviewed])

    def of_series(self, number: int) -> list[dict[str, Any]]:
        """By date. The last is the one to show first."""
        rows = np.flatnonzero(self._organs["series"] == number)
        day = self._day[rows]
        days = np.unique(day).tolist()
        # Files that failed have no date, and must not hide in a view that holds nothing else.
        always = (day == UNDATED) & (len(days) > 1 and not self._status["measured"][rows][day == UNDATED].any())
        views = [
            self._view(rows[(day == each) | always], self._spot_limit)
            | {"date": None if each == UNDATED else datetime.date.fromordinal(each)}
            for each in (days[1:] if always.any() else days)
        ]
        if not self._by_plot and len(views) > 1:  # each photo has its own row, so none is averaged with another
            views.append(self._view(rows, _MAX_SPOTS_IN_VIEW) | {"all_dates": True})
        return views

    def _view(self, rows: Array, spot_limit: int) -> dict[str, Any]:
        organs = self._organs
        measured, unknown, failed, rejected = (rows[kind[rows]] for kind in self._status.values())
        severity = organs["severity"][measured]
        unassigned = organs.tally("plot_source", measured[organs["plot_id"][measured] == 0]) if self._by_plot else {}
        return {
            "entries": np.unique(self._entries.of_organ[rows]).tolist(),
            "measured": len(measured),
            "failed": len(failed),
            "rejected": len(rejected),
            "reviewed": int(self._reviewed[rows].sum()),
            "unfamiliar": organs.tally("reason", measured).get("unfamiliar", 0),
            "unknown": list(organs.tally("reason", unknown).items()),
            "unassigned": [(WHY_UNASSIGNED.get(why, "have no plot"), count) for why, count in unassigned.items()],
            "unplaced": int((~self._placed[measured]).sum()),
            "capped": int(self._capped[rows].sum()),
            "failures": [self._failure(row) for row in failed[:_MAX_FAILURES_LISTED].tolist()],
            "classes": list(organs.tally("label", measured).items()),
            # Exactly zero, then each whole percent up to and including its end.
            "histogram": np.bincount(np.ceil(severity[severity >= 0]).astype(int), minlength=1).tolist(),
            "spots": self._spots.of(measured[severity >= 0], spot_limit),
            "tracks": sorted({self._tracks.get(each, 0) for each in np.unique(organs["input"][rows]).tolist()} - {0}),
        }

    def _failure(self, row: int) -> tuple[str, str]:
        source, reason = (self._organs.texts[key][self._organs[key][row]] or "" for key in ("source", "reason"))
        name = re.split(r"[/\\]", source)[-1]
        return source.removeprefix(self._entries.folder), reason.removeprefix(f"{source}: ").replace(source, name)
