"""The rows of the report's table, and which of them each organ belongs to."""

import datetime
import re
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import numpy as np

from edgekit.records import Array
from edgekit.reporting.field_dates import UNDATED
from edgekit.reporting.organs import Organs
from edgekit.reporting.table_rows import PlotTable, TableRow
from edgekit.scoring.grouping import group_by
from edgekit.survey import Survey

_PAGE_ROWS = 20_000
_FIGURES = ("severity_pct", "severity_low", "severity_high", "incidence_pct", "audpc")
_AS_THEY_ARE = ("genotype", "replicate", "grade", "main_stress", "reason", "audpc_days", "unknown_reasons")
_COUNTS = ("measured", "unfamiliar", "unknown", "failed", "rejected")


class Entry(msgspec.Struct, omit_defaults=True):
    """As a `TableRow`."""

    series: int
    name: str | None
    """The plot or photo. None for the organs that are in no plot."""
    date: datetime.date | None = None
    genotype: str | None = None
    replicate: str | None = None
    severity_pct: float | None = None
    severity_low: float | None = None
    severity_high: float | None = None
    incidence_pct: float | None = None
    grade: int | None = None
    main_stress: str | None = None
    reason: str | None = None
    audpc: float | None = None
    audpc_days: int | None = None
    unknown_reasons: dict[str, int] = {}
    measured: int = 0
    unfamiliar: int = 0
    unknown: int = 0
    failed: int = 0
    rejected: int = 0


@dataclass(frozen=True)
class Entries:
    listed: list[Entry]
    of_organ: Array
    days: Array
    """Each entry's date, as an ordinal."""
    folder: str
    """What all sources start with. A report gets passed on, so it leaves this out."""


def list_entries(organs: Organs, table: PlotTable, pool_dates: bool) -> Entries:
    folder = _common_folder(filter(None, organs.texts["source"]))
    unit = "source" if table.by == "photo" else "plot_id"
    numbers = {series.name: number for number, series in enumerate(organs.series)}
    listed = [_entry(row, numbers[row.series.name], folder) for row in table.rows if row.series.name in numbers]
    places = {(each.series, each.name, each.date): index for index, each in enumerate(listed)}
    any_date = {key[:2]: index for key, index in places.items()}
    days = np.full_like(organs["day"], UNDATED) if pool_dates else organs["day"]
    groups = group_by(organs["series"], organs[unit], days)
    of_group = []
    for series, code, day in zip(
        *(each[groups.first_row].tolist() for each in (organs["series"], organs[unit], days)), strict=True
    ):
        name = organs.texts[unit][code]
        name = name.removeprefix(folder) if name and unit == "source" else name
        key = series, name, None if day == UNDATED else datetime.date.fromordinal(day)
        # The table dates a failed file by the rest of its plot.
        if (index := places.get(key, any_date.get(key[:2]))) is None:
            index = len(listed)
            listed.append(Entry(*key))
        of_group.append(index)
    of_organ = np.array(of_group, np.int32)[groups.of_row]
    measured = np.bincount(of_organ[organs.having("status", "measured")], minlength=len(listed))
    for index in range(len(places), len(listed)):
        listed[index].measured = int(measured[index])
    ordinals = np.array([each.date.toordinal() if each.date else UNDATED for each in listed], np.int32)
    return Entries(listed, of_organ, ordinals, folder)


def _entry(row: TableRow, series: int, folder: str) -> Entry:
    values = {key: getattr(row, key) for key in (*_AS_THEY_ARE, *_COUNTS)}
    values |= {key: shortened(getattr(row, key)) for key in _FIGURES}
    return Entry(series, row.source.removeprefix(folder) if row.source else row.plot_id, row.date, **values)


def read_numbers(survey: Survey, table: str, *columns: str) -> dict[str, Array]:
    """With `fid`, in its order, and NaN for null. Page by page, so that a scout can commit meanwhile."""
    names, pages = ("fid", *columns), [np.zeros((0, 1 + len(columns)))]
    query = f"SELECT {', '.join(names)} FROM {table} WHERE fid > ? ORDER BY fid LIMIT {_PAGE_ROWS}"
    last_fid = 0
    while rows := survey.query(query, (last_fid,)):
        pages.append(np.array(list(map(tuple, rows)), float))
        last_fid = rows[-1]["fid"]
    return dict(zip(names, np.concatenate(pages).T, strict=True))


def shortened(value: float | None) -> float | None:
    """With more digits than the page shows. A trace of disease does not become zero."""
    return None if value is None else round(value, 4) or (1e-4 if value else 0)


def _common_folder(sources: Iterable[str]) -> str:
    first, *others = sorted(sources) or [""]
    folders = (first[: slash.end()] for slash in re.finditer(r"[/\\]", first))
    return max((each for each in folders if not others or others[-1].startswith(each)), default="")
