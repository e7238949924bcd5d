"""`edgekit plots`."""

from pathlib import Path

import click

from edgekit.cli.options import PATH
from edgekit.cli.plot_options import plot_options, read_map


@click.command()
@click.argument("survey", type=PATH)
@plot_options
@click.option("--layout", type=PATH, metavar="SHEET", help="CSV or Excel, with each plot's genotype and replicate.")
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
    accuracy_m: float | None,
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
    if layout is None and any(columns.values()):
        raise click.UsageError("the names of columns need --layout")
    from tqdm import tqdm

    from edgekit.reporting.assignment import assign_plots
    from edgekit.reporting.layout import LayoutSheet

    plot_map = read_map(map_path, id_field, crs, layer)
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
            accuracy_m=accuracy_m,
            clear=clear,
            on_progress=bar.update,
        )
    sources = "".join(f", {count} by {source}" for source, count in summary.assigned.items())
    assigned, unassigned = sum(summary.assigned.values()), sum(summary.unassigned.values())
    click.echo(f"{assigned} rows in {summary.plots} plots{sources}; {unassigned} unassigned")
    for note in summary.notes:
        click.echo(note, err=True)
