"""CSV and Excel sheets as people save them: any usual separator, a title above the header, empty rows, any case."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

from edgekit.datasets.classes import spelling_key
from edgekit.errors import DatasetError

MAX_SHEET_BYTES = 256 << 20
_HEADER_WITHIN_LINES = 20
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."}

_Records = Iterator[tuple[str, Sequence[str]]]
"""Where each record is, and its cells."""


@dataclass(frozen=True)
class Row:
    where: str
    cells: dict[str, str]
    """By the names that `spelling_key` gives."""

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


def read_sheet(path: Path, required: Sequence[str] = (), *, any_of: Sequence[str] = ()) -> list[Row]:
    """The rows under the line that names every required column and one of `any_of`, in the first sheet that has it."""

    def fits(header: Sequence[str]) -> bool:
        return set(required) <= set(header) and (not any_of or not set(any_of).isdisjoint(header))

    try:
        _check_size(path, path.stat().st_size)
        for fewest_columns in (2, 1):  # a lone word may be a title
            for records in _workbook(path) if zipfile.is_zipfile(path) else _separated(path):
                for _, cells in islice(records, _HEADER_WITHIN_LINES):
                    header = [spelling_key(cell) for cell in cells]
                    if fits(header) and sum(map(bool, header)) >= fewest_columns:
                        return _rows(path, header, records)
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path}: not UTF-8 text; save it as CSV UTF-8 or as .xlsx") from error
    except csv.Error as error:
        raise DatasetError(f"{path}: {error}") from error
    except OSError as error:
        raise DatasetError(f"{path}: {error.strerror}") from error
    wanted = [f"the columns {', '.join(required)}"] if required else []
    wanted += [f"one of the columns {', '.join(any_of)}"] if any_of else []
    raise DatasetError(f"{path}: no header line with {' and '.join(wanted)}")


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_SHEET_BYTES:
        raise DatasetError(f"{path}: larger than the limit of {MAX_SHEET_BYTES >> 20} MB")


def _separated(path: Path) -> Iterator[_Records]:
    """One reading of the text for each separator."""
    text = path.read_text(encoding="utf-8-sig")
    for separator in ";\t,|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        if separator == "," or any(separator in line for line in islice(io.StringIO(text), _HEADER_WITHIN_LINES)):
            yield ((f"{path}, line {reader.line_num}", cells) for cells in reader)


def _workbook(path: Path) -> Iterator[_Records]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(content) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
            sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                rows = [[_shown(cell.value, cell.number_format or "") for cell in row] for row in sheet.iter_rows()]
            yield iter([(f"{path}, {sheet.title} row {number}", row) for number, row in enumerate(rows, 1) if any(row)])
    except DatasetError:
        raise
    except Exception as error:  # openpyxl raises nearly every type on a bad file
        raise DatasetError(f"{path}: not a whole Excel workbook; save it as .xlsx or CSV ({error})") from error


def _shown(value: object, number_format: str) -> str:
    """Excel keeps 12.5% as 0.125, and may show 101 as 0101."""
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, int | float):
        if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
            return f"{value * 100:.15g}%"
        return f"{value:.15g}".zfill(len(number_format) if set(number_format) == {"0"} else 0)
    return "" if value is None else str(value)


def _rows(path: Path, header: list[str], records: Iterable[tuple[str, Sequence[str]]]) -> list[Row]:
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise DatasetError(f"{path}: the column {repeated[0]} appears twice")
    rows = []
    for where, record in records:
        cells = [cell.strip() for cell in record]
        if any(cells[len(header) :]):
            raise DatasetError(f"{where}: more cells than the header has columns")
        if any(cells) and [spelling_key(cell) for cell in cells] != header:
            rows.append(Row(where, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))))
    return rows
