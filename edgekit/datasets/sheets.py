"""CSV files as people save them: any usual separator, a title above the header, empty rows, any letter case."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgekit.errors import DatasetError

MAX_SHEET_BYTES = 256 << 20
_HEADER_WITHIN_LINES = 20
_NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "-"}


@dataclass(frozen=True)
class Row:
    where: str
    cells: dict[str, str]

    def text(self, column: str) -> str | None:
        return self.cells.get(column) or None

    def number(self, column: str) -> float | None:
        """A number with a decimal point or comma. Percentages and pixel positions have no thousands separator."""
        cell = self.cells.get(column, "")
        if cell.lower() in _NO_VALUE:
            return None
        try:
            value = float(cell.removesuffix("%").replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise DatasetError(f"{self.where}: {column} is {cell!r}, which is not a number")
        return value


def read_sheet(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows under the first line that names every required column."""
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise DatasetError(f"{path}: larger than the limit of {MAX_SHEET_BYTES >> 20} MB")
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
        for start, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
            for separator in ",;\t|":
                header = [_column_name(cell) for cell in next(csv.reader([line], delimiter=separator), [])]
                if set(required) <= set(header):
                    return _rows(path, header, lines[start + 1 :], start + 1, separator)
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise DatasetError(f"{path}: {error}") from error
    raise DatasetError(f"{path}: no header line with the columns {', '.join(required)}")


def _rows(path: Path, header: list[str], lines: list[str], lines_before: int, separator: str) -> list[Row]:
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise DatasetError(f"{path}: the column {repeated[0]} appears twice")
    rows = []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for record in reader:
        cells = [cell.strip() for cell in record]
        where = f"{path}, line {lines_before + reader.line_num}"
        if any(cells[len(header) :]):
            raise DatasetError(f"{where}: more cells than the header has columns")
        if any(cells) and [_column_name(cell) for cell in cells] != header:
            rows.append(Row(where, dict(zip(header, cells, strict=False))))
    return rows


def _column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())
