"""The rows of labels.csv and boxes.csv, matched to the photos that they name."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from edgekit.datasets.formats.index import nearest_of
from edgekit.datasets.sheets import Row, read_sheet
from edgekit.errors import DatasetError

_BOX_COLUMNS = ("x_min", "y_min", "x_max", "y_max")


def label_rows(sheets: Sequence[Path], photos: Collection[Path], left_out: Collection[Path] = ()) -> dict[Path, Row]:
    """Each photo's row in the nearest sheet above it. A sheet may also name the photos that are `left_out`."""
    below = defaultdict(list)
    for photo in (*photos, *left_out):
        for folder in photo.parents:
            below[folder].append(photo)
    rows = {sheet: _rows_by_photo(sheet, (), below[sheet.parent]) for sheet in sheets}
    sheet_above, found = nearest_of(sheets), {}
    for photo in photos:
        if sheet := sheet_above(photo):
            if len(own := rows[sheet][photo]) != 1:
                count = f"{len(own)} rows" if own else "no row"
                raise DatasetError(f"{sheet}: has {count} for {_short_name(photo, sheet)}")
            found[photo] = own[0]
    return found


def read_boxes(sheet: Path, photos: Sequence[Path]) -> dict[Path, tuple[tuple[float, ...], ...]]:
    return {photo: tuple(map(_box, rows)) for photo, rows in _rows_by_photo(sheet, _BOX_COLUMNS, photos).items()}


def _rows_by_photo(sheet: Path, columns: Sequence[str], photos: Sequence[Path]) -> dict[Path, list[Row]]:
    rows: dict[Path, list[Row]] = defaultdict(list)
    named: dict[str, set[Path]] = defaultdict(set)
    for photo in photos:
        for spelling in (photo.name, _short_name(photo, sheet), photo.relative_to(sheet.parent).as_posix()):
            named[spelling.lower()].add(photo)
    for row in read_sheet(sheet, ["file", *columns]):
        name = row.text("file") or ""
        matches = named[name.replace("\\", "/").removeprefix("./").lower()]
        if len(matches) != 1:
            raise DatasetError(f"{row.where}: {name!r} names {len(matches) or 'none'} of the photos in {sheet.parent}")
        rows[next(iter(matches))].append(row)
    return rows


def _short_name(photo: Path, sheet: Path) -> str:
    parts = photo.relative_to(sheet.parent).parts
    return "/".join(parts[1:] if parts[0].lower() == "images" else parts)


def _box(row: Row) -> tuple[float, ...]:
    box = tuple(edge for column in _BOX_COLUMNS if (edge := row.number(column)) is not None)
    if len(box) < 4 or box[2] <= box[0] or box[3] <= box[1]:
        raise DatasetError(f"{row.where}: the box is incomplete or has no area")
    return box
