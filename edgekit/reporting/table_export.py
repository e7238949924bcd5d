"""A table in any of its formats."""

from typing import Literal

from edgekit.errors import InputError
from edgekit.reporting.table_formats import table_csv, table_excel, table_geojson
from edgekit.reporting.table_rows import PlotTable
from edgekit.reporting.table_uploads import UnitIds, Written, brapi_observations, breedbase_upload
from edgekit.survey import Survey

Format = Literal["csv", "xlsx", "breedbase", "breedbase-xlsx", "brapi", "geojson"]


def export_table(
    survey: Survey, table: PlotTable, form: Format = "csv", *, trait: str | None = None, unit_ids: UnitIds = "auto"
) -> Written:
    """The file's bytes, and what its user should know. `trait` and `unit_ids` serve the uploads."""
    match form:
        case "csv":
            return Written(table_csv(table), [])
        case "xlsx":
            return Written(table_excel(table), [])
        case "breedbase" | "breedbase-xlsx":
            return breedbase_upload(table, trait, unit_ids, excel=form != "breedbase")
        case "brapi":
            return brapi_observations(table, trait, unit_ids)
        case "geojson":
            return Written(table_geojson(table, survey.plots(), _centres(survey, table)), [])
    raise InputError(f"{form} is not a format of tables")


def _centres(survey: Survey, table: PlotTable) -> dict[str, tuple[float, float]]:
    key, unmapped = ("source", "1") if table.by == "photo" else ("plot_id", "plot_id NOTNULL")
    if key == "plot_id" and survey.columns("plots"):
        unmapped += " AND plot_id NOT IN (SELECT plot_id FROM plots)"
    rows = survey.query(
        f"SELECT {key}, avg(lon), avg(lat) FROM observations WHERE lat NOTNULL AND {unmapped} GROUP BY 1"
    )
    return {name: (lon, lat) for name, lon, lat in rows}
