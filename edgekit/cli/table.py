"""`edgekit table`."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from edgekit.cli.options import PATH
from edgekit.cli.table_options import date_option, figure_options, model_option, rule_option

_BY_SUFFIX = {".xlsx": "xlsx", ".geojson": "geojson", ".json": "brapi"}
_SUFFIXES = {
    "csv": (".csv", ".txt"),
    "xlsx": (".xlsx",),
    "breedbase": (".csv", ".txt", ".xlsx"),
    "brapi": (".json",),
    "geojson": (".geojson", ".json"),
}


@click.command()
@click.argument("survey", type=PATH)
@click.option("--by", type=click.Choice(["plot", "genotype", "plant", "root", "photo"]), default="plot")
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "xlsx", "breedbase", "brapi", "geojson"]),
    help="[default: by the output's suffix, or else csv]",
)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="[default: stdout]")
@click.option("--overwrite", is_flag=True, help="Replace FILE even if it is not an earlier table.")
@rule_option
@model_option
@date_option
@figure_options
@click.option("--trait", metavar="ID", help="An upload's variable, as in 'CBSDpct|CO_334:0002078'.")
@click.option(
    "--unit-ids", type=click.Choice(["auto", "name", "db"]), default="auto", help="What an upload's plot IDs are."
)
def table(
    survey: Path,
    form: Any,
    output: Path | None,
    overwrite: bool,
    dates: tuple[datetime, ...],
    trait: str | None,
    unit_ids: Any,
    **choices: Any,
) -> None:
    """Give one severity per plot and date, with its interval, grade, incidence and counts.

    \b
      edgekit table survey.gpkg -o plots.xlsx
      edgekit table survey.gpkg --format breedbase -o upload.csv
    """
    suffix = output.suffix.lower() if output else ""
    if suffix in (".xls", ".ods"):
        raise click.BadParameter("a spreadsheet goes in a file that ends in .xlsx", param_hint="-o")
    form = form or _BY_SUFFIX.get(suffix, "csv")
    if suffix not in ("", *_SUFFIXES[form]):
        raise click.BadParameter(
            f"{form} goes in a file that ends in {' or '.join(_SUFFIXES[form])}; see --format", param_hint="-o"
        )
    if form in ("breedbase", "brapi") and choices["by"] != "plot":
        raise click.UsageError(f"--format {form} is by plot")
    if form == "geojson" and choices["by"] == "genotype":
        raise click.UsageError("a genotype has no place on a map; use --by plot")
    if form == "xlsx" and output is None and sys.stdout.isatty():
        raise click.UsageError("an Excel file cannot be shown here; give -o FILE.xlsx")
    if (form, suffix) == ("breedbase", ".xlsx"):
        form = "breedbase-xlsx"
    from edgekit.reporting.outputs import save_table
    from edgekit.reporting.table import plot_table
    from edgekit.reporting.table_export import export_table
    from edgekit.reporting.table_notes import unlabelled_hint
    from edgekit.survey import Survey

    with Survey(survey) as opened:
        result = plot_table(opened, dates=[each.date() for each in dates], **choices)
        content, notes = export_table(opened, result, form, trait=trait, unit_ids=unit_ids)
        hint = unlabelled_hint(opened) if result.by != "photo" and None in result.unassigned else []
    if output:
        save_table(output, content, survey, overwrite=overwrite)
    else:
        click.echo(content, nl=False)
    for note in result.notes + hint + notes:
        click.echo(note, err=True)
    if output:
        click.echo(f"Table: {click.format_filename(output)}", err=True)
