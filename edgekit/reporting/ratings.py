"""People's own ratings, from a sheet with a row per rating or a column per rater."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple

from edgekit.datasets.classes import spelling_key
from edgekit.datasets.sheets import Row, read_sheet
from edgekit.errors import DatasetError
from edgekit.geo.plot_names import PLOT_COLUMNS
from edgekit.reporting.layout import fitting_plot_column
from edgekit.reporting.rating_dates import possible_days

RatedLevel = Literal["organ", "photo", "plot"]
Unit = Literal["percent", "grade"]

_SUBJECTS: dict[RatedLevel, tuple[str, ...]] = {
    "organ": ("organ_id", "organ"),
    "photo": ("photo", "file", "image", "source", "filename", "file_name", "photo_name", "image_name", "picture"),
    "plot": PLOT_COLUMNS,
}
SUBJECT_COLUMNS = tuple(name for names in _SUBJECTS.values() for name in names)
_RATERS = ("rater", "observer", "assessor", "scorer", "person", "collector")
_DATES = ("date", "rating_date", "observation_date", "timestamp")
_TRAITS = ("trait", "trait_name", "variable", "observationvariablename")
_PERCENT = re.compile(r"%|pct|percent(age)?")
_GRADE = re.compile(r"grade|score")
_EITHER = re.compile(r"severity|necrosis|rating|value|estimate|rater(?!_(id|name))")
_PLAIN_WORDS = re.compile(rf"{_PERCENT.pattern}|{_GRADE.pattern}|severity|necrosis|rating|value|estimate|[\W_]")
_NOT_RATINGS = re.compile(r"incidence|finder|lesion_pct|method|unit|low$|high$|above|date|time")


@dataclass(frozen=True, slots=True)
class Rating:
    where: str
    subject: str
    """The organ, photo or plot, as the sheet spells it."""
    plot_id: str | None
    days: frozenset[date]
    """Those that its `date` may mean."""
    date: str | None
    rater: str
    unit: Unit
    value: float | None


class RatingSheet(NamedTuple):
    level: RatedLevel
    columns: dict[str, Unit]
    """Those that were read as ratings."""
    ratings: list[Rating]


def read_ratings(
    path: Path,
    scores: Sequence[int],
    columns: Sequence[str] = (),
    unit: Unit | None = None,
    plot_ids: Collection[str] = (),
) -> RatingSheet:
    """`scores` are the grades of the survey's scale. `columns` names the ratings, where their headers do not."""
    rows = read_sheet(path, [spelling_key(name) for name in columns], any_of=SUBJECT_COLUMNS)
    if not rows:
        raise DatasetError(f"{path}: has no ratings under its header")
    filled = filled_columns(rows)
    keys = {level: key for level, names in _SUBJECTS.items() if (key := next((n for n in names if n in filled), None))}
    if not keys:
        raise DatasetError(f"{path}: no row names an organ, photo or plot")
    if "plot" in keys:
        keys["plot"] = fitting_plot_column(rows, [name for name in PLOT_COLUMNS if name in filled], plot_ids)
    for name in _TRAITS:
        if len(traits := sorted({row.cells.get(name, "") for row in rows} - {""})) > 1:
            raise DatasetError(f"{path}: mixes the traits {traits[0]} and {traits[1]}; keep only the rows of one")
    level, key = next(iter(keys.items()))
    day = next((name for name in _DATES if name in filled), "date")
    rater = next((name for name in _RATERS if name in filled), "")
    rated = [spelling_key(name) for name in columns] or rating_columns(filled)
    if not rated:
        raise DatasetError(f"{path}: which column holds the ratings? Call it severity_pct or grade, or give --column")
    units = {name: unit or _unit(path, name, rows, scores) for name in rated}
    if not columns and not _rate_one_thing(units):
        raise DatasetError(f"{path}: {', '.join(units)} may be different traits; name the ratings with --column")
    wide = len(set(units.values())) < len(units)
    days = possible_days(row.cells.get(day, "") for row in rows)
    spellings: dict[str, str] = {}
    ratings = []
    for row in rows:
        plot_id = row.text(keys["plot"]) if "plot" in keys else None
        about = row.where, row.cells[key], plot_id, days[row.cells.get(day, "")], row.text(day)
        for name, its_unit in units.items():
            who = (
                " ".join(filter(None, (row.text(rater) if rater else None, _rater_in(name) if wide else None)))
                or "rater"
            )
            who = spellings.setdefault(who.casefold(), who)
            ratings.append(Rating(*about, who, its_unit, _checked(row, name, its_unit, scores)))
    return RatingSheet(level, units, ratings)


def filled_columns(rows: Sequence[Row]) -> list[str]:
    return [name for name in rows[0].cells if name and any(row.cells[name] for row in rows)]


def rating_columns(names: Sequence[str]) -> list[str]:
    """Those whose names say that they hold ratings."""
    return [name for name in names if name not in (*SUBJECT_COLUMNS, *_RATERS) and _holds_ratings(name)]


def _holds_ratings(name: str) -> bool:
    return any(kind.search(name) for kind in (_PERCENT, _GRADE, _EITHER)) and not _NOT_RATINGS.search(name)


def _rate_one_thing(units: Mapping[str, Unit]) -> bool:
    """As severity_pct and grade do, or grade_a and grade_b, but not dry_matter_pct and cbsd_score."""
    by_name: dict[str, list[Unit]] = {}
    for name, unit in units.items():
        by_name.setdefault(_PLAIN_WORDS.sub("", name), []).append(unit)
    first, *others = map(sorted, by_name.values())
    return len(set(first)) == len(first) and all(each == first for each in others) and not (others and "" in by_name)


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
