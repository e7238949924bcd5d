"""Saving a result without destroying what someone else made."""

import zipfile
from contextlib import closing
from pathlib import Path

from edgekit.errors import InputError, SurveyError
from edgekit.files import write_atomically
from edgekit.geo.plots import is_plot_map
from edgekit.reporting.table_formats import HEADERS, csv_file, sheet_titles
from edgekit.survey.database import is_sqlite

_OWN_GEOJSON = b'{"type":"FeatureCollection","notes":'
_OWN_BRAPI = b'"collector": "edgekit '
_START_BYTES = 4096


def save_output(path: Path, content: bytes, *inputs: Path) -> None:
    """Replaces any file but an input, a survey or a plot map."""
    _refuse_data(path, inputs)
    write_atomically(path, content)


def save_table(path: Path, content: bytes, survey: Path, *, overwrite: bool = False) -> None:
    """Replaces only an earlier table. `overwrite` widens that to all that `save_output` replaces."""
    _refuse_data(path, (survey,))
    if path.exists() and not (overwrite or _holds(path, content) or _is_own_table(path)):
        raise InputError(
            f"{path}: exists, and may hold your own data, as it is not a table as edgekit writes it; "
            "choose another name, or give --overwrite"
        )
    write_atomically(path, content)


def _refuse_data(path: Path, inputs: tuple[Path, ...]) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path}: not a file; name one")
    if is_sqlite(path) or any(map(path.samefile, inputs)) or (is_plot_map(path) and not _is_own_table(path)):
        raise SurveyError(f"{path}: writing there would destroy your data; choose another name")


def _holds(path: Path, content: bytes) -> bool:
    return path.stat().st_size == len(content) and path.read_bytes() == content


def _is_own_table(path: Path) -> bool:
    """Or empty. Breedbase uploads never count, since people's own scores come in just that form."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if zipfile.is_zipfile(path):
        return _is_own_workbook(path)
    csv_headers = (csv_file([header]) for header in HEADERS.values())
    is_brapi = start == b"[]\n" or (start.startswith(b"[") and _OWN_BRAPI in start)
    return not start or is_brapi or start.startswith((_OWN_GEOJSON, *csv_headers))


def _is_own_workbook(path: Path) -> bool:
    """A sheet or a column that someone added makes it theirs."""
    import openpyxl

    try:
        with path.open("rb") as file, closing(openpyxl.load_workbook(file, read_only=True)) as book:
            found = tuple(book.sheetnames), next(book.worksheets[0].values)
    except Exception:  # openpyxl raises nearly every type on a bad file
        return False
    return found in [(sheet_titles(by), header) for by, header in HEADERS.items()]
