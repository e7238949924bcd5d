"""A table as a Breedbase upload, or as BrAPI v2 observations."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from edgekit.errors import InputError
from edgekit.reporting.organs import Series
from edgekit.reporting.table_formats import Cells, csv_file, excel_file, looks_like_formula
from edgekit.reporting.table_rows import PlotTable, TableRow

UnitIds = Literal["auto", "name", "db"]
ROOT_NECROSIS = "CBSDpct|CO_334:0002078"
_DB_ID = re.compile(r"[1-9]\d*")
_DB_ID_SOURCES = {"fieldbook_exif", "fieldbook_name", "qr"}
_INDEX = "explanation index (not an area)"


class Written(NamedTuple):
    content: bytes
    notes: list[str]


def breedbase_upload(
    table: PlotTable, trait: str | None = None, unit_ids: UnitIds = "auto", *, excel: bool = False
) -> Written:
    """The simple spreadsheet: a row per plot, and "." for no value. `trait` is `NAME|ONTOLOGY:ID`, or the ID alone."""
    trait, notes = _trait(table, trait)
    by_plot: dict[str | None, list[TableRow]] = {}
    for row in table.rows:
        if row.reason != "not seen":
            by_plot.setdefault(row.plot_id, []).extend([row] if row.severity_pct is not None else [])
    stamped = any(len(rows) > 1 for rows in by_plot.values()) or _revisited(table.rows)
    if stamped:
        notes.append(
            "Plots were seen on several dates, so each value carries its own: upload with timestamps included. "
            "For one value a plot, give --date or --pool-dates."
        )
    if stamped and any(row.date is None for rows in by_plot.values() for row in rows):
        notes[-1] += " Values without a date carry none."
    db_ids = _are_db_ids(table, unit_ids)
    number = next((plot for plot in by_plot if _DB_ID.fullmatch(plot or "")), None)
    if number and unit_ids == "auto" and not db_ids and table.plot_sources & _DB_ID_SOURCES:
        notes.append(
            f"Not every plot ID is a number from Field Book or a QR label, so all go as names, {number} too. "
            "Breedbase takes names or its own numbers, not both: use one kind, and say which with --unit-ids."
        )
    cells: list[Cells] = [["observationUnitDbId" if db_ids else "observationunit_name", trait]]
    for plot_id, rows in by_plot.items():
        values = [_value(row) + (f",{row.date} 12:00:00+0000" if stamped and row.date else "") for row in rows]
        cells.append([plot_id, "|".join(values) or "."])
    if excel:
        return Written(excel_file({"Upload": cells}), notes)
    if any(map(looks_like_formula, by_plot)):
        notes.append(
            "Names that look like formulas got an apostrophe. To upload them as they are, write an .xlsx file."
        )
    return Written(csv_file(cells), notes)


def brapi_observations(table: PlotTable, trait: str | None = None, unit_ids: UnitIds = "auto") -> Written:
    """The body of POST /brapi/v2/observations. `trait` may be the server's own ID for the variable."""
    name, notes = _trait(table, trait)
    db_ids = _are_db_ids(table, unit_ids)
    if not trait or not db_ids:
        notes.append(
            "Breedbase's BrAPI takes only its own numbers: give the variable's as --trait, and use its plot IDs."
        )
    observations = [
        {
            "observationUnitDbId": row.plot_id,
            **({} if db_ids else {"observationUnitName": row.plot_id}),
            "observationVariableDbId": name.rpartition("|")[2],
            "observationVariableName": name,
            "value": _value(row),
            **({"observationTimeStamp": f"{row.date}T12:00:00Z"} if row.date else {}),
            **({"germplasmName": row.genotype} if row.genotype else {}),
            "collector": f"edgekit {row.series.model}",
            "additionalInfo": {
                "rule": row.rule,
                "model_sha256": row.series.model_sha256,
                "severity_method": row.series.severity_method,
                "severity_unit": row.series.unit,
                **{count: str(getattr(row, count)) for count in ("measured", "unknown", "failed")},
            },
        }
        for row in table.rows
        if row.severity_pct is not None
    ]
    return Written(msgspec.json.format(msgspec.json.encode(observations)) + b"\n", notes)


def _trait(table: PlotTable, trait: str | None) -> tuple[str, list[str]]:
    if table.by != "plot":
        raise InputError("an upload has a value per plot, and no row has a plot. Assign them with `edgekit plots`")
    series = _only(table.series)
    is_index = series.severity_method == "explanation"
    if not trait and "root" in series.organ and not is_index:
        return ROOT_NECROSIS, []
    if not trait:
        name = f"{series.organ} {_INDEX if is_index else 'severity pct'}"
        return name, ["No ontology fits every crop and disease. Before you upload, give your database's with --trait."]
    if is_index and re.fullmatch(r"\w+:\w+", trait):
        return f"{_INDEX}|{trait}", []
    return trait, []


def _only(series: Sequence[Series]) -> Series:
    if len(series) != 1:
        held = "; ".join(each.name for each in series) or "nothing"
        raise InputError(f"an upload takes the results of one model and method. Choose with --model, from: {held}")
    return series[0]


def _revisited(rows: Sequence[TableRow]) -> bool:
    dated = [row.plot_id for row in rows if row.date]
    return len(set(dated)) < len(dated)


def _are_db_ids(table: PlotTable, unit_ids: UnitIds) -> bool:
    """Breedbase reads the numbers that Field Book and its own labels give as stock IDs."""
    if unit_ids != "auto":
        return unit_ids == "db"
    numeric = all(_DB_ID.fullmatch(row.plot_id or "") for row in table.rows if row.reason != "not seen")
    return numeric and table.plot_sources <= _DB_ID_SOURCES


def _value(row: TableRow) -> str:
    return f"{row.severity_pct:.4f}".rstrip("0").rstrip(".")
