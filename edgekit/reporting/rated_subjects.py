"""Finding what the survey says about each thing that was rated."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from edgekit.geo.plot_names import id_matcher
from edgekit.reporting.organs import Organs
from edgekit.reporting.ratings import Rating
from edgekit.reporting.table import PlotTable, TableRow

_SAME_VISIT_DAYS = 3


class Subject(NamedTuple):
    name: str
    plot_id: str | None
    day: int | None
    severity_pct: float


Lookup = Callable[[Rating], Subject | str]
"""Gives the subject of a rating, or says why there is none."""


def organ_lookup(organs: Organs) -> Lookup:
    texts = organs.texts
    rows = {texts["organ_id"][code]: row for row, code in enumerate(organs["organ_id"].tolist())}

    def lookup(rating: Rating) -> Subject | str:
        if (row := rows.get(rating.subject)) is None:
            return "not in the survey"
        status, reason, plot_id = (texts[key][organs[key][row]] for key in ("status", "reason", "plot_id"))
        if status != "measured":
            return f"not measured: {reason or status}"
        return Subject(
            rating.subject, plot_id or rating.plot_id, int(organs["day"][row]), float(organs["severity"][row])
        )

    return lookup


def photo_lookup(table: PlotTable) -> Lookup:
    """A rating may give any end of the path, in any letter case, with or without its suffix."""
    by_stem: dict[str, list[tuple[PurePosixPath, TableRow]]] = {}
    for row in table.rows:
        path = _path(row.source or "")
        by_stem.setdefault(path.stem, []).append((path, row))

    def lookup(rating: Rating) -> Subject | str:
        wanted = _path(rating.subject)
        named = [each for each in by_stem.get(wanted.stem, []) if each[0].name == wanted.name]
        rows = [row for path, row in named or by_stem.get(wanted.name, []) if _share_an_end(path.parent, wanted.parent)]
        if len({row.source for row in rows}) > 1:
            return "several photos have this name; add its folder"
        if len({row.plot_id for row in rows}) > 1:
            return "the photo spans several plots; rate its organs or the plots"
        return _subject(rows, rating)

    return lookup


def plot_lookup(table: PlotTable) -> Lookup:
    by_plot: dict[str, list[TableRow]] = {}
    for row in table.rows if table.by == "plot" else ():
        by_plot.setdefault(row.plot_id or "", []).append(row)
    match = id_matcher(by_plot)

    def lookup(rating: Rating) -> Subject | str:
        rows = by_plot.get(match(rating.subject) or "", [])
        seen = rows[0].date if len(rows) == 1 else None
        if seen and rating.days and min(abs((day - seen).days) for day in rating.days) > _SAME_VISIT_DAYS:
            return f"rated on {rating.date}, and the survey saw it on {seen}"
        return _subject(rows, rating)

    return lookup


def _subject(rows: Sequence[TableRow], rating: Rating) -> Subject | str:
    if not rows:
        return "not in the survey"
    days = ", ".join(str(row.date or "no date") for row in rows)
    if rating.date and len(rows) > 1:
        if len(rating.days) != 1:
            return f"the date {rating.date} is unclear; write it as YYYY-MM-DD"
        rows = [row for row in rows if row.date in rating.days]
    if len(rows) != 1:
        return f"the survey saw it on {days}; give one of these in a date column, or as --date"
    (row,) = rows
    if row.severity_pct is None:
        return row.reason or "not measured"
    day = row.date.toordinal() if row.date else None
    return Subject(row.source or row.plot_id or "", row.plot_id or rating.plot_id, day, row.severity_pct)


def _path(text: str) -> PurePosixPath:
    return PurePosixPath(text.replace("\\", "/").casefold())


def _share_an_end(first: PurePosixPath, second: PurePosixPath) -> bool:
    return all(one == other for one, other in zip(first.parts[::-1], second.parts[::-1], strict=False))
