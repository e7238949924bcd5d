"""People's own ratings, from a sheet with a row per rating or a column per rater."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edgekit.datasets.sheets import Row, column_name, read_sheet
from edgekit.errors import DatasetError
from edgekit.geo.plot_names import PLOT_COLUMNS

RatedLevel = Literal["organ", "photo", "plot"]
Unit = Literal["percent", "grade"]

_SUBJECTS: dict[RatedLevel, tuple[str, ...]] = {
    "organ": ("organ_id", "organ"),
    "photo": ("photo", "file", "image", "source", "filename", "file_name", "photo_name", "image_name", "picture"),
    "plot": PLOT_COLUMNS,
}
_RATERS = ("rater", "observer", "assessor", "scorer", "person", "collector")
_PERCENT = re.compile(r"%|pct|percent(age)?")
_GRADE = re.compile(r"grade|score")
_EITHER = re.compile(r"severity|necrosis|rating|value|estimate|rater(?!_(id|name))")
_NOT_RATINGS = re.compile(r"incidence|finder|lesion_pct|method|unit|low$|high$|above|date|time")


@dataclass(frozen=True, slots=True)
class Rating:
    where: str
    subject: str
    """The organ, photo or plot, as the sheet spells it."""
    plot_id: str | None
    date: str | None
    rater: str
    unit: Unit
    value: float | None


def read_ratings(
    path: Path, scores: Sequence[int], columns: Sequence[str] = (), unit: Unit | None = None
) -> tuple[RatedLevel, list[Rating]]:
    """`scores` are the grades of the survey's scale. `columns` names the ratings, where their headers do not."""
    subjects = [name for names in _SUBJECTS.values() for name in names]
    rows = read_sheet(path, [column_name(name) for name in columns], any_of=subjects)
    if not rows:
        raise DatasetError(f"{path}: has no ratings under its header")
    filled = [name for name in rows[0].cells if name and any(row.cells[name] for row in rows)]
    keys = {level: key for level, names in _SUBJECTS.items() if (key := next((n for n in names if n in filled), None))}
    if not keys:
        raise DatasetError(f"{path}: no row names an organ, photo or plot")
    level, key = next(iter(keys.items()))
    rater = next((name for name in _RATERS if name in filled), "")
    others = [name for name in filled if name not in (*subjects, rater)]
    rated = [column_name(name) for name in columns] or [name for name in others if _holds_ratings(name)]
    if not rated:
        raise DatasetError(f"{path}: which column holds the ratings? Call it severity_pct or grade, or give --column")
    units = {name: unit or _unit(path, name, rows, scores) for name in rated}
    wide = len(set(units.values())) < len(units)
    ratings = []
    for row in rows:
        for name, its_unit in units.items():
            who = (
                " ".join(filter(None, (row.text(rater) if rater else None, _rater_in(name) if wide else None)))
                or "rater"
            )
            value = _checked(row, name, its_unit, scores)
            plot_id = row.text(keys["plot"]) if "plot" in keys else None
            ratings.append(Rating(row.where, row.cells[key], plot_id, row.text("date"), who, its_unit, value))
    return level, ratings


def _holds_ratings(name: str) -> bool:
    return any(kind.search(name) for kind in (_PERCENT, _GRADE, _EITHER)) and not _NOT_RATINGS.search(name)


def _rater_in(name: str) -> str:
    """Alice, from severity_pct_alice and from alice_grade."""
    rest = re.sub(rf"{_PERCENT.pattern}|{_GRADE.pattern}|severity|[()]", "", name).strip("_")
    return rest if any(map(str.isalpha, rest)) else name


def _unit(path: Path, name: str, rows: Sequence[Row], scores: Sequence[int]) -> Unit:
    if _PERCENT.search(name) or any(row.cells[name].endswith("%") for row in rows):
        return "percent"
    if _GRADE.search(name):
        return "grade"
    if {row.number(name) for row in rows} <= {*scores, None}:
        raise DatasetError(f"{path}: {name} could hold percentages or grades; say which with --unit")
    return "percent"


def _checked(row: Row, name: str, unit: Unit, scores: Sequence[int]) -> float | None:
    value = row.number(name)
    if value is not None and unit == "percent" and not 0 <= value <= 100:
        raise DatasetError(f"{row.where}: {name} is {value:g}, outside 0 to 100")
    if value is not None and unit == "grade" and value not in scores:
        raise DatasetError(
            f"{row.where}: {name} is {value:g}, and the scale's grades are {', '.join(map(str, scores))}; "
            "give --scale, or --unit percent"
        )
    return value
