"""What edgekit reads from any file that one of its commands takes."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from edgekit.bundle import Bundle
from edgekit.datasets.sheets import Row, read_sheet
from edgekit.errors import DatasetError, InputError
from edgekit.geo.camera import read_camera
from edgekit.geo.plot_names import PLOT_COLUMNS
from edgekit.reporting.layout import GENOTYPE_COLUMNS, REPLICATE_COLUMNS
from edgekit.reporting.ratings import SUBJECT_COLUMNS, filled_columns, rating_columns
from edgekit.sources.inspection import UnrecognisedFileError, inspect_file
from edgekit.survey import Survey
from edgekit.survey.database import is_survey

_SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
_KINDS = "photo, video, position log, plot map, sheet, camera profile, model or survey"


def inspect_any(path: str | PathLike[str]) -> dict[str, Any]:
    """As `inspect_file`, and also for a sheet, a camera profile, a model's bundle or a survey."""
    file = Path(path)
    if is_survey(file):
        return _survey(file)
    with suppress(UnrecognisedFileError):
        return inspect_file(path)
    suffix = file.suffix.lower()
    if suffix == ".toml":
        return {"kind": "camera", **msgspec.to_builtins(read_camera(file))}
    if suffix == ".edgekit":
        return _model(Bundle.open(file))
    if suffix in (*_SHEET_SUFFIXES, ".txt", ""):
        with suppress(DatasetError):
            return _sheet(read_sheet(file, any_of=SUBJECT_COLUMNS))
    if suffix in _SHEET_SUFFIXES:  # its columns have unusual names, or else this says what is wrong with it
        return _sheet(read_sheet(file))
    raise InputError(f"{file}: not a {_KINDS} that edgekit reads")


def _sheet(rows: list[Row]) -> dict[str, Any]:
    columns = [name for name in rows[0].cells if name] if rows else []
    plot_columns = [name for name in PLOT_COLUMNS if name in columns]
    return {
        "kind": "sheet",
        "rows": len(rows),
        "columns": columns,
        "plots": len({row.text(plot_columns[0]) for row in rows} - {None}) if plot_columns else None,
        "plot_columns": plot_columns,
        "genotype_column": next((name for name in GENOTYPE_COLUMNS if name in columns), None),
        "replicate_column": next((name for name in REPLICATE_COLUMNS if name in columns), None),
        "rating_columns": rating_columns(filled_columns(rows)) if rows else [],
    }


def _model(bundle: Bundle) -> dict[str, Any]:
    manifest = bundle.manifest
    return {
        "kind": "model",
        "name": manifest.name,
        "sha256": bundle.sha256,
        "organ": manifest.organ,
        "classes": list(manifest.classes),
        "severity_method": manifest.severity_method,
    }


def _survey(path: Path) -> dict[str, Any]:
    with Survey(path) as survey:

        def counts(column: str, table: str) -> dict[str, int]:
            return dict(map(tuple, survey.query(f"SELECT {column}, count(*) FROM {table} GROUP BY 1")))

        rows, located, in_plots, first, last = survey.query(
            f"SELECT count(*), count(lat), count(plot_id), min(time_utc), max(time_utc) FROM {survey.original_rows()}"
        )[0]
        of_run = counts("run_id", "observations")
        return {
            "kind": "survey",
            "runs": [
                {"run_id": run.run_id, "model": run.model, "rows": of_run.get(run.run_id, 0)} for run in survey.runs()
            ],
            "inputs": counts("kind", "inputs"),
            "rows": rows,
            "statuses": counts("status", "observations"),
            "with_position": located,
            "with_plot": in_plots,
            "first_time_utc": first,
            "last_time_utc": last,
            "plots": len(survey.mapped_plot_ids()),
            "layout_plots": len(survey.layout()),
            "reviewed": sum(counts("verdict", survey.reviewed_rows(only_corrected=True)).values()),
        }
