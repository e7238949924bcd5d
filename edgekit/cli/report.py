"""`edgekit report`."""

from pathlib import Path
from typing import Any

import click

from edgekit.cli.options import PATH, overwrite_option
from edgekit.cli.table_options import figure_options, model_option, rule_option


@click.command()
@click.argument("survey", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="[default: SURVEY, as .html]")
@overwrite_option
@click.option("--title", help="[default: the survey's name]")
@rule_option
@model_option
@figure_options
def report(survey: Path, output: Path | None, **choices: Any) -> None:
    """Write one HTML file with the map, the plot table and each plot's leaves. It needs no network."""
    from edgekit.reporting.report import write_report

    click.echo(click.format_filename(write_report(survey, output, **choices)))
