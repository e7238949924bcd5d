"""How rows get their plots, for `scout` and `plots` alike."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgekit.cli.options import PATH, together

if TYPE_CHECKING:
    from edgekit.geo.plots import PlotMap

plot_options = together(
    click.option("--plots", "map_path", type=PATH, metavar="MAP", help="GeoJSON, Shapefile or zip, GeoPackage or KML."),
    click.option(
        "--id-field", multiple=True, metavar="NAME", help="The map's attribute with the ID. Repeat to join two."
    ),
    click.option("--crs", metavar="CRS", help="The map's coordinate system, as in EPSG:32636, if it states none."),
    click.option("--layer", metavar="NAME", help="Which of the map's layers."),
    click.option(
        "--accuracy",
        "accuracy_m",
        type=click.FloatRange(0, 1000),
        metavar="METRES",
        help="Of positions that state none.",
    ),
    click.option("--pattern", metavar="PATTERN", help="Such as '{plot}/*' or '{plot}_{plant}_{root}_{slice}.jpg'."),
    click.option("--qr", is_flag=True, help="Read a QR label in each photo."),
)


def read_map(path: Path | None, id_fields: tuple[str, ...], crs: str | None, layer: str | None) -> "PlotMap | None":
    if path is None:
        if id_fields or crs or layer:
            raise click.UsageError("--id-field, --crs and --layer need --plots")
        return None
    from edgekit.geo.plots import read_plots

    return read_plots(path, id_fields=id_fields, crs=crs, layer=layer)
