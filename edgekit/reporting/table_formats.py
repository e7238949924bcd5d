"""A table as CSV, Excel or GeoJSON."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from edgekit.errors import InputError
from edgekit.geo.plots import PlotMap
from edgekit.reporting.table_rows import Level, PlotTable

Cells = Sequence[object]

_UNIT_COLUMNS: dict[Level, tuple[str, ...]] = {
    "plot": ("plot_id", "genotype", "replicate"),
    "genotype": ("genotype",),
    "plant": ("plot_id", "plant_id", "genotype", "replicate"),
    "root": ("plot_id", "plant_id", "root_id", "genotype", "replicate"),
    "photo": ("source", "plot_id", "genotype", "replicate"),
}
_FIGURES = (
    *("date", "severity_pct", "severity_low", "severity_high", "grade", "incidence_pct", "main_stress", "reason"),
    *("measured", "unfamiliar", "unknown", "failed", "rejected", "clusters", "audpc", "audpc_days"),
    *("rule", "diseased_above_pct"),
)
_SERIES_COLUMNS = ("scale", "severity_method", "severity_unit", "model", "model_sha256")
HEADERS = {by: (*unit, *_FIGURES, *_SERIES_COLUMNS) for by, unit in _UNIT_COLUMNS.items()}
_DECIMALS = 4
_EXCEL_ROWS = 1_048_576


def table_cells(table: PlotTable) -> Iterator[Cells]:
    """The header, then the rows."""
    columns = (*_UNIT_COLUMNS[table.by], *_FIGURES)
    yield HEADERS[table.by]
    for row in table.rows:
        series = row.series
        yield (
            *(round(cell, _DECIMALS) if isinstance(cell := getattr(row, name), float) else cell for name in columns),
            *(series.scale and series.scale.name, series.severity_method, series.unit),
            *(series.model, series.model_sha256),
        )


def looks_like_formula(cell: object) -> bool:
    return isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")))


def csv_file(rows: Iterable[Cells]) -> bytes:
    """An apostrophe goes before text that a spreadsheet would run."""
    text = io.StringIO()
    csv.writer(text).writerows([f"'{cell}" if looks_like_formula(cell) else cell for cell in row] for row in rows)
    return text.getvalue().encode()


def excel_file(sheets: Mapping[str, Iterable[Cells]]) -> bytes:
    """Text is stored as text, whatever it looks like."""
    from openpyxl import Workbook
    from openpyxl.cell import Cell, WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)

    def as_text(text: str) -> Cell:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
        cell.data_type, cell.number_format = "s", "@"
        return cell

    for title, content in sheets.items():
        if len(rows := list(content)) > _EXCEL_ROWS:
            raise InputError(f"{len(rows)} rows are more than Excel can hold; write CSV instead")
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "B2"
        for number, column in enumerate(zip(*rows[:50], strict=True), 1):
            sheet.column_dimensions[get_column_letter(number)].width = (
                min(max(len(str(cell)) for cell in column), 60) + 2
            )
        for row in rows:
            sheet.append([as_text(cell) if isinstance(cell, str) else cell for cell in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def table_csv(table: PlotTable) -> bytes:
    return csv_file(table_cells(table))


def table_excel(table: PlotTable) -> bytes:
    figures, notes = sheet_titles(table.by)
    return excel_file({figures: table_cells(table), notes: [[line] for line in (notes, *table.notes)]})


def sheet_titles(by: Level) -> tuple[str, str]:
    return f"By {by}", "Notes"


def table_geojson(table: PlotTable, plot_map: PlotMap, centres: Mapping[str, tuple[float, float]]) -> bytes:
    """Each row has its plot's outline, or else its centre (longitude, latitude), or else no geometry."""
    import shapely

    parts: dict[str | None, list[shapely.Polygon]] = {}
    for plot in plot_map.plots:
        parts.setdefault(plot.plot_id, []).extend(map(shapely.geometry.polygon.orient, plot.outline.geoms))
    outlines = {
        plot_id: (each[0] if len(each) == 1 else shapely.MultiPolygon(each)).__geo_interface__
        for plot_id, each in parts.items()
    }
    header, *rows = table_cells(table)
    features = []
    for row, cells in zip(table.rows, rows, strict=True):
        centre = centres.get(row.source or row.plot_id or "")
        point = {"type": "Point", "coordinates": centre} if centre else None
        geometry = point if row.source else outlines.get(row.plot_id, point)
        features.append({"type": "Feature", "geometry": geometry, "properties": dict(zip(header, cells, strict=True))})
    return msgspec.json.encode({"type": "FeatureCollection", "notes": table.notes, "features": features}) + b"\n"
