"""`edgekit plots`."""

from pathlib import Path

import click

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("survey", type=_PATH)
@click.option("--plots", "map_path", type=_PATH, metavar="MAP", help="GeoJSON, Shapefile or zip, GeoPackage or KML.")
@click.option("--id-field", multiple=True, metavar="NAME", help="The map's attribute with the ID. Repeat to join two.")
@click.option("--crs", metavar="CRS", help="The map's coordinate system, as in EPSG:32636, if it states none.")
@click.option("--layer", metavar="NAME", help="Which of the map's layers.")
@click.option("--accuracy", type=click.FloatRange(0, 1000), metavar="METRES", help="Of positions that state none.")
@click.option("--pattern", metavar="PATTERN", help="Such as '{plot}/*' or '{plot}_{plant}_{root}_{slice}.jpg'.")
@click.option("--qr", is_flag=True, help="Read a QR label in each photo.")
@click.option("--layout", type=_PATH, metavar="SHEET", help="CSV or Excel, with each plot's genotype and replicate.")
@click.option("--plot-column", metavar="NAME", help="The layout's column of plots, if it has an unusual name.")
@click.option("--genotype-column", metavar="NAME", help="Likewise, of genotypes.")
@click.option("--replicate-column", metavar="NAME", help="Likewise, of replicates.")
@click.option("--clear", is_flag=True, help="First forget the earlier map, layout and assignments.")
def plots(
    survey: Path,
    map_path: Path | None,
    id_field: tuple[str, ...],
    crs: str | None,
    layer: str | None,
    accuracy: float | None,
    pattern: str | None,
    qr: bool,
    layout: Path | None,
    clear: bool,
    **columns: str | None,
) -> None:
    """Assign a survey's rows to plots, and join the trial's layout. Field Book photos need no option.

    \b
      edgekit plots survey.gpkg --plots trial.geojson --layout design.xlsx
      edgekit plots survey.gpkg --pattern '{plot}/{plant}_*.jpg'
    """
    if map_path is None and (id_field or crs or layer):
        raise click.UsageError("--id-field, --crs and --layer need --plots")
    if layout is None and any(columns.values()):
        raise click.UsageError("the names of columns need --layout")
    from tqdm import tqdm

    from edgekit.geo.plots import read_plots
    from edgekit.reporting.assignment import assign_plots
    from edgekit.reporting.layout import LayoutSheet

    plot_map = read_plots(map_path, id_fields=id_field, crs=crs, layer=layer) if map_path else None
    sheet = LayoutSheet(layout, **columns) if layout else None
    if plot_map and plot_map.id_fields:
        click.echo(f"{len(plot_map)} polygons, named by {' and '.join(plot_map.id_fields)}", err=True)
    with tqdm(unit=" rows", disable=None, leave=False, delay=1) as bar:
        summary = assign_plots(
            survey,
            plot_map,
            pattern=pattern,
            qr=qr,
            layout=sheet,
            accuracy_m=accuracy,
            clear=clear,
            on_progress=bar.update,
        )
    sources = "".join(f", {count} by {source}" for source, count in summary.assigned.items())
    assigned, unassigned = sum(summary.assigned.values()), sum(summary.unassigned.values())
    click.echo(f"{assigned} rows in {summary.plots} plots{sources}; {unassigned} unassigned")
    for note in summary.notes:
        click.echo(note, err=True)
