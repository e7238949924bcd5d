"""What a table holds."""

import datetime
import re
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from edgekit.reporting.organs import Series
from edgekit.scoring.aggregation import Rule, area_under_curve

Level = Literal["plot", "genotype", "plant", "root", "photo"]


@dataclass(slots=True, kw_only=True)
class TableRow:
    """One plot, or other unit, on one date and in one series. What is not known is None, never 0."""

    plot_id: str | None = None
    plant_id: str | None = None
    root_id: str | None = None
    source: str | None = None
    genotype: str | None = None
    replicate: str | None = None
    date: datetime.date | None = None
    """In the field. None for rows without a time, and when dates are pooled."""
    severity_pct: float | None = None
    severity_low: float | None = None
    severity_high: float | None = None
    """The 95% interval. None with fewer than two clusters."""
    grade: int | None = None
    incidence_pct: float | None = None
    main_stress: str | None = None
    """The commonest stress, or else the healthy class. A stress without a lesion counts only on most of the organs."""
    reason: str | None = None
    """Why there is no severity."""
    measured: int = 0
    unfamiliar: int = 0
    """Those of the measured to which the model would give no class."""
    unknown: int = 0
    failed: int = 0
    rejected: int = 0
    unknown_reasons: dict[str, int]
    clusters: int = 0
    """The plants, roots, photos or stretches of video that the interval resamples; for a genotype, its plots."""
    plots: frozenset[str | None] = frozenset()
    """For a genotype, those whose values it averages."""
    audpc: float | None = None
    """Severity times days, over all the unit's dates. It is the same on each of its rows."""
    audpc_days: int | None = None
    rule: Rule
    diseased_above_pct: float
    """The severity above which an organ counts towards the incidence."""
    series: Series


@dataclass(frozen=True)
class PlotTable:
    by: Level
    """The level asked for, or "photo" when a survey has no plots."""
    rows: list[TableRow]
    """By series, then unit, then date. A plot of the map or layout that no row fell in is listed without a date."""
    series: list[Series]
    unassigned: dict[str | None, int]
    """Observations that are in no plot, by the keys of `edgekit.geo.plot_names.WHY_UNASSIGNED`."""
    plot_sources: frozenset[str]
    """Where the plots' IDs came from."""
    notes: list[str]
    """Sentences that belong beside the figures."""


def why_no_value(row: TableRow) -> str:
    causes = row.unknown_reasons | {"unfamiliar": row.unfamiliar}
    if not row.measured:
        causes |= {"failed": row.failed, "rejected": row.rejected}
    listed = ", ".join(f"{count} {cause}" for cause, count in sorted(causes.items()) if count)
    if not row.measured:
        return f"nothing measured: {listed}"
    kind = "unfamiliar" if row.unfamiliar > row.unknown else "unknown"
    return f"mostly {kind}: {listed} of {row.measured + row.unknown}"


def sort_and_add_curves(rows: list[TableRow], series: list[Series]) -> None:
    numbers = {id(each): number for number, each in enumerate(series)}

    def unit(row: TableRow) -> tuple[int, str, str]:
        name = "\0".join(each or "" for each in (row.source, row.plot_id or row.genotype, row.plant_id, row.root_id))
        return numbers[id(row.series)], re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name

    keyed = sorted(((unit(row), row.date or datetime.date.max, row) for row in rows), key=lambda each: each[:2])
    rows[:] = [row for _, _, row in keyed]
    for _, members in groupby(keyed, lambda each: each[0]):
        dated = [(day.toordinal(), row) for _, day, row in members if row.date]
        points = [(day, row.severity_pct) for day, row in dated if row.severity_pct is not None]
        if len(points) < 2 or len({row.plots for _, row in dated if row.plots}) > 1:
            continue  # other plots on another day are no progress of the disease
        # A curve that lacks an end would be short, and would pass for resistance.
        if (points[0][0], points[-1][0]) == (dated[0][0], dated[-1][0]):
            area = area_under_curve(points)
            for _, row in dated:
                row.audpc, row.audpc_days = area, points[-1][0] - points[0][0]
