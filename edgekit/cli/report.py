"""`edgekit report`."""

from pathlib import Path
from typing import Any

import click

from edgekit.cli.table import table

_AS_IN_TABLE = ("rule", "model", "pool_dates", "time_zone", "diseased_above_pct", "max_unknown")


@click.command()
@click.argument("survey", type=click.Path(path_type=Path))
@click.option("-o", "--output", type=click.Path(path_type=Path), metavar="FILE", help="[default: SURVEY, as .html]")
@click.option("--title", help="[default: the survey's name]")
def report(survey: Path, output: Path | None, **choices: Any) -> None:
    """Write one HTML file with the map, the plot table and each plot's leaves. It needs no network."""
    from edgekit.reporting.report import write_report

    click.echo(click.format_filename(write_report(survey, output, **choices)))


report.params += [option for option in table.params if option.name in _AS_IN_TABLE]
