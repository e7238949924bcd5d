"""Saving a result without destroying what someone else made."""

import re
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
_OWN_PAGE = re.compile(  # how `render_page` begins; pages of earlier releases must match too
    rb'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta http-equiv="Content-Security-Policy" content="'
    rb"default-src 'none'; script-src 'sha256-[^']+'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
)
_START_BYTES = 4096


def save_table(path: Path, content: bytes, survey: Path, *, overwrite: bool = False) -> None:
    """Replaces only an earlier table. `overwrite` widens that to any file but a survey or a plot map."""
    _refuse_data(path, (survey,))
    if path.exists() and not (overwrite or _holds(path, content) or _is_own_table(path)):
        raise _not_ours(path, "table")
    write_atomically(path, content)


def save_page(path: Path, content: bytes, *inputs: Path, overwrite: bool = False) -> None:
    """Replaces only an earlier page. `overwrite` widens that to any file but an input or a survey."""
    _refuse_data(path, inputs)
    if path.exists() and not (overwrite or _is_own_page(path)):
        raise _not_ours(path, "page")
    write_atomically(path, content)


def _not_ours(path: Path, kind: str) -> InputError:
    return InputError(
        f"{path}: exists, and may hold your own data, as it is not a {kind} as edgekit writes it; "
        "choose another name, or give --overwrite"
    )


def _refuse_data(path: Path, inputs: tuple[Path, ...]) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path}: not a file; name one")
    if is_sqlite(path) or any(map(path.samefile, inputs)) or (is_plot_map(path) and not _is_own_table(path)):
        raise SurveyError(f"{path}: writing there would destroy your data; choose another name")


def _holds(path: Path, content: bytes) -> bool:
    return path.stat().st_size == len(content) and path.read_bytes() == content


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _is_own_page(path: Path) -> bool:
    """Or empty."""
    return not (start := _start(path)) or bool(_OWN_PAGE.match(start))


def _is_own_table(path: Path) -> bool:
    """Or empty. Breedbase uploads never count, since people's own scores come in just that form."""
    if zipfile.is_zipfile(path):
        return _is_own_workbook(path)
    start = _start(path)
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
